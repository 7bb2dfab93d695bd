#include "cli/output.h"

#include <algorithm>
#include <cstdio>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>

#include "runnel/cc/models/sequences.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/framework/tensor_text.h"
#include "runnel/core/io/npy/npy.h"

namespace runnel::cli {
namespace {

// A larger tensor is printed with only the ends of each dimension.
constexpr int64_t kMaxPrintedWhole = 1000;

std::string FileNameOf(std::string name) {
  // The bytes that go on with a character do not count as one.
  std::erase_if(name, [](char byte) { return (byte & 0xC0) == 0x80; });
  std::ranges::replace_if(
      name, [](char c) { return !absl::ascii_isalnum(c) && c != '.' && c != '-'; }, '_');
  return name + ".npy";
}

// A sequence's items are NAME_0, NAME_1 and so on. An optional is what it holds, if anything.
Status AddTensors(const std::string& name, const Tensor& value,
                  std::map<std::string, Tensor>& tensors) {
  if (value.dtype() != DType::kVariant) {
    if (tensors.emplace(name, value).second) return OkStatus();
    return InvalidArgument("two outputs would be named '", name, "'; ask for one at a time");
  }
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Tensor> items, ItemsOf(value));
  for (size_t i = 0; i < items.size(); ++i) {
    RUNNEL_RETURN_IF_ERROR(
        AddTensors(IsOptional(value) ? name : absl::StrCat(name, "_", i), items[i], tensors));
  }
  return OkStatus();
}

}  // namespace

std::string Printable(std::string_view text) {
  std::string printable;
  for (const char& byte : text)
    printable += absl::ascii_iscntrl(byte) ? absl::CHexEscape({&byte, 1}) : std::string(1, byte);
  return printable;
}

void PrintError(const Status& error) {
  std::fprintf(stderr, "error: %s\n", Printable(error.ToString()).c_str());
}

void PrintLine(std::string_view line) {
  std::fwrite(line.data(), 1, line.size(), stdout);
  std::fputc('\n', stdout);
}

void PrintTable(std::string_view heading, const std::vector<std::vector<std::string>>& rows) {
  if (rows.empty()) return;
  constexpr size_t kWidestColumn = 80;
  std::vector<size_t> widths(rows[0].size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::clamp(row[i].size(), widths[i], kWidestColumn);
  }
  PrintLine(Printable(heading));
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i)
      absl::StrAppend(&line, "  ", Printable(row[i]),
                      std::string(widths[i] - std::min(row[i].size(), widths[i]), ' '));
    PrintLine(absl::StripTrailingAsciiWhitespace(line));
  }
}

Status Deliver(const std::map<std::string, Tensor>& values, const std::string& folder) {
  std::map<std::string, Tensor> tensors;
  for (const auto& [name, value] : values) RUNNEL_RETURN_IF_ERROR(AddTensors(name, value, tensors));
  std::map<std::string, std::string> names_by_file;
  for (const auto& [name, tensor] : tensors) {
    if (folder.empty()) {
      PrintLine(absl::StrCat(Printable(name), ": ", tensor.dtype(), tensor.shape()));
      PrintLine(TensorText(tensor, tensor.num_elements() > kMaxPrintedWhole ? 3 : -1));
    } else if (const auto [other, is_new] = names_by_file.emplace(FileNameOf(name), name);
               !is_new) {
      return InvalidArgument("'", other->second, "' and '", name, "' would both be written to ",
                             other->first, "; ask for one at a time");
    }
  }
  if (!folder.empty()) RUNNEL_RETURN_IF_ERROR(CreateFolder(folder));
  for (const auto& [file, name] : names_by_file)
    RUNNEL_RETURN_IF_ERROR(WriteNpy(JoinPath(folder, file), tensors.at(name)));
  return OkStatus();
}

}  // namespace runnel::cli
