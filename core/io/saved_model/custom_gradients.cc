#include "runnel/core/io/saved_model/custom_gradients.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

#include "runnel/core/framework/op_registry.h"
#include "runnel/core/io/graph_def/attr_protos.h"
#include "runnel/core/io/graph_def/dialect.h"
#include "runnel/core/io/graph_def/graph_reader.h"
#include "runnel/core/io/graph_def/source_ops.h"
#include "runnel/core/proto/saved_model.pb.h"

namespace runnel {
namespace {

using ConcreteFunction = proto::SavedObjectGraph::ConcreteFunction;

proto::AttrValue& AddAttr(proto::NodeDef& node, std::string_view name) {
  proto::NodeDef::Attr& attr = *node.add_attr();
  attr.set_key(absl::StrCat(kGradientAttrPrefix, name));
  return *attr.mutable_value();
}

// Follows the objects of the model into the functions that are given them.
class GradientBinder {
 public:
  explicit GradientBinder(proto::MetaGraphDef& model) : model_(model) {
    proto::GraphDef::Library& library = *model.mutable_graph_def()->mutable_library();
    for (proto::FunctionDef& function : *library.mutable_function())
      functions_[function.signature().name()] = &function;
    for (const auto& entry : model.object_graph_def().concrete_functions())
      concrete_[entry.key()] = &entry.value();
    for (const auto& gradient : library.registered_gradients())
      gradients_[gradient.registered_op_type()] = gradient.gradient_func();
  }

  bool AttachAll() {
    FindObjects();
    bool any = false;
    for (const auto& [name, function] : functions_) {
      for (proto::NodeDef& node : *function->mutable_node_def()) any |= Attach(*function, node);
    }
    return any;
  }

 private:
  // The value that stands for each object, in one function.
  using Objects = std::map<int, std::string>;

  // What Python calls "node:1", a function calls "node:output:1". Its arguments are its
  // placeholders, under names of lower-case letters and digits.
  static std::optional<std::string> ValueIn(const proto::FunctionDef& function,
                                            const std::string& name) {
    const auto [front, index] = SplitValueName(name);
    const auto found = std::ranges::find(function.node_def(), front, &proto::NodeDef::name);
    if (found != function.node_def().end()) {
      const StatusOr<const OpDef*> op = FindOp(found->op());
      if (!op.ok() || (*op)->outputs.size() != 1) return name;
      return absl::StrCat(front, ":", (*op)->outputs[0].name, ":", index);
    }
    std::string node(front);
    for (char& c : node) c = absl::ascii_isalnum(c) ? absl::ascii_tolower(c) : '_';
    const auto has = [&](const std::string& argument) {
      return std::ranges::count(function.signature().input_arg(), argument,
                                &proto::FunctionDef::Argument::name) > 0;
    };
    // A number is added where two would have one name.
    return has(node) && !has(node + "_0") ? std::optional(node) : std::nullopt;
  }

  void FindObjects() {
    const auto& objects = model_.object_graph_def().nodes();
    for (int object = 0; object < objects.size(); ++object) {
      const auto& captured = objects[object].captured_tensor();
      const auto function = functions_.find(captured.concrete_function());
      if (function == functions_.end()) continue;
      if (const auto value = ValueIn(*function->second, captured.name()))
        objects_[function->second][object] = *value;
    }
    std::vector<const proto::FunctionDef*> pending;
    for (const auto& [name, concrete] : concrete_) {
      if (!functions_.contains(name)) continue;
      const proto::FunctionDef* const function = pending.emplace_back(functions_[name]);
      const auto& arguments = function->signature().input_arg();
      const int first = arguments.size() - concrete->bound_inputs_size();
      for (int i = 0; first >= 0 && i < concrete->bound_inputs_size(); ++i)
        objects_[function][concrete->bound_inputs(i)] = arguments[first + i].name();
    }
    std::set<const proto::FunctionDef*> seen(pending.begin(), pending.end());
    for (size_t next = 0; next < pending.size(); ++next) {
      for (const proto::NodeDef& node : pending[next]->node_def()) {
        const proto::FunctionDef* const called = HandOn(*pending[next], node);
        if (called != nullptr && seen.insert(called).second) pending.push_back(called);
      }
    }
  }

  // Returns the function, if the node calls one.
  const proto::FunctionDef* HandOn(const proto::FunctionDef& caller, const proto::NodeDef& node) {
    const proto::AttrValue* const attr = FindAttr(node, "f");
    const auto called = attr != nullptr ? functions_.find(attr->func().name()) : functions_.end();
    if (called == functions_.end() || called->second == &caller) return nullptr;
    const auto& arguments = called->second->signature().input_arg();
    for (const auto& [object, value] : objects_[&caller]) {
      for (int i = 0; i < std::min(node.input_size(), arguments.size()); ++i) {
        if (node.input(i) == value) objects_[called->second].emplace(object, arguments[i].name());
      }
    }
    return called->second;
  }

  bool Attach(const proto::FunctionDef& function, proto::NodeDef& node) {
    const proto::AttrValue* const name = FindAttr(node, kGradientNameAttr);
    if (name == nullptr || !MayHaveCustomGradient(node.op()) || !gradients_.contains(name->s()))
      return false;
    const std::string gradient = gradients_[name->s()];
    if (!concrete_.contains(gradient) || !functions_.contains(gradient)) return false;
    const ConcreteFunction& concrete = *concrete_[gradient];

    // It gives a tensor or None for each input of the node.
    const auto& structure = concrete.output_signature();
    const auto& given =
        (structure.has_list_value() ? structure.list_value() : structure.tuple_value()).values();
    std::vector<int64_t> positions;
    for (int i = 0; i < given.size(); ++i) {
      if (given[i].has_tensor_spec_value()) positions.push_back(i);
      if (!given[i].has_tensor_spec_value() && !given[i].has_none_value()) return false;
    }
    const auto is_control = [](const std::string& input) { return input.starts_with('^'); };
    const int64_t count = node.input_size() - std::ranges::count_if(node.input(), is_control);
    const proto::FunctionDef::Signature& signature = functions_[gradient]->signature();
    if (given.size() != count || signature.output_arg_size() != std::ssize(positions) ||
        signature.input_arg_size() != count + concrete.bound_inputs_size())
      return false;

    const Objects& within_reach = objects_[&function];
    if (!std::ranges::all_of(concrete.bound_inputs(),
                             [&](int object) { return within_reach.contains(object); }))
      return false;
    for (const int object : concrete.bound_inputs()) node.add_input(within_reach.at(object));
    AddAttr(node, "results").set_i(count);
    AddAttr(node, "gradients_for")
        .mutable_list()
        ->mutable_i()
        ->Assign(positions.begin(), positions.end());
    AddAttr(node, "backward").mutable_func()->set_name(gradient);
    return true;
  }

  const proto::MetaGraphDef& model_;
  std::map<std::string, proto::FunctionDef*> functions_;
  std::map<std::string, const ConcreteFunction*> concrete_;
  std::map<std::string, std::string> gradients_;
  std::map<const proto::FunctionDef*, Objects> objects_;
};

}  // namespace

bool AttachCustomGradients(proto::MetaGraphDef& model) {
  return model.graph_def().library().registered_gradients_size() > 0 &&
         GradientBinder(model).AttachAll();
}

}  // namespace runnel
