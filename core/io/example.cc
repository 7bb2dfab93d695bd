#include "runnel/core/io/example.h"

#include <absl/container/flat_hash_map.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/proto/example.pb.h"

namespace runnel {
namespace {

struct Values {
  // Returns how many were added, or -1 if they are of another type.
  int64_t Add(const proto::Feature& feature, DType dtype) {
    const auto append = [](auto& to, const auto& list) {
      to.insert(to.end(), list.value().begin(), list.value().end());
      return list.value_size();
    };
    if (dtype == DType::kFloat && feature.has_float_list())
      return append(floats, feature.float_list());
    if (dtype == DType::kInt64 && feature.has_int64_list())
      return append(integers, feature.int64_list());
    if (dtype == DType::kString && feature.has_bytes_list())
      return append(strings, feature.bytes_list());
    return -1;
  }

  StatusOr<Tensor> ToTensor(DType dtype) const {
    if (dtype == DType::kFloat) return Tensor::FromValues<float>({std::ssize(floats)}, floats);
    if (dtype == DType::kInt64)
      return Tensor::FromValues<int64_t>({std::ssize(integers)}, integers);
    if (dtype == DType::kString)
      return Tensor::FromValues<std::string>({std::ssize(strings)}, strings);
    return InvalidArgument("a feature must be float, int64 or string, not ", dtype);
  }

  std::vector<float> floats;
  std::vector<int64_t> integers;
  std::vector<std::string> strings;
};

}  // namespace

StatusOr<std::vector<ExampleColumn>> ParseExamples(std::span<const std::string> records,
                                                   std::span<const std::string> keys,
                                                   std::span<const DType> dtypes) {
  std::vector<ExampleColumn> columns(keys.size());
  std::vector<Values> values(keys.size());
  proto::Example example;
  absl::flat_hash_map<std::string_view, const proto::Feature*> features;
  for (size_t row = 0; row < records.size(); ++row) {
    if (!example.ParseFromString(records[row]))
      return InvalidArgument("record ", row, " is not a serialized tf.Example");
    features.clear();
    for (const proto::Example::Entry& entry : example.features().feature())
      features[entry.key()] = &entry.value();
    for (size_t i = 0; i < keys.size(); ++i) {
      const auto found = features.find(keys[i]);
      const bool present =
          found != features.end() && found->second->kind_case() != proto::Feature::KIND_NOT_SET;
      const int64_t count = present ? values[i].Add(*found->second, dtypes[i]) : 0;
      if (count < 0)
        return InvalidArgument("feature '", keys[i], "' of record ", row, " is not of type ",
                               dtypes[i]);
      columns[i].present.push_back(present);
      columns[i].splits.push_back(columns[i].splits.back() + count);
    }
  }
  for (size_t i = 0; i < keys.size(); ++i) {
    RUNNEL_ASSIGN_OR_RETURN(columns[i].values, values[i].ToTensor(dtypes[i]));
  }
  return columns;
}

}  // namespace runnel
