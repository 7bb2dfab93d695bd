// The things that are fuzzed. docs/contributing.md says how to run them.

#pragma once

#include <array>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace google::protobuf {
class Message;
}

namespace runnel::fuzz {

struct Target {
  std::string_view name;
  // Gives any bytes to its parsers, and uses what they make. Returns whether any of that succeeded.
  bool (*run)(std::string_view input);
  // Good inputs to start from.
  std::vector<std::string> (*seeds)();
  // If the first part of an input is a message, one of its type.
  const google::protobuf::Message* message = nullptr;
};

Target Graphs();
Target SavedModels();
Target OnnxModels();
Target Requests();
Target StoredModels();
Target Data();
Target Texts();
Target Tokenizers();
Target Serving();

inline std::array<Target, 9> AllTargets() {
  return {Graphs(), SavedModels(), OnnxModels(), Requests(), StoredModels(),
          Data(),   Texts(),       Tokenizers(), Serving()};
}

// An input may have two parts, with this between them.
inline constexpr std::string_view kSeparator = "\n~~~~\n";
std::pair<std::string, std::string> PartsOf(std::string_view input);

// A path in this process's own folder, and a file there.
std::string ScratchPath(const std::string& name);
std::string ScratchFile(const std::string& name, std::string_view bytes);

// Makes all checksums equal from now on, so that they hide no code from a fuzzer.
void IgnoreChecksums(bool ignore);

}  // namespace runnel::fuzz
