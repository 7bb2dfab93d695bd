#include <cstdio>
#include <filesystem>
#include <vector>

#include "runnel/compatibility/more_samples.h"
#include "runnel/compatibility/samples.h"

namespace {

// What a job writes for TensorBoard is large, and Runnel does not need it to resume.
void RemoveLogs(const char* folder) {
  std::vector<std::filesystem::path> logs;
  for (const auto& file : std::filesystem::recursive_directory_iterator(folder)) {
    const std::string name = file.path().filename();
    if (name == "graph.pbtxt" || name.starts_with("events.")) logs.push_back(file);
  }
  for (const std::filesystem::path& log : logs) std::filesystem::remove(log);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fputs("usage: write_samples FOLDER\n", stderr);
    return 2;
  }
  runnel::Status status = runnel::compatibility::WriteSamples(argv[1]);
  if (status.ok()) status = runnel::compatibility::WriteMoreSamples(argv[1]);
  if (!status.ok()) {
    std::fprintf(stderr, "error: %s\n", status.ToString().c_str());
    return 1;
  }
  RemoveLogs(argv[1]);
}
