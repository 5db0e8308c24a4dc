! Sums in place, through the binding that MODULE names.
program sums
  use MODULE
  implicit none
  integer :: rank, error, values(3)
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  values = rank + 1
  call MPI_Allreduce(MPI_IN_PLACE, values, 3, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  call MPI_Barrier(MPI_COMM_WORLD, error)
  if (rank == 0) print '(3i2)', values
  call MPI_Finalize(error)
end program
