#include "runnel/core/runtime/dump.h"

#include <unistd.h>

#include <atomic>
#include <cstdio>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/framework/registry.h"
#include "runnel/core/graph/graph_text.h"

namespace runnel {
namespace {

std::string FileNameFor(std::string_view graph_name) {
  constexpr size_t kLongest = 100;
  std::string name(graph_name.empty() ? "graph" : graph_name.substr(0, kLongest));
  for (char& c : name) c = absl::ascii_isalnum(c) ? c : '_';
  return name;
}

// ALREADY_EXISTS if the path is taken, even by another process at this moment.
Status WriteNewFile(const std::string& path, std::string_view text) {
  if (access(path.c_str(), F_OK) == 0) return AlreadyExists(path, " exists");
  RUNNEL_ASSIGN_OR_RETURN(ReplacingFile file, ReplacingFile::Create(path));
  RUNNEL_RETURN_IF_ERROR(file.Append(text));
  return file.CommitIfNew();
}

Status Dump(const std::string& folder, std::string_view graph_name, std::string_view pass,
            const FunctionBody& function) {
  static std::atomic<int64_t> dumps = 0;
  RUNNEL_RETURN_IF_ERROR(CreateFolder(folder));
  const std::string title = absl::StrCat(graph_name, graph_name.empty() ? "" : " ", "after ", pass);
  const std::string text = absl::StrCat("# ", absl::CEscape(title), "\n", FunctionText(function));
  while (true) {
    const std::string stem =
        JoinPath(folder, absl::StrFormat("%s.%05d.%s", FileNameFor(graph_name), dumps++, pass));
    Status status = WriteNewFile(stem + ".txt", text);
    if (status.ok()) status = WriteNewFile(stem + ".dot", FunctionDot(function, title));
    if (status.code() != StatusCode::kAlreadyExists) return status;
  }
}

}  // namespace

void DumpFunction(const std::string& folder, std::string_view graph_name, std::string_view pass,
                  const FunctionBody& function) {
  static auto* const kWarned = new Registry<bool>;
  const Status status = CatchExceptions([&] { return Dump(folder, graph_name, pass, function); });
  if (status.ok() || !kWarned->Add(folder, true)) return;
  std::fprintf(stderr, "warning: Runnel cannot dump graphs: %s\n", status.ToString().c_str());
}

}  // namespace runnel
