#include "recorder/mpi.hpp"

#include <fmt/format.h>
#include <glob.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "os/error.hpp"
#include "os/file.hpp"
#include "os/process.hpp"
#include "os/text.hpp"
#include "protocol/identity.hpp"
#include "protocol/ticket.hpp"
#include "recorder/command.hpp"

namespace jobmeter::recorder {
namespace fs = std::filesystem;
namespace {

constexpr const char* kPreload = "LD_PRELOAD";
constexpr const char* kSanitizerOptions = "ASAN_OPTIONS";
constexpr std::string_view kExportList = "mca_base_env_list";

std::string value_or(const char* name, const char* otherwise = "") {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

void add_to_list(const char* name, const std::string& item, const std::string& separator) {
  const std::string list = value_or(name);
  if (list.find(item) == std::string::npos)
    setenv(name, (list.empty() ? item : list + separator + item).c_str(), 1);
}

std::string find_mpi_wrapper() {
  std::string prefix;
  for (const char c : os::own_executable().parent_path().parent_path().string()) {
    if (std::string_view("*?[\\").find(c) != std::string_view::npos) prefix += '\\';
    prefix += c;
  }
  for (const char* place : {"lib*", "lib/*-linux-*"}) {
    glob_t found{};
    const std::string pattern = fmt::format("{}/{}/libjobmeter-mpi.so", prefix, place);
    std::string path = glob(pattern.c_str(), 0, nullptr, &found) == 0 ? found.gl_pathv[0] : "";
    globfree(&found);
    if (!path.empty()) return path;
  }
  throw Error(
      "this jobmeter has no MPI wrapper; build it on Linux with mpicc on PATH, or leave out --mpi");
}

/// Up to version 4 it is a link to orterun.
bool is_open_mpi_launcher(const fs::path& program) {
  std::error_code ignored;
  return program.filename() == "orterun" ||
         (program.stem() == "mpirun" && program.extension() != ".mpich" &&
          fs::exists(program.parent_path() / "ompi_info", ignored));
}

bool sets_export_list(const fs::path& file) {
  const std::string text = os::read_file(file).value_or("");
  for (std::string_view rest = text; !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    if (take_word(line).starts_with(kExportList)) return true;
  }
  return false;
}

/// mpirun refuses -x beside a list of exports, wherever that comes from.
bool may_have_export_list(const std::vector<std::string>& command, const fs::path& launcher) {
  const auto mentions_one = [](const std::string& word) {
    return word.starts_with(kExportList) || word.ends_with("param_files") || word == "-am" ||
           word == "--am" || word == "-tune" || word == "--tune";
  };
  const fs::path files[] = {value_or("HOME") + "/.openmpi/mca-params.conf",
                            launcher.parent_path().parent_path() / "etc/openmpi-mca-params.conf",
                            "/etc/openmpi/openmpi-mca-params.conf"};
  return std::ranges::any_of(command, mentions_one) ||
         !value_or("OMPI_MCA_mca_base_param_files").empty() ||
         std::ranges::any_of(files, sets_export_list);
}

}  // namespace

void preload_mpi_wrapper() {
  const std::string path = find_mpi_wrapper();
  if (path.find_first_of(" :") != std::string::npos) {
    throw Error(fmt::format(
        "LD_PRELOAD cannot name {}; install jobmeter where the path has no space or colon", path));
  }
  add_to_list(kPreload, path, ":");
  // A program with AddressSanitizer would refuse to start after any preloaded library.
  add_to_list(kSanitizerOptions, "verify_asan_link_order=0", ":");
}

std::vector<std::string> with_exports(const std::vector<std::string>& command, bool mpi) {
  std::error_code ignored;
  const fs::path launcher = fs::canonical(check_program(command.front()), ignored);
  if (!is_open_mpi_launcher(launcher)) return command;
  std::vector<std::string> names{protocol::kTicketVariable, protocol::kRoleVariable};
  if (std::getenv(protocol::kPeerGroupVariable) != nullptr)
    names.emplace_back(protocol::kPeerGroupVariable);
  if (mpi) names.insert(names.end(), {kPreload, kSanitizerOptions});
  if (const char* list = "OMPI_MCA_mca_base_env_list"; std::getenv(list) != nullptr) {
    for (const std::string& name : names)
      add_to_list(list, name, value_or("OMPI_MCA_mca_base_env_list_delimiter", ";"));
    return command;
  }
  if (may_have_export_list(command, launcher)) return command;
  // A colon begins another program, with options of its own.
  std::vector<std::string> words;
  for (const std::string& word : command) {
    words.push_back(word);
    if (words.size() > 1 && word != ":") continue;
    for (const std::string& name : names) words.insert(words.end(), {"-x", name});
  }
  return words;
}

}  // namespace jobmeter::recorder
