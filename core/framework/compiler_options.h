// What a user can ask of the graph compiler.

#pragma once

#include <string>
#include <vector>

namespace runnel {

// How matmuls and convolutions of floats treat their operands. Sums stay in float.
enum class Precision : int {
  kF32,
  // Each operand is split into two bfloat16 numbers, and three of their products are added.
  kBf16x3,
  // Each operand is rounded to bfloat16.
  kBf16,
};

struct CompilerOptions {
  // A precision that cannot be faster than kF32 on this CPU runs as kF32.
  Precision precision = Precision::kF32;
  // Gives the arithmetic of `precision` on any CPU, at no gain in speed.
  bool emulate_precision = false;
  // Passes to leave out, by the names in docs/compiler.md. An unknown name is an error.
  std::vector<std::string> disabled_passes = {};
  // Gets the graph after each pass, as text and for Graphviz. If it is empty, the environment
  // variable RUNNEL_DUMP_FOLDER is used.
  std::string dump_folder = {};
  // What the dumps are named after. It may be any text.
  std::string graph_name = {};
  // Whose kernels run. With "auto", the provider that states the least cost. With "builtin",
  // Runnel's own. With a plugin's name, such as "onednn", that plugin's wherever it has one.
  std::string kernels = "auto";
};

}  // namespace runnel
