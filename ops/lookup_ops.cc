// Hash tables.

#include "runnel/ops/common.h"

namespace runnel {
namespace {

// The handle's type is that of the table's values.
void Table(OpBuilder& op) {
  op.Output("table_handle: resource")
      .Attr("container: string = ''")
      .Attr("shared_name: string = ''")
      .Attr("key_dtype: {int32, int64, string}")
      .Attr("value_dtype: {numbertype, bool, string}")
      .ShapeFn([](ShapeContext& c) {
        const Shape value =
            c.attrs().Find("value_shape") ? c.attrs().Get<Shape>("value_shape") : Shape();
        if (!value.is_fully_defined()) return InvalidArgument("value_shape must be fully defined");
        c.call().output(0).handle = {c.attrs().Get<DType>("value_dtype"), value};
        return c.SetOutputs({{}});
      });
}

RUNNEL_OP("HashTableV2")
    .Doc("A table that is filled once. It is shared by name as a variable is; see VarHandleOp.")
    .With(Table)
    .Trait(OpRole::kTableHandle);
RUNNEL_OP("MutableHashTableV2")
    .Doc("A table that can be changed.")
    .With(Table)
    .Trait(OpRole::kMutableTableHandle);
RUNNEL_OP("MutableHashTableOfTensorsV2")
    .Doc("A table that can be changed, whose values have a shape.")
    .With(Table)
    .Attr("value_shape: shape = []")
    .Trait(OpRole::kMutableTableHandle);
RUNNEL_OP("_DenseHashTable")
    .Doc(
        "What importing makes of a MutableDenseHashTableV2. TensorFlow saves that as its buckets, "
        "of which the unused ones have these two keys.")
    .With(Table)
    .Attr("value_shape: shape = []")
    .Attr("empty_key: tensor")
    .Attr("deleted_key: tensor")
    .Trait(OpRole::kMutableTableHandle);

void OnTable(OpBuilder& op) {
  op.Input("table_handle: resource").ShapeFn([](ShapeContext& c) { return c.RequireScalar(0); });
}

void ChangesKeys(OpBuilder& op) {
  op.With(OnTable).Writes("table_handle").Input("keys: Tin").Attr("Tin: {int32, int64, string}");
}
void SetsValues(OpBuilder& op) { op.With(ChangesKeys).Input("values: Tout").Attr("Tout: type"); }

RUNNEL_OP("LookupTableImportV2")
    .Doc(
        "Replaces the table's contents. One that is filled once must get one value for each key, "
        "and keeps what it has if it is full already.")
    .With(SetsValues);
RUNNEL_OP("LookupTableInsertV2")
    .Doc("Adds entries to a table that can be changed, or replaces their values.")
    .With(SetsValues);
RUNNEL_OP("LookupTableRemoveV2")
    .Doc("Removes entries from a table that can be changed.")
    .With(ChangesKeys);

RUNNEL_OP("InitializeTableV2")
    .Doc("The same as LookupTableImportV2.")
    .With(OnTable)
    .Writes("table_handle")
    .Input("keys: Tkey")
    .Input("values: Tval")
    .Attr("Tkey: {int32, int64, string}")
    .Attr("Tval: type");

RUNNEL_OP("InitializeTableFromTextFileV2")
    .Doc(
        "Fills the table with an entry for each line of a file, up to `vocab_size`. An index picks "
        "a column, or is -1 for the line's number plus `offset`, or -2 for the whole line.")
    .With(OnTable)
    .Writes("table_handle")
    .Input("filename: string")
    .Attr("key_index: int >= -2")
    .Attr("value_index: int >= -2")
    .Attr("vocab_size: int >= -1 = -1")
    .Attr("delimiter: string = '\t'")
    .Attr("offset: int = 0")
    .ShapeFn(AllScalars);

RUNNEL_OP("LookupTableFindV2")
    .Doc("The value of each key, or else `default_value`, which is one value or one for each key.")
    .With(OnTable)
    .Input("keys: Tin")
    .Input("default_value: Tout")
    .Output("values: Tout")
    .Attr("Tin: {int32, int64, string}")
    .Attr("Tout: type")
    .ShapeFn([](ShapeContext& c) {
      c.SetOutput(0, ConcatShapes(c.shape(1), c.call().input(0).handle.shape));
      return c.RequireScalar(0);
    });

RUNNEL_OP("LookupTableSizeV2")
    .Doc("The number of entries.")
    .With(OnTable)
    .Output("size: int64")
    .ShapeFn(AllScalars);

RUNNEL_OP("_LookupTableIsFilled")
    .Doc("Whether the table has been given its contents as a whole, as by an import.")
    .With(OnTable)
    .Output("is_filled: bool")
    .ShapeFn(AllScalars);

RUNNEL_OP("LookupTableExportV2")
    .Doc("All the entries, in no set order.")
    .With(OnTable)
    .Output("keys: Tkeys")
    .Output("values: Tvalues")
    .Attr("Tkeys: type")
    .Attr("Tvalues: type")
    .ShapeFn([](ShapeContext& c) {
      return c.SetOutputs(
          {{kUnknownDim}, ConcatShapes({kUnknownDim}, c.call().input(0).handle.shape)});
    });

// These take their keys as an input. They are fast if that is a constant, which is hashed once.

RUNNEL_OP("RunnelIndexOf")
    .Doc(
        "For each element of `x`, the index of the last key that equals it, or else the number of "
        "keys. NaN equals NaN.")
    .Input("x: T")
    .Input("keys: T")
    .Output("indices: int64")
    .Attr("T: {float, double, int64, string}")
    .ShapeFn([](ShapeContext& c) {
      c.SetOutput(0, c.shape(0));
      return RequireShape(c, 1, {kUnknownDim});
    });

RUNNEL_OP("RunnelCountNGrams")
    .Doc(
        "How often each n-gram is in each row of `tokens`, with gaps of one size up to `max_skip` "
        "between its tokens. N-gram i is `pool` from `splits[i]` up to `splits[i + 1]`, and is "
        "counted in `columns[i]`.")
    .Input("tokens: T")
    .Input("pool: T")
    .Input("splits: int64")
    .Input("columns: int64")
    .Output("counts: float")
    .Attr("num_columns: int >= 0")
    .Attr("max_skip: int >= 0 = 0")
    .Attr("T: {int64, string}")
    .ShapeFn([](ShapeContext& c) {
      Dim grams;
      RUNNEL_ASSIGN_OR_RETURN(const Shape tokens, ShapeOfRankAtLeast(c, 0, 1));
      RUNNEL_RETURN_IF_ERROR(RequireShape(c, 1, {kUnknownDim}));
      RUNNEL_RETURN_IF_ERROR(c.Match(3, {&grams}));
      RUNNEL_RETURN_IF_ERROR(RequireShape(c, 2, {AddSizes(grams, 1)}));
      return c.SetOutputs({WithDim(tokens, -1, c.attrs().Get<int64_t>("num_columns"))});
    });

}  // namespace
}  // namespace runnel
