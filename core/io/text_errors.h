#pragma once

#include <string>
#include <string_view>

#include <absl/strings/str_cat.h>
#include <google/protobuf/io/tokenizer.h>

namespace runnel {

// Keeps what a parser of protobuf's text format complains of first.
struct FirstError final : google::protobuf::io::ErrorCollector {
  void RecordError(int line, int /*column*/, std::string_view message) override {
    if (text.empty()) text = absl::StrCat("line ", line + 1, ": ", message);
  }
  std::string text;
};

}  // namespace runnel
