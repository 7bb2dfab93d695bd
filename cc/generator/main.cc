// Writes the wrappers of the ops that are linked into it and defined in the files it is given.
// runnel_gen_op_wrappers_cc builds and runs it.

#include <algorithm>
#include <cstdio>
#include <span>
#include <string>

#include <absl/flags/flag.h>
#include <absl/flags/parse.h>
#include <absl/strings/str_join.h>

#include "runnel/cc/generator/wrapper_writer.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/framework/op_registry.h"

ABSL_FLAG(std::string, header, "", "The header to write.");
ABSL_FLAG(std::string, source, "", "The source file to write, in the header's folder.");
ABSL_FLAG(bool, include_internal_ops, false, "Also wrap ops whose names begin with an underscore.");

namespace runnel::generator {
namespace {

Status Generate(std::span<char* const> files) {
  RUNNEL_ASSIGN_OR_RETURN(std::vector<const OpDef*> ops, AllOps());
  std::erase_if(ops, [&](const OpDef* op) {
    return std::ranges::none_of(files, [&](const char* file) {
      return op->file == file || op->file == absl::StrCat("./", file);
    });
  });
  if (ops.empty()) {
    return NotFound("no op is defined in ", absl::StrJoin(files, ", "),
                    "; their library must use RUNNEL_OP and have alwayslink = True");
  }
  std::erase_if(ops, [](const OpDef* op) {
    return op->Has(OpTrait::kCustomWrapper) || op->Has(OpTrait::kLegacy) ||
           (op->is_internal() && !absl::GetFlag(FLAGS_include_internal_ops));
  });
  const std::string header = absl::GetFlag(FLAGS_header);
  const WrapperFiles wrappers = WriteWrappers(ops, BaseName(header));
  RUNNEL_RETURN_IF_ERROR(WriteFileAtomically(header, wrappers.header));
  return WriteFileAtomically(absl::GetFlag(FLAGS_source), wrappers.source);
}

}  // namespace
}  // namespace runnel::generator

int main(int argc, char** argv) {
  const std::vector<char*> arguments = absl::ParseCommandLine(argc, argv);
  const runnel::Status status = runnel::CatchExceptions(
      [&] { return runnel::generator::Generate(std::span(arguments).subspan(1)); });
  if (!status.ok()) std::fprintf(stderr, "error: %s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
