#include "runnel/text/chat/interpreter.h"

#include <algorithm>
#include <span>

#include "runnel/text/chat/builtins.h"
#include "runnel/text/chat/operators.h"
#include "runnel/text/chat/printing.h"

namespace runnel::text::jinja {
namespace {

using enum Node::Kind;

// Of the nodes being run, through all calls of macros.
constexpr int kMaxDepth = 400;

// Each turn of a loop and each call of a macro has its own.
struct Scope {
  const Scope* outer;
  Dict variables = Dict();
};

enum class Flow { kNext, kBreak, kContinue };

class Interpreter {
 public:
  Interpreter(Dict variables, Heap& heap) : globals_{nullptr, std::move(variables)}, heap_(heap) {}

  std::string Render(const Node& tree) {
    std::string out;
    try {
      Run(tree, globals_, out);
    } catch (const StatusError& error) {
      Fail(error.status().WithContext(absl::StrCat("line ", line_)));
    }
    return out;
  }

 private:
  // Counts a node while it runs.
  class Visit {
   public:
    Visit(Interpreter& interpreter, const Node& node) : depth_(++interpreter.depth_) {
      interpreter.line_ = node.line;
      interpreter.heap_.Spend(Heap::kStep + node.name.size());
      if (depth_ > kMaxDepth) Fail(ResourceExhausted("macros call each other too deeply"));
    }
    ~Visit() { --depth_; }

   private:
    int& depth_;
  };

  Flow Run(const Node& node, Scope& scope, std::string& out) {
    const Visit visit(*this, node);
    const std::vector<Node>& children = node.children;
    switch (node.kind) {
      case kBlock:
        for (const Node& child : children) {
          if (const Flow flow = Run(child, scope, out); flow != Flow::kNext) return flow;
        }
        break;
      case kIf:
        for (size_t i = 0; i < children.size(); i += 2) {
          if (Evaluate(children[i], scope).IsTrue()) return Run(children[i + 1], scope, out);
        }
        break;
      case kFor:
        return Loop(node, scope, out);
      case kSet:
        Assign(children[0], Evaluate(children[1], scope), scope);
        break;
      case kMacro:
        if (scope.outer) Refuse("a macro inside a loop or another macro");
        heap_.Set(scope.variables, node.name, Function{&node});
        break;
      case kBreak:
        return Flow::kBreak;
      case kContinue:
        return Flow::kContinue;
      default:
        AppendText(Evaluate(node, scope), heap_, out);
    }
    return Flow::kNext;
  }

  Flow Loop(const Node& node, Scope& scope, std::string& out) {
    const Node &target = node.children[0], &condition = node.children[2];
    std::vector<Value> items;
    for (const Value& item : heap_.ItemsOf(Evaluate(node.children[1], scope))) {
      Scope turn = {&scope};
      if (condition.kind != kLiteral) Assign(target, item, turn);
      if (Evaluate(condition, turn).IsTrue()) items.push_back(item);
    }
    Dict* loop = heap_.NewDict(Dict::kLoop);
    // Jinja runs the `else` block unless some turn reaches the end of the body.
    bool has_ended_turn = false;
    for (int64_t i = 0; i < std::ssize(items); ++i) {
      Describe(items, i, *loop);
      Scope turn = {&scope};
      turn.variables.Set("loop", loop);
      Assign(target, items[i], turn);
      const Flow flow = Run(node.children[3], turn, out);
      has_ended_turn |= flow == Flow::kNext;
      if (flow == Flow::kBreak) break;
    }
    Scope otherwise = {&scope};
    return has_ended_turn ? Flow::kNext : Run(node.children[4], otherwise, out);
  }

  void Describe(const std::vector<Value>& items, int64_t i, Dict& loop) {
    const int64_t size = std::ssize(items);
    const std::pair<std::string_view, Value> fields[] = {
        {"index", i + 1},
        {"index0", i},
        {"revindex", size - i},
        {"revindex0", size - i - 1},
        {"first", i == 0},
        {"last", i == size - 1},
        {"length", size},
        {"depth", int64_t{1}},
        {"depth0", int64_t{0}},
        {"previtem", i > 0 ? items[i - 1] : Value()},
        {"nextitem", i + 1 < size ? items[i + 1] : Value()}};
    for (const auto& [name, value] : fields) heap_.Set(loop, name, value);
  }

  void Assign(const Node& target, const Value& value, Scope& scope) {
    if (target.kind == kVariable) return heap_.Set(scope.variables, target.name, value);
    if (target.kind == kAttribute) {
      const Value object = Evaluate(target.children[0], scope);
      if (!object.is<Dict*>() || std::get<Dict*>(object)->kind() != Dict::kNamespace)
        Fail(InvalidArgument("only a namespace's attributes can be set"));
      return heap_.Set(*std::get<Dict*>(object), target.name, value);
    }
    const std::vector<Value>& items = heap_.ItemsOf(value);
    if (items.size() != target.children.size())
      Fail(InvalidArgument(items.size(), " values do not fit ", target.children.size(), " names"));
    for (size_t i = 0; i < items.size(); ++i) Assign(target.children[i], items[i], scope);
  }

  Value Evaluate(const Node& node, const Scope& scope) {
    const Visit visit(*this, node);
    if (node.kind == kLiteral) return node.value;
    if (node.kind == kVariable) return Find(node.name, scope);
    if (node.kind == kCall) return EvaluateCall(node, scope);
    if (node.kind == kCapture) return Capture(node.children[0], {&scope});
    if (node.kind == kList || node.kind == kTuple || node.kind == kDict)
      return Collect(node, scope);
    const auto child = [&](size_t i) { return Evaluate(node.children[i], scope); };
    if (node.kind == kConditional) return child(child(1).IsTrue() ? 0 : 2);
    const Value first = child(0);
    switch (node.kind) {
      case kAttribute:
        return AttributeOf(first, node.name, heap_);
      case kItem:
        return ItemOf(first, child(1), heap_);
      case kSlice:
        return SliceOf(first, child(1), child(2), child(3), heap_);
      case kFilter:
        return ApplyFilter(first, CallOf(node.name, node, scope));
      case kTest:
        return ApplyTest(first, CallOf(node.name, node, scope));
      case kNot:
        return !first.IsTrue();
      case kLogic:
        return first.IsTrue() == (node.name == "or") ? first : child(1);
      case kArithmetic:
        return Calculate(node.name, first, child(1), heap_);
      case kComparison:
        return CompareAll(first, node, scope);
      default:
        Fail(Internal("a statement stands in an expression"));
    }
  }

  bool CompareAll(Value left, const Node& node, const Scope& scope) {
    for (const Node& link : std::span(node.children).subspan(1)) {
      Value right = Evaluate(link.children[0], scope);
      if (!Compare(link.name, left, right, heap_)) return false;
      left = std::move(right);
    }
    return true;
  }

  Value Find(std::string_view name, const Scope& scope) {
    for (const Scope* each = &scope; each; each = each->outer) {
      heap_.Spend(name.size());
      if (const Value* value = each->variables.Find(name)) return *value;
    }
    return IsFunction(name) ? Value(Function()) : Value();
  }

  Value Capture(const Node& body, Scope scope) {
    std::string text;
    Run(body, scope, text);
    return heap_.NewString(std::move(text));
  }

  Value Collect(const Node& node, const Scope& scope) {
    std::vector<Value> items;
    items.reserve(node.children.size());
    for (const Node& child : node.children) items.push_back(Evaluate(child, scope));
    if (node.kind != kDict)
      return heap_.NewList(std::move(items), node.kind == kList ? List::kList : List::kTuple);
    Dict* dict = heap_.NewDict();
    for (size_t i = 0; i < items.size(); i += 2) {
      if (!items[i].is<String>()) Refuse(items[i].type_name(), " as a key");
      heap_.Set(*dict, items[i].text(), items[i + 1]);
    }
    return dict;
  }

  Call CallOf(std::string_view name, const Node& node, const Scope& scope) {
    Call call = {name, heap_};
    for (const Node& argument : std::span(node.children).subspan(1)) {
      if (argument.kind == kKeyword) {
        call.keywords.emplace_back(argument.name, Evaluate(argument.children[0], scope));
      } else {
        call.positional.push_back(Evaluate(argument, scope));
      }
    }
    return call;
  }

  Value EvaluateCall(const Node& node, const Scope& scope) {
    const Node& callee = node.children[0];
    const bool is_method = callee.kind == kAttribute;
    const Value target = Evaluate(is_method ? callee.children[0] : callee, scope);
    const Call call = CallOf(callee.name, node, scope);
    if (is_method) return CallMethod(target, call);
    if (target.is<Function>() && std::get<Function>(target).macro)
      return CallMacro(*std::get<Function>(target).macro, call);
    if (callee.kind != kVariable) Refuse("calling the result of an expression");
    return CallFunction(call);
  }

  Value CallMacro(const Node& macro, const Call& call) {
    const auto parameters = std::span(macro.children).first(macro.children.size() - 1);
    Dict keywords;
    for (const auto& [name, value] : call.keywords) heap_.Set(keywords, name, value);
    Scope scope = {&globals_};
    size_t used = 0;
    for (size_t i = 0; i < parameters.size(); ++i) {
      const Node& parameter = parameters[i];
      const Value* given =
          i < call.positional.size() ? &call.positional[i] : keywords.Find(parameter.name);
      used += given != nullptr;
      heap_.Set(scope.variables, parameter.name,
                given ? *given : Evaluate(parameter.children[0], scope));
    }
    if (used != call.positional.size() + call.keywords.size())
      Fail(InvalidArgument("the macro ", macro.name, " got an argument that it does not take"));
    return Capture(macro.children.back(), std::move(scope));
  }

  Scope globals_;
  Heap& heap_;
  int depth_ = 0;
  int line_ = 1;
};

}  // namespace

std::string Render(const Node& tree, Dict variables, Heap& heap) {
  return Interpreter(std::move(variables), heap).Render(tree);
}

}  // namespace runnel::text::jinja
