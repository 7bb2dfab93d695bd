// The fused recurrent cells of TensorFlow 1.

#include "runnel/ops/common.h"

namespace runnel {
namespace {

Status RequireWeights(ShapeContext& c, int matrix, int bias, int64_t rows, int64_t columns) {
  RUNNEL_RETURN_IF_ERROR(RequireShape(c, matrix, {rows, columns}));
  return RequireShape(c, bias, {columns});
}

// The input `x` is the first of a cell, and the second of a sequence.
Status LstmShape(ShapeContext& c, int x) {
  Dim steps, batch, features, cells;
  RUNNEL_RETURN_IF_ERROR(RequireScalars(c, 0, x));
  RUNNEL_RETURN_IF_ERROR(x == 0 ? c.Match(x, {&batch, &features})
                                : c.Match(x, {&steps, &batch, &features}));
  if (c.shape(x + 7).dim(0) >= 0) cells = c.shape(x + 7).dim(0) / 4;
  for (const int state : {1, 2}) RUNNEL_RETURN_IF_ERROR(c.Match(x + state, {&batch, &cells}));
  for (const int peephole : {4, 5, 6}) RUNNEL_RETURN_IF_ERROR(c.Match(x + peephole, {&cells}));
  for (int i = 0; i < c.num_outputs(); ++i)
    c.SetOutput(i, x == 0 ? Shape{batch, cells} : Shape{steps, batch, cells});
  return RequireWeights(c, x + 3, x + 7, AddSizes(features, cells), MultiplySizes(cells, 4));
}

void Lstm(OpBuilder& op) {
  for (const char* name : {"x", "cs_prev", "h_prev", "w", "wci", "wcf", "wco", "b"})
    op.Input(absl::StrCat(name, ": T"));
  for (const char* name : {"i", "cs", "f", "o", "ci", "co", "h"})
    op.Output(absl::StrCat(name, ": T"));
  op.With(FloatingT).Attr("use_peephole: bool = false");
}

void LstmSequence(OpBuilder& op) {
  op.Input("seq_len_max: int64").With(Lstm).ShapeFn([](ShapeContext& c) {
    return LstmShape(c, 1);
  });
}

void BiasedAndClipped(OpBuilder& op) {
  op.Attr("forget_bias: float = 1").Attr("cell_clip: float = 3");
}

RUNNEL_OP("LSTMBlockCell")
    .Doc(
        "One step of an LSTM, to the state `cs` and the output `h`. The columns of `w` are the "
        "input gate's, the cell's, the forget gate's and the output gate's. A positive "
        "`cell_clip` bounds the state.")
    .With(Lstm)
    .With(BiasedAndClipped)
    .ShapeFn([](ShapeContext& c) { return LstmShape(c, 0); });
RUNNEL_OP("BlockLSTM")
    .Doc("LSTMBlockCell for each of the first `seq_len_max` rows of `x`. The others give zeros.")
    .With(LstmSequence)
    .With(BiasedAndClipped);
RUNNEL_OP("BlockLSTMV2")
    .Doc("BlockLSTM, with the forget gate's columns before the cell's.")
    .With(LstmSequence)
    .Attr("cell_clip: float = 0");

RUNNEL_OP("GRUBlockCell")
    .Doc("One step of a GRU: the reset gate, the update gate, the candidate and the new state.")
    .Input("x: T")
    .Input("h_prev: T")
    .Input("w_ru: T")
    .Input("w_c: T")
    .Input("b_ru: T")
    .Input("b_c: T")
    .Output("r: T")
    .Output("u: T")
    .Output("c: T")
    .Output("h: T")
    .With(FloatingT)
    .ShapeFn([](ShapeContext& c) {
      Dim batch, features, cells;
      RUNNEL_RETURN_IF_ERROR(c.Match(0, {&batch, &features}));
      RUNNEL_RETURN_IF_ERROR(c.Match(1, {&batch, &cells}));
      RUNNEL_RETURN_IF_ERROR(c.Match(5, {&cells}));
      for (int i = 0; i < c.num_outputs(); ++i) c.SetOutput(i, {batch, cells});
      const int64_t rows = AddSizes(features, cells);
      RUNNEL_RETURN_IF_ERROR(RequireWeights(c, 2, 4, rows, MultiplySizes(cells, 2)));
      return RequireWeights(c, 3, 5, rows, cells);
    });

}  // namespace
}  // namespace runnel
