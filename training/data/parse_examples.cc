// Dataset::ParseExamples, which turns tf.Example records into tensors.

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/io/tfrecord/example.h"
#include "runnel/training/data/dataset.h"

namespace runnel::data {
namespace {

bool HasAnyLength(const Feature& feature) { return feature.shape == Shape({kUnknownDim}); }

Status Check(const Feature& feature) {
  if (!HasAnyLength(feature) && !feature.shape.is_fully_defined())
    return InvalidArgument("its shape must be known, or be [-1], but is ", feature.shape);
  const Tensor& filler = feature.default_value;
  if (filler.has_value() && (filler.dtype() != feature.dtype || filler.num_elements() != 1))
    return InvalidArgument("its default must be one value of type ", feature.dtype);
  return OkStatus();
}

StatusOr<Tensor> ToDense(const ExampleColumn& column, const Feature& feature, const Shape& batch) {
  const int64_t rows = std::ssize(column.present);
  const auto length = [&](int64_t row) { return column.splits[row + 1] - column.splits[row]; };
  int64_t size = HasAnyLength(feature) ? 0 : feature.shape.num_elements();
  for (int64_t row = 0; row < rows; ++row) {
    if (HasAnyLength(feature)) {
      size = std::max(size, length(row));
    } else if (!column.present[row] && !feature.default_value.has_value()) {
      return InvalidArgument("record ", row, " of the batch lacks it, and it has no default");
    } else if (column.present[row] && length(row) != size) {
      return InvalidArgument("record ", row, " of the batch has ", length(row),
                             " values, but its shape is ", feature.shape);
    }
  }
  const Shape shape = ConcatShapes(batch, HasAnyLength(feature) ? Shape({size}) : feature.shape);
  if (column.values.num_elements() == shape.num_elements()) return Reshaped(column.values, shape);
  RUNNEL_ASSIGN_OR_RETURN(Tensor dense, Tensor::Zeros(feature.dtype, shape));
  char* const to = static_cast<char*>(MutableData(dense));
  if (feature.default_value.has_value())
    FillElements(feature.dtype, feature.default_value.data(), to, dense.num_elements());
  const auto* const from = static_cast<const char*>(column.values.data());
  const int64_t bytes = SizeOf(feature.dtype);
  for (int64_t row = 0; row < rows; ++row)
    CopyElements(feature.dtype, from + column.splits[row] * bytes, to + row * size * bytes,
                 length(row));
  return dense;
}

}  // namespace

Dataset Dataset::ParseExamples(const std::vector<Feature>& features,
                               const MapOptions& options) const {
  std::vector<std::string> keys;
  std::vector<DType> dtypes;
  for (const Feature& feature : features) {
    if (const Status status = Check(feature); !status.ok())
      return Dataset(status.WithContext("feature '" + feature.name + "'"));
    keys.push_back(feature.name);
    dtypes.push_back(feature.dtype);
  }
  const auto parse = [=](const Item& records) -> StatusOr<Item> {
    if (records.size() != 1 || records[0].dtype() != DType::kString)
      return InvalidArgument("ParseExamples takes items that are one tensor of strings");
    RUNNEL_ASSIGN_OR_RETURN(const std::vector<ExampleColumn> columns,
                            runnel::ParseExamples(*records[0].values<std::string>(), keys, dtypes));
    Item item;
    for (size_t i = 0; i < columns.size(); ++i) {
      StatusOr<Tensor> dense = ToDense(columns[i], features[i], records[0].shape());
      if (!dense.ok()) return dense.status().WithContext("feature '" + keys[i] + "'");
      item.push_back(std::move(*dense));
    }
    return item;
  };
  return Map(parse, options);
}

}  // namespace runnel::data
