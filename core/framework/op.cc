#include "runnel/core/framework/op.h"

#include <algorithm>

#include "runnel/core/base/dcheck.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/framework/op_def.h"
#include "runnel/core/framework/op_registry.h"
#include "runnel/core/framework/op_spec.h"

namespace runnel {
namespace {

template <typename Def>
Status Append(std::vector<Def>& defs, StatusOr<Def> parsed) {
  RUNNEL_RETURN_IF_ERROR(parsed.status());
  if (std::ranges::count(defs, parsed->name, &Def::name) > 0) {
    return InvalidArgument("'", parsed->name, "' is declared twice");
  }
  defs.push_back(std::move(*parsed));
  return OkStatus();
}

bool HasAttr(const OpDef& op, std::string_view name, AttrKind kind) {
  const AttrDef* attr = op.FindAttr(name);
  return attr != nullptr && attr->kind == kind;
}

Status ResolveAttrNames(const OpDef& op, ArgDef& arg) {
  if (!arg.number_attr.empty() && !HasAttr(op, arg.number_attr, AttrKind::kInt)) {
    return InvalidArgument("'", arg.name, "' needs an int attribute '", arg.number_attr, "'");
  }
  if (arg.number_attr.empty() && HasAttr(op, arg.type_attr, AttrKind::kTypeList)) {
    std::swap(arg.type_attr, arg.type_list_attr);
  }
  if (!arg.type_attr.empty() && !HasAttr(op, arg.type_attr, AttrKind::kType)) {
    return InvalidArgument("the type '", arg.type_attr, "' of '", arg.name,
                           "' is neither a dtype nor a type attribute");
  }
  return OkStatus();
}

}  // namespace

OpBuilder::OpBuilder(std::string_view name, std::source_location location)
    : def_(std::make_unique<OpDef>()) {
  def_->name = name;
  def_->file = location.file_name();
  if (!IsIdentifier(name)) Keep(InvalidArgument("its name is not an identifier"));
}

OpBuilder::OpBuilder(OpBuilder&& other) noexcept = default;
OpBuilder::~OpBuilder() = default;

void OpBuilder::Keep(const Status& status) {
  if (status_.ok()) status_ = status;
}

OpBuilder& OpBuilder::Doc(std::string_view text) {
  def_->doc = text;
  return *this;
}

OpBuilder& OpBuilder::Input(std::string_view spec) {
  Keep(Append(def_->inputs, ParseArgSpec(spec)));
  return *this;
}

OpBuilder& OpBuilder::Output(std::string_view spec) {
  Keep(Append(def_->outputs, ParseArgSpec(spec)));
  return *this;
}

OpBuilder& OpBuilder::Attr(std::string_view spec) {
  Keep(Append(def_->attrs, ParseAttrSpec(spec)));
  return *this;
}

OpBuilder& OpBuilder::Writes(std::string_view input) {
  const auto arg = std::ranges::find(def_->inputs, input, &ArgDef::name);
  if (arg == def_->inputs.end() || arg->dtype != DType::kResource) {
    Keep(InvalidArgument("it writes '", input, "', which is not a resource input"));
  } else {
    arg->is_written = true;
  }
  return *this;
}

OpBuilder& OpBuilder::Trait(OpTrait trait) {
  def_->traits |= 1U << static_cast<int>(trait);
  return *this;
}

OpBuilder& OpBuilder::Trait(OpRole role) {
  RUNNEL_DCHECK(def_->role == OpRole::kNone);
  def_->role = role;
  return *this;
}

OpBuilder& OpBuilder::Trait(const OpAlgebra& algebra) {
  def_->algebra = algebra;
  return *this;
}

OpBuilder& OpBuilder::ShapeFn(ShapeFunction function) {
  def_->shape_function = std::move(function);
  return *this;
}

OpBuilder& OpBuilder::With(void (*part)(OpBuilder&)) {
  part(*this);
  return *this;
}

StatusOr<std::unique_ptr<OpDef>> OpBuilder::Build() {
  for (ArgDef& arg : def_->inputs) Keep(ResolveAttrNames(*def_, arg));
  for (ArgDef& arg : def_->outputs) Keep(ResolveAttrNames(*def_, arg));
  if (!def_->shape_function) Keep(InvalidArgument("it has no shape function"));
  if (def_->Has(OpTrait::kView) && (def_->inputs.empty() || def_->outputs.size() != 1)) {
    Keep(InvalidArgument("a view needs an input and one output"));
  }
  RUNNEL_RETURN_IF_ERROR(
      status_.WithContext(absl::StrCat("the definition of op ", def_->name, " in ", def_->file)));
  return std::make_unique<OpDef>(*def_);
}

OpRegistration::OpRegistration(OpBuilder& builder) {
  RegisterOp(builder.def_->name, builder.Build());
}

}  // namespace runnel
