// A template's syntax tree.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runnel/text/chat/value.h"

namespace runnel::text::jinja {

struct Node {
  // With the children of each. Only those marked so have a `name`.
  enum Kind {
    kLiteral,      // None; it has a `value`.
    kVariable,     // None; named.
    kList,         // The items.
    kTuple,        // The items.
    kDict,         // Keys and values in turn.
    kAttribute,    // The object; named.
    kItem,         // The object and the key.
    kSlice,        // The object, start, stop and step.
    kCall,         // The function, then the arguments.
    kFilter,       // The input, then the arguments; named.
    kTest,         // The input, then the arguments; named.
    kKeyword,      // The value of an argument, or a parameter's default; named.
    kNot,          // The operand.
    kLogic,        // Two operands; named "and" or "or".
    kArithmetic,   // Two operands; named by the operator.
    kComparison,   // An operand, then each further one as a keyword named by its operator.
    kConditional,  // The value, the condition and the alternative.
    kCapture,      // A statement, whose output is the value.

    kBlock,     // Statements. Any expression is a statement that prints it.
    kIf,        // Conditions and blocks in turn.
    kFor,       // The target, the sequence, the condition, the body and the `else` block.
    kSet,       // The target and the value.
    kMacro,     // The parameters, then the body; named.
    kBreak,     // None.
    kContinue,  // None.
  };

  Kind kind;
  int line;
  std::string name = {};
  std::vector<Node> children = {};
  Value value = {};
  // The levels of the tree from here down, which are limited so that recursion is safe.
  int height = 1;
};

Node Parse(std::string_view source);

}  // namespace runnel::text::jinja
