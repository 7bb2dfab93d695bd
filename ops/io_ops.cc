// Ops that read files, or decode what was stored.

#include <algorithm>

#include "runnel/ops/common.h"

namespace runnel {
namespace {

RUNNEL_OP("RestoreV2")
    .Doc(
        "Reads tensors from a checkpoint. For each, `shape_and_slices` is empty, or picks a part, "
        "as \"8 4 2,3:-\" picks 3 rows from row 2 of an [8, 4].")
    .Input("prefix: string")
    .Input("tensor_names: string")
    .Input("shape_and_slices: string")
    .Output("tensors: dtypes")
    .Attr("dtypes: list(type)")
    .Trait(OpTrait::kStateful)
    .ShapeFn([](ShapeContext& c) {
      for (const int i : {1, 2}) RUNNEL_RETURN_IF_ERROR(RequireShape(c, i, {c.num_outputs()}));
      return c.RequireScalar(0);
    });

Status ExampleShapes(ShapeContext& c, int sparse) {
  const Shape& batch = c.shape(0);
  if (batch.rank() > 1) return InvalidArgument("the records must be a scalar or a vector");
  const auto& shapes = c.attrs().Get<std::vector<Shape>>("dense_shapes");
  const auto count = [&](const char* attr) {
    return c.attrs().Find(attr) ? std::ssize(c.attrs().Get<std::vector<DType>>(attr)) : 0;
  };
  if (count("sparse_types") != sparse || count("Tdense") != std::ssize(shapes) ||
      count("ragged_value_types") != count("ragged_split_types")) {
    return InvalidArgument("the lists that describe the features differ in length");
  }
  const int64_t rank = AddSizes(batch.rank(), 1);
  int output = 0;
  for (const Shape& shape : {Shape{kUnknownDim, rank}, Shape{kUnknownDim}, Shape{rank}}) {
    for (int i = 0; i < sparse; ++i) c.SetOutput(output++, shape);
  }
  for (const Shape& shape : shapes) {
    if (!DropFirst(shape, shape.rank() > 0 ? 1 : 0).is_fully_defined()) {
      return InvalidArgument("only the first size of the dense shape ", shape, " may be unknown");
    }
    c.SetOutput(output++, ConcatShapes(batch, shape));
  }
  // A single record has no rows to split.
  for (const int64_t size : {kUnknownDim, batch.rank() == 0 ? 0 : AddSizes(batch.dim(0), 1)}) {
    for (int i = 0; i < count("ragged_value_types"); ++i) c.SetOutput(output++, {size});
  }
  return OkStatus();
}

template <const char* NumSparse>
void Features(OpBuilder& op) {
  op.Input("dense_defaults: Tdense")
      .Output(absl::StrCat("sparse_indices: ", NumSparse, " * int64"))
      .Output("sparse_values: sparse_types")
      .Output(absl::StrCat("sparse_shapes: ", NumSparse, " * int64"))
      .Output("dense_values: Tdense")
      .Attr("Tdense: list({float, int64, string})")
      .Attr(absl::StrCat(NumSparse, ": int >= 0"))
      .Attr("sparse_types: list({float, int64, string})")
      .Attr("dense_shapes: list(shape)")
      .ShapeFn([](ShapeContext& c) {
        return ExampleShapes(c, static_cast<int>(c.attrs().Get<int64_t>(NumSparse)));
      });
}

constexpr char kNumSparse[] = "num_sparse";
constexpr char kNSparse[] = "Nsparse";

RUNNEL_OP("ParseExampleV2")
    .Doc(
        "Reads features from serialized tf.Examples, as sparse, dense or ragged tensors. A dense "
        "feature with an empty default is required. One whose first size is -1 is padded with its "
        "default.")
    .Input("serialized: string")
    .Input("names: string")
    .Input("sparse_keys: string")
    .Input("dense_keys: string")
    .Input("ragged_keys: string")
    .With(Features<kNumSparse>)
    .Output("ragged_values: ragged_value_types")
    .Output("ragged_row_splits: ragged_split_types")
    .Attr("ragged_value_types: list({float, int64, string})")
    .Attr("ragged_split_types: list({int32, int64})");

RUNNEL_OP("ParseExample")
    .Doc("An earlier form of ParseExampleV2, with each key in a tensor of its own.")
    .Input("serialized: string")
    .Input("names: string")
    .Input("sparse_keys: Nsparse * string")
    .Input("dense_keys: Ndense * string")
    .With(Features<kNSparse>)
    .Attr("Ndense: int >= 0");

RUNNEL_OP("ParseSingleExample")
    .Doc("An earlier form of ParseExampleV2, for one record.")
    .Input("serialized: string")
    .With(Features<kNumSparse>)
    .Attr("sparse_keys: list(string)")
    .Attr("dense_keys: list(string)");

void Raw(OpBuilder& op) {
  op.Output("output: out_type").Attr("out_type: numbertype").Attr("little_endian: bool = true");
}

RUNNEL_OP("DecodeRaw")
    .Doc(
        "The bytes of each string as numbers, along a new last dimension. The strings must have "
        "one length.")
    .Input("bytes: string")
    .With(Raw)
    .ShapeFn([](ShapeContext& c) {
      return c.SetOutputs({ConcatShapes(c.shape(0), {kUnknownDim})});
    });

RUNNEL_OP("DecodePaddedRaw")
    .Doc("DecodeRaw, after cutting or padding each string to `fixed_length` bytes.")
    .Input("input_bytes: string")
    .Input("fixed_length: int32")
    .With(Raw)
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const int64_t bytes, SizeFromInput(c, 1));
      const int size = SizeOf(c.attrs().Get<DType>("out_type"));
      if (bytes > 0 && bytes % size != 0)
        return InvalidArgument("fixed_length must be a multiple of ", size);
      return c.SetOutputs({ConcatShapes(c.shape(0), {bytes < 0 ? kUnknownDim : bytes / size})});
    });

RUNNEL_OP("DecodeWav")
    .Doc(
        "The [samples, channels] of a WAV file of 16-bit PCM, from -1 to 1. To give the desired "
        "sizes, it is cut, or padded with silence and with copies of its last channel.")
    .Input("contents: string")
    .Output("audio: float")
    .Output("sample_rate: int32")
    .Attr("desired_channels: int >= -1 = -1")
    .Attr("desired_samples: int >= -1 = -1")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_RETURN_IF_ERROR(c.RequireScalar(0));
      return c.SetOutputs(
          {{c.attrs().Get<int64_t>("desired_samples"), c.attrs().Get<int64_t>("desired_channels")},
           {}});
    });

Status DecodedImageShape(ShapeContext& c) {
  const int64_t channels = c.attrs().Get<int64_t>("channels");
  if (channels == 2 || channels > 4)
    return InvalidArgument("channels must be 0, 1, 3 or 4, not ", channels);
  c.SetOutput(0, {kUnknownDim, kUnknownDim, channels == 0 ? kUnknownDim : channels});
  return c.RequireScalar(0);
}

void ImageFile(OpBuilder& op) {
  op.Input("contents: string").Attr("channels: int >= 0 = 0").ShapeFn(DecodedImageShape);
}

RUNNEL_OP("DecodePng")
    .Doc(
        "The [height, width, channels] of a PNG or a JPEG. With `channels` 0 it keeps its own. "
        "The program must link `//:images`.")
    .With(ImageFile)
    .Output("image: dtype")
    .Attr("dtype: {uint8, uint16} = DT_UINT8");

RUNNEL_OP("DecodeJpeg")
    .Doc(
        "DecodePng, which shrinks a JPEG by a `ratio` of 1, 2, 4 or 8. A truncated file is an "
        "error, whatever the attributes say.")
    .With(ImageFile)
    .Output("image: uint8")
    .Attr("ratio: int = 1")
    .Attr("fancy_upscaling: bool = true")
    .Attr("try_recover_truncated: bool = false")
    .Attr("acceptable_fraction: float = 1")
    .Attr("dct_method: {'', 'INTEGER_FAST', 'INTEGER_ACCURATE'} = ''")
    .ShapeFn([](ShapeContext& c) {
      const int64_t ratio = c.attrs().Get<int64_t>("ratio");
      if (ratio == 1 || ratio == 2 || ratio == 4 || ratio == 8) return DecodedImageShape(c);
      return InvalidArgument("ratio must be 1, 2, 4 or 8, not ", ratio);
    });

RUNNEL_OP("PrintV2")
    .Doc("Writes the string, and `end`, to standard error, whatever `output_stream` says.")
    .Input("input: string")
    .Attr("output_stream: string = 'stderr'")
    .Attr("end: string = '\n'")
    .Trait(OpTrait::kSideEffect)
    .ShapeFn(AllScalars);

}  // namespace
}  // namespace runnel
