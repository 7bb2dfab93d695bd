// Strings, which are bytes. Where an op speaks of characters, they are in UTF-8.

#include <algorithm>

#include "runnel/ops/common.h"

namespace runnel {
namespace {

// Any further inputs are scalars.
Status EachString(ShapeContext& c) {
  c.SetOutput(0, c.shape(0));
  return RequireScalars(c, 1, c.num_inputs());
}

void OfString(OpBuilder& op) { op.Input("input: string").ShapeFn(EachString); }
void Mapped(OpBuilder& op) { op.With(OfString).Output("output: string"); }
void Encoding(OpBuilder& op) { op.Attr("encoding: {'', 'utf-8'} = ''"); }
void Unit(OpBuilder& op) { op.Attr("unit: {'BYTE', 'UTF8_CHAR'} = 'BYTE'"); }
void Separator(OpBuilder& op) { op.Output("output: string").Attr("separator: string = ''"); }

RUNNEL_OP("StringLower")
    .Doc("In lower case: ASCII letters, or all with the encoding utf-8.")
    .With(Mapped)
    .With(Encoding);
RUNNEL_OP("StringUpper")
    .Doc("In upper case: ASCII letters, or all with the encoding utf-8.")
    .With(Mapped)
    .With(Encoding);
RUNNEL_OP("StringStrip").Doc("Without white space at either end.").With(Mapped);
RUNNEL_OP("StringLength")
    .Doc("The length, in bytes or characters.")
    .With(OfString)
    .Output("output: int32")
    .With(Unit);
RUNNEL_OP("EncodeBase64")
    .Doc("In base64 with - and _, and with = at the end if `pad`.")
    .With(Mapped)
    .Attr("pad: bool = false");
RUNNEL_OP("DecodeBase64").Doc("Undoes EncodeBase64.").With(Mapped);

RUNNEL_OP("Substr")
    .Doc(
        "Up to `len` bytes or characters from `pos`, which counts from the end if negative. "
        "Broadcasts.")
    .Input("input: string")
    .Input("pos: T")
    .Input("len: T")
    .Output("output: string")
    .Attr("T: {int32, int64}")
    .With(Unit)
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_RETURN_IF_ERROR(CommonShape(c, 1, 3).status());
      return BroadcastInputs(c);
    });

RUNNEL_OP("RegexFullMatch")
    .Doc("Whether the whole string matches `pattern`, in RE2's syntax.")
    .With(OfString)
    .Input("pattern: string")
    .Output("output: bool");
RUNNEL_OP("StaticRegexFullMatch")
    .Doc("RegexFullMatch, with a fixed pattern.")
    .With(OfString)
    .Output("output: bool")
    .Attr("pattern: string");
RUNNEL_OP("RegexReplace")
    .Doc(
        "Replaces the first match of `pattern`, or every one, with `rewrite`, in which \\1 is the "
        "first group.")
    .With(Mapped)
    .Input("pattern: string")
    .Input("rewrite: string")
    .Attr("replace_global: bool = true");
RUNNEL_OP("StaticRegexReplace")
    .Doc("RegexReplace, with a fixed pattern and replacement.")
    .With(Mapped)
    .Attr("pattern: string")
    .Attr("rewrite: string")
    .Attr("replace_global: bool = true");

RUNNEL_OP("StringToHashBucketFast")
    .Doc("FarmHash's Fingerprint64, modulo `num_buckets`.")
    .With(OfString)
    .Output("output: int64")
    .Attr("num_buckets: int >= 1");
RUNNEL_OP("StringToHashBucketStrong")
    .Doc("SipHash-2-4 under the two numbers of `key`, modulo `num_buckets`.")
    .With(OfString)
    .Output("output: int64")
    .Attr("num_buckets: int >= 1")
    .Attr("key: list(int)")
    .ShapeFn([](ShapeContext& c) {
      return c.attrs().Get<Integers>("key").size() == 2
                 ? EachString(c)
                 : InvalidArgument("the key must be two numbers");
    });

RUNNEL_OP("StringToNumber")
    .Doc("The number that each string spells. One that spells none of that type is an error.")
    .Input("string_tensor: string")
    .Output("output: out_type")
    .Attr("out_type: {float, double, int32, int64, uint32, uint64} = DT_FLOAT")
    .ShapeFn(EachString);

RUNNEL_OP("AsString")
    .Doc(
        "Each element as printf would write it with %d, %f, %e (`scientific`) or %g (`shortest`), "
        "and the flag `fill`.")
    .Input("input: T")
    .Output("output: string")
    .Attr("T: {numbertype, bool, string}")
    .Attr("precision: int = -1")
    .Attr("scientific: bool = false")
    .Attr("shortest: bool = false")
    .Attr("width: int = -1")
    .Attr("fill: {'', ' ', '+', '-', '0', '#'} = ''")
    .Trait(OpTrait::kWidened)
    .ShapeFn(EachString);

RUNNEL_OP("StringFormat")
    .Doc(
        "`template` with each `placeholder` replaced by a tensor, which shows `summarize` items at "
        "either end of each dimension, or all if that is -1.")
    .Input("inputs: T")
    .Output("output: string")
    .Attr("T: list(type)")
    .Attr("template: string = '%s'")
    .Attr("placeholder: string = '%s'")
    .Attr("summarize: int = 3")
    .ShapeFn([](ShapeContext& c) { return c.SetOutputs({{}}); });

RUNNEL_OP("StringJoin")
    .Doc("Joins the inputs element by element. Each is a scalar, or has the shape of the result.")
    .Input("inputs: N * string")
    .With(Separator)
    .Attr("N: int >= 0")
    .ShapeFn([](ShapeContext& c) {
      Shape shape = Shape::UnknownRank();
      bool all_scalars = true;
      for (int i = 0; i < c.num_inputs(); ++i) {
        if (c.shape(i).rank() == 0) continue;
        all_scalars = false;
        RUNNEL_RETURN_IF_ERROR(c.Merge(i, shape));
      }
      return c.SetOutputs({all_scalars ? Shape() : shape});
    });

RUNNEL_OP("ReduceJoin")
    .Doc("Joins the strings along some axes, the first of which varies fastest.")
    .Input("inputs: string")
    .Input("reduction_indices: int32")
    .With(Separator)
    .Attr("keep_dims: bool = false")
    .ShapeFn(ReductionShape);

RUNNEL_OP("UnsortedSegmentJoin")
    .Doc("Row i joins the slices of `inputs` whose id is i.")
    .Input("inputs: string")
    .Input("segment_ids: Tindices")
    .Input("num_segments: Tnumsegments")
    .With(Separator)
    .Attr("Tindices: {int32, int64}")
    .Attr("Tnumsegments: {int32, int64} = DT_INT32")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape row, ShapeAfterPrefix(c, 0, 1));
      RUNNEL_ASSIGN_OR_RETURN(const int64_t segments, SizeFromInput(c, 2));
      return c.SetOutputs({ConcatShapes({segments}, row)});
    });

void Split(OpBuilder& op) {
  op.Input("input: string")
      .Output("indices: int64")
      .Output("values: string")
      .Output("shape: int64")
      .ShapeFn([](ShapeContext& c) {
        RUNNEL_RETURN_IF_ERROR(RequireShape(c, 0, {kUnknownDim}));
        RUNNEL_RETURN_IF_ERROR(c.RequireScalar(1));
        return c.SetOutputs({{kUnknownDim, 2}, {kUnknownDim}, {2}});
      });
}

RUNNEL_OP("StringSplitV2")
    .Doc(
        "Splits each string at `sep`, or at runs of white space if that is empty, up to `maxsplit` "
        "times. The result is a sparse matrix.")
    .With(Split)
    .Input("sep: string")
    .Attr("maxsplit: int = -1");
RUNNEL_OP("StringSplit")
    .Doc(
        "Splits each string at any byte of `delimiter`, or into bytes if that is empty. The result "
        "is a sparse matrix.")
    .With(Split)
    .Input("delimiter: string")
    .Attr("skip_empty: bool = true");

void Splits(OpBuilder& op) { op.Attr("Tsplits: {int32, int64} = DT_INT64"); }

RUNNEL_OP("StringNGrams")
    .Doc(
        "For each row of a ragged tensor, its runs of each of the widths, joined. `pad_width` pads "
        "are put at either end, or one less than the width if that is -1.")
    .Input("data: string")
    .Input("data_splits: Tsplits")
    .Output("ngrams: string")
    .Output("ngrams_splits: Tsplits")
    .Attr("separator: string")
    .Attr("ngram_widths: list(int)")
    .Attr("left_pad: string")
    .Attr("right_pad: string")
    .Attr("pad_width: int")
    .Attr("preserve_short_sequences: bool")
    .With(Splits)
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_RETURN_IF_ERROR(RequireShape(c, 0, {kUnknownDim}));
      RUNNEL_ASSIGN_OR_RETURN(const Shape splits, ShapeOfRank(c, 1, 1));
      return c.SetOutputs({{kUnknownDim}, splits});
    });

void Faults(OpBuilder& op) {
  op.Attr("errors: {'strict', 'replace', 'ignore'} = 'replace'")
      .Attr("replacement_char: int = 65533")
      .With(Splits);
}

RUNNEL_OP("UnicodeDecode")
    .Doc("The code points of each string, as a ragged tensor.")
    .Input("input: string")
    .Output("row_splits: Tsplits")
    .Output("char_values: int32")
    .Attr("input_encoding: {'UTF-8', 'utf-8', 'UTF8', 'utf8'}")
    .With(Faults)
    .Attr("replace_control_characters: bool = false")
    .ShapeFn([](ShapeContext& c) {
      return c.SetOutputs({{AddSizes(c.shape(0).num_elements(), 1)}, {kUnknownDim}});
    });

RUNNEL_OP("UnicodeEncode")
    .Doc("Undoes UnicodeDecode.")
    .Input("input_values: int32")
    .Input("input_splits: Tsplits")
    .Output("output: string")
    .Attr("output_encoding: {'UTF-8'}")
    .With(Faults)
    .ShapeFn([](ShapeContext& c) {
      Dim splits;
      RUNNEL_RETURN_IF_ERROR(RequireShape(c, 0, {kUnknownDim}));
      RUNNEL_RETURN_IF_ERROR(c.Match(1, {&splits}));
      if (splits == 0) return InvalidArgument("the splits must not be empty");
      return c.SetOutputs({{splits.known() ? splits - 1 : kUnknownDim}});
    });

RUNNEL_OP("RunnelSplitStrings")
    .Doc(
        "Splits each string at `delimiter`, or at runs of white space if that is empty, up to "
        "`maxsplit` times. The pieces are along a new last axis, padded with empty strings. An "
        "empty string has none.")
    .Input("input: string")
    .Output("pieces: string")
    .Output("counts: int64")
    .Attr("delimiter: string = ''")
    .Attr("maxsplit: int = -1")
    .ShapeFn([](ShapeContext& c) {
      return c.SetOutputs({ConcatShapes(c.shape(0), {kUnknownDim}), c.shape(0)});
    });

RUNNEL_OP("RunnelTokenize")
    .Doc(
        "Cuts each string by each of `patterns` in turn, into its longest matches or what they "
        "separate, and drops pieces of fewer than `min_length` characters. The tokens are along a "
        "new last axis. If there are any, `mark` puts the bytes 2 and 3 around those of each "
        "string.")
    .Input("input: string")
    .Output("tokens: string")
    .Attr("patterns: list(string)")
    .Attr("are_separators: bool = false")
    .Attr("min_length: int >= 1 = 1")
    .Attr("mark: bool = false")
    .Attr("padding: string = ''")
    .ShapeFn([](ShapeContext& c) {
      return c.SetOutputs({ConcatShapes(c.shape(0), {kUnknownDim})});
    });

RUNNEL_OP("RunnelMurmurHash3")
    .Doc("The 32-bit MurmurHash3 of each element's bytes.")
    .Input("input: T")
    .Output("output: uint32")
    .Attr("seed: int = 0")
    .Attr("T: {float, double, int32, int64, uint32, uint64, string}")
    .ShapeFn(SameAsFirstInput);

}  // namespace
}  // namespace runnel
