#include "runnel/core/framework/op.h"

#include "runnel/core/framework/inference.h"
#include "runnel/core/framework/op_registry.h"
#include "runnel/testing/status.h"

namespace runnel {
namespace {

Status Anything(ShapeContext& /*c*/) { return OkStatus(); }

TEST(OpBuilder, ParsesSignatures) {
  const std::unique_ptr<OpDef> op = *OpBuilder("Test")
                                         .Input("values: N * T")
                                         .Output("results: Types")
                                         .Attr("N: int >= 2 = 3")
                                         .Attr("T: {float, int32} = DT_INT32")
                                         .Attr("Types: list({bool, string}) = [bool, DT_STRING]")
                                         .Attr("mode: {'a', 'b'} = 'b'")
                                         .Attr("shape: shape = [-1, 4]")
                                         .ShapeFn(Anything)
                                         .Build();
  const Attrs attrs = *op->CompleteAttrs({});
  EXPECT_EQ(op->inputs[0].Size(attrs), 3);
  EXPECT_EQ(op->inputs[0].Size({{"N", INT32_MIN}}), 0);
  EXPECT_EQ(op->inputs[0].Size({{"N", int64_t{1} << 31}}), kMaxListSize);
  EXPECT_EQ(op->inputs[0].TypeAt(attrs, 2), DType::kInt32);
  EXPECT_EQ(op->outputs[0].TypeAt(attrs, 1), DType::kString);
  EXPECT_EQ(attrs.Get<std::string>("mode"), "b");
  EXPECT_EQ(attrs.Get<Shape>("shape"), Shape({kUnknownDim, 4}));

  EXPECT_ERROR(kInvalidArgument, "at least 2, but is 1", op->CompleteAttrs({{"N", 1}}));
  EXPECT_ERROR(kInvalidArgument, "one of float, int32, but is bool",
               op->CompleteAttrs({{"T", DType::kBool}}));
  EXPECT_ERROR(kInvalidArgument, "one of bool, string, but is float",
               op->CompleteAttrs({{"Types", std::vector{DType::kBool, DType::kFloat}}}));
  EXPECT_ERROR(kInvalidArgument, "one of a, b, but is 'c'", op->CompleteAttrs({{"mode", "c"}}));
  EXPECT_ERROR(kInvalidArgument, "kind int, but is of kind float", op->CompleteAttrs({{"N", 2.5}}));
  EXPECT_ERROR(kInvalidArgument, "no attribute 'other'", op->CompleteAttrs({{"other", 1}}));
}

TEST(OpBuilder, NamesMistakes) {
  const auto with = [](const char* input, const char* attr) {
    return OpBuilder("Test").Input(input).Attr(attr).ShapeFn(Anything).Build();
  };
  EXPECT_OK(with("x: T", "T: type"));
  EXPECT_ERROR(kInvalidArgument, "op Test in core/framework/op_test.cc", with("x", "T: type"));
  EXPECT_ERROR(kInvalidArgument, "'U' of 'x' is neither", with("x: U", "T: type"));
  EXPECT_ERROR(kInvalidArgument, "needs an int attribute 'N'", with("x: N * T", "T: type"));
  EXPECT_ERROR(kInvalidArgument, "with a known kind", with("x: T", "T: {float, flaot}"));
  EXPECT_ERROR(kInvalidArgument, "with a known kind", with("x: T", "T: list(float, int32)"));
  EXPECT_ERROR(kInvalidArgument, "default that is no int", with("x: float", "n: int = many"));
  EXPECT_ERROR(kInvalidArgument, "no shape function", OpBuilder("Test").Build());
  EXPECT_ERROR(kInvalidArgument, "not a resource input",
               OpBuilder("Test").Input("x: float").Writes("x").Build());
}

RUNNEL_OP("DefinedTwice").ShapeFn(Anything);
RUNNEL_OP("DefinedTwice").ShapeFn(Anything);

TEST(OpRegistry, ReportsWhatIsMissingOrRepeated) {
  EXPECT_ERROR(kAlreadyExists, "defined both in", FindOp("DefinedTwice"));
  EXPECT_ERROR(kNotFound, "no op named 'Absent'", FindOp("Absent"));
}

TEST(InferOutputs, SurvivesAFaultyShapeFunction) {
  const auto infer = [](const ShapeFunction& function) {
    const auto op = *OpBuilder("Test").Output("y: float").ShapeFn(function).Build();
    return InferOutputs({"node", op.get(), {}, {}}, {}).status();
  };
  EXPECT_ERROR(kInternal, "asked for input 3",
               infer([](ShapeContext& c) { return c.SetOutputs({c.shape(3)}); }));
  EXPECT_ERROR(kInternal, "set output 1",
               infer([](ShapeContext& c) { return c.SetOutputs({{}, {}}); }));
  EXPECT_ERROR(kInvalidArgument, "negative",
               infer([](ShapeContext& c) { return c.SetOutputs({{-5}}); }));
  EXPECT_ERROR(kInternal, "no attribute 'n'", infer([](ShapeContext& c) {
                 return c.SetOutputs({{c.attrs().Get<int64_t>("n")}});
               }));
}

}  // namespace
}  // namespace runnel
