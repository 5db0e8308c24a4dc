// What `jobmeter run` does for MPI programs and their launchers.
#pragma once

#include <string>
#include <vector>

namespace jobmeter::recorder {

/// Sets the environment so that commands load the MPI wrapper. Throws Error if there is none.
void preload_mpi_wrapper();

/// Open MPI's mpirun gives other hosts only the variables that it is told to. If that is the
/// command, this tells it the run's, and those of the MPI wrapper if `mpi` is set.
std::vector<std::string> with_exports(const std::vector<std::string>& command, bool mpi);

}  // namespace jobmeter::recorder
