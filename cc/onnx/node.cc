#include "runnel/cc/onnx/node.h"

#include <algorithm>

#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/onnx/graph_importer.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/framework/tensor_storage.h"

namespace runnel::onnx {
namespace {

std::map<std::string, OnnxOp, std::less<>>& Table() {
  static auto* const kTable = new std::map<std::string, OnnxOp, std::less<>>;
  return *kTable;
}

const ValueInfo& InfoOf(const Output& value) {
  return internal::GraphAccess::EndpointOf(value).info();
}

}  // namespace

std::vector<Value> Subgraph::Import(const Scope& scope, const std::vector<Value>& arguments) const {
  return outer_.ImportSubgraph(scope, stored_, arguments);
}

OnnxNode::OnnxNode(const StoredNode& stored, std::vector<Value> inputs, GraphImporter& importer)
    : stored_(stored),
      inputs_(std::move(inputs)),
      importer_(importer),
      element_types_(stored.outputs.size()) {}

int64_t OnnxNode::opset() const { return importer_.OpsetOf(stored_.domain); }

bool OnnxNode::has_input(int index) const {
  return index >= 0 && index < num_inputs() && !inputs_[index].output.empty();
}

const Value& OnnxNode::value(int index) const {
  if (!has_input(index)) throw StatusError(InvalidArgument("input ", index, " is missing"));
  return inputs_[index];
}

Outputs OnnxNode::inputs() const {
  Outputs all(inputs_.size());
  for (int i = 0; i < num_inputs(); ++i) all[i] = input(i);
  return all;
}

ElementType OnnxNode::element_type(int index) const {
  const auto& [output, element, contents] = value(index);
  if (element != ElementType::kUndefined || !output.ok()) return element;
  return ElementTypeOf(output.dtype() == DType::kVariant ? InfoOf(output).handle.dtype
                                                         : output.dtype());
}

std::optional<Tensor> OnnxNode::constant(int index) const {
  if (!input(index).ok() || !InfoOf(input(index)).constant.has_value()) return std::nullopt;
  return InfoOf(input(index)).constant;
}

std::optional<Integers> OnnxNode::integers(int index) const {
  if (!IsInteger(input(index).dtype())) {
    throw StatusError(
        InvalidArgument("input ", index, " must hold integers, not ", input(index).dtype()));
  }
  const std::optional<Tensor> known = constant(index);
  if (!known) return std::nullopt;
  return IntegersOf(*known->ConvertTo(DType::kInt64));
}

std::optional<double> OnnxNode::number(int index) const {
  const std::optional<Tensor> known = constant(index);
  if (!known) return std::nullopt;
  return *known->ConvertTo(DType::kDouble)->scalar<double>();
}

bool OnnxNode::wants_output(int index) const {
  return index >= 0 && index < num_outputs() && !stored_.outputs[index].empty();
}

Outputs OnnxNode::Give(std::vector<Value> values) const {
  given_ = std::move(values);
  Outputs outputs(given_.size());
  std::ranges::transform(given_, outputs.begin(), &Value::output);
  return outputs;
}

const Attribute* OnnxNode::Find(std::string_view name) const {
  const auto found = stored_.attributes.find(name);
  return found == stored_.attributes.end() ? nullptr : importer_.Resolve(found->second);
}

template <typename T>
const T& OnnxNode::Get(std::string_view name, std::string_view kind) const {
  const Attribute* const attribute = Find(name);
  if (const T* value = std::get_if<T>(attribute)) return *value;
  throw StatusError(attribute == nullptr
                        ? InvalidArgument("the attribute '", name, "' is missing")
                        : InvalidArgument("the attribute '", name, "' must be ", kind));
}

int64_t OnnxNode::Int(std::string_view name, std::optional<int64_t> fallback) const {
  return fallback && !Has(name) ? *fallback : Get<int64_t>(name, "an integer");
}

float OnnxNode::Float(std::string_view name, std::optional<float> fallback) const {
  return fallback && !Has(name) ? *fallback : Get<float>(name, "a float");
}

std::string OnnxNode::String(std::string_view name, const char* fallback) const {
  return fallback != nullptr && !Has(name) ? fallback : Get<std::string>(name, "a string");
}

Integers OnnxNode::Ints(std::string_view name) const {
  return Has(name) ? Get<Integers>(name, "a list of integers") : Integers();
}

std::vector<float> OnnxNode::Floats(std::string_view name) const {
  return Has(name) ? Get<std::vector<float>>(name, "a list of floats") : std::vector<float>();
}

std::vector<std::string> OnnxNode::Strings(std::string_view name) const {
  using Texts = std::vector<std::string>;
  return Has(name) ? Get<Texts>(name, "a list of strings") : Texts();
}

const StoredTensor& OnnxNode::Stored(std::string_view name) const {
  return Get<StoredTensor>(name, "a tensor");
}

const ValueType& OnnxNode::Type(std::string_view name) const {
  return Get<ValueType>(name, "a type");
}

Subgraph OnnxNode::Graph(std::string_view name) const {
  return {*Get<std::shared_ptr<const StoredGraph>>(name, "a graph"), importer_};
}

std::string QualifiedName(std::string_view domain, std::string_view op) {
  return absl::StrCat(domain, domain.empty() ? "" : ".", op);
}

const std::map<std::string, OnnxOp, std::less<>>& AllOnnxOps() { return Table(); }

const OnnxOp* FindOnnxOp(const StoredNode& node) {
  const auto found = Table().find(QualifiedName(node.domain, node.op));
  return found == Table().end() || node.op.find('.') != std::string::npos ? nullptr
                                                                          : &found->second;
}

OnnxOpRegistration::OnnxOpRegistration(std::string_view name, Translator translate,
                                       OnnxOpTraits traits) {
  const auto [entry, is_new] = Table().emplace(name, OnnxOp{translate, std::move(traits)});
  // So that the op's cases fail, in any build.
  if (!is_new) {
    entry->second.translate = [](const Scope& /*scope*/, const OnnxNode& /*node*/) -> Outputs {
      throw StatusError(Internal("the op has two translators"));
    };
  }
}

}  // namespace runnel::onnx
