// Records are read straight from the wire. Building a message of each would cost an allocation for
// every feature, wanted or not.

#include "runnel/core/io/tfrecord/example.h"

#include <cstring>

#include <absl/container/flat_hash_map.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/proto/example.pb.h"

namespace runnel {
namespace {

enum WireType { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

// The fields of a message, one by one. After a mistake there are no more, and `valid` is false.
class Fields {
 public:
  Fields(std::string_view message, bool& valid) : rest_(message), valid_(valid) {}

  bool Next() {
    if (rest_.empty() || !valid_) return false;
    const uint64_t tag = TakeVarint();
    number_ = tag >> 3;
    type_ = static_cast<int>(tag & 7);
    const std::string_view start = rest_;
    if (type_ == kVarint) {
      TakeVarint();
      bytes_ = start.substr(0, start.size() - rest_.size());
    } else {
      const uint64_t size = type_ == kDelimited ? TakeVarint() : type_ == kFixed32 ? 4 : 8;
      valid_ &=
          (type_ == kDelimited || type_ == kFixed32 || type_ == kFixed64) && size <= rest_.size();
      bytes_ = rest_.substr(0, size);
      rest_.remove_prefix(bytes_.size());
    }
    return valid_ &= number_ != 0;
  }

  // Goes to the next field of that number that holds a message or a string.
  bool Next(uint64_t number) {
    while (Next()) {
      if (Is(number, kDelimited)) return true;
    }
    return false;
  }

  bool Is(uint64_t number, WireType type) const { return number_ == number && type_ == type; }
  std::string_view bytes() const { return bytes_; }
  bool empty() const { return rest_.empty(); }

  uint64_t TakeVarint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<uint8_t>(rest_.front());
      rest_.remove_prefix(1);
      value |= uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return value;
    }
    valid_ = false;
    return 0;
  }

 private:
  std::string_view rest_;
  bool& valid_;
  uint64_t number_ = 0;
  int type_ = 0;
  std::string_view bytes_;
};

class Column {
 public:
  explicit Column(DType dtype) : dtype_(dtype) {}

  // Adds a record's Feature message, which may be empty. Returns false if it has another type.
  bool Add(std::string_view feature, bool& valid) {
    const int wanted = dtype_ == DType::kString  ? proto::Feature::kBytesList
                       : dtype_ == DType::kFloat ? proto::Feature::kFloatList
                                                 : proto::Feature::kInt64List;
    bool present = false;
    for (Fields kinds(feature, valid); kinds.Next(); present = true) {
      if (!kinds.Is(wanted, kDelimited)) return false;
      for (Fields list(kinds.bytes(), valid); list.Next();) AddValues(list, valid);
    }
    column_.present.push_back(present);
    column_.splits.push_back(float_count_ + std::ssize(integers_) + std::ssize(strings_));
    return true;
  }

  StatusOr<ExampleColumn> Finish() {
    RUNNEL_ASSIGN_OR_RETURN(column_.values, AllocateTensor(dtype_, {column_.splits.back()}));
    void* const to = MutableData(column_.values);
    char* next = static_cast<char*>(to);
    for (const std::string_view run : float_runs_) next = std::ranges::copy(run, next).out;
    std::ranges::copy(integers_, static_cast<int64_t*>(to));
    std::ranges::copy(strings_, static_cast<std::string*>(to));
    return std::move(column_);
  }

 private:
  // Numbers come packed, or in a field each.
  void AddValues(const Fields& field, bool& valid) {
    const std::string_view bytes = field.bytes();
    const bool is_packed = field.Is(1, kDelimited);
    if (dtype_ == DType::kString && is_packed) {
      strings_.push_back(bytes);
    } else if (dtype_ == DType::kFloat && (is_packed || field.Is(1, kFixed32))) {
      valid &= bytes.size() % sizeof(float) == 0;
      float_count_ += static_cast<int64_t>(bytes.size() / sizeof(float));
      float_runs_.push_back(bytes);
    } else if (dtype_ == DType::kInt64 && (is_packed || field.Is(1, kVarint))) {
      for (Fields numbers(bytes, valid); !numbers.empty();)
        integers_.push_back(static_cast<int64_t>(numbers.TakeVarint()));
    }
  }

  DType dtype_;
  ExampleColumn column_;
  std::vector<std::string_view> float_runs_;
  int64_t float_count_ = 0;
  std::vector<int64_t> integers_;
  std::vector<std::string_view> strings_;
};

// Calls `visit` with the key and the Feature message of each entry.
template <typename Visit>
void ForEachFeature(std::string_view record, bool& valid, const Visit& visit) {
  for (Fields example(record, valid); example.Next(1);) {
    for (Fields entries(example.bytes(), valid); entries.Next(1);) {
      std::string_view key;
      std::string_view feature;
      for (Fields entry(entries.bytes(), valid); entry.Next();) {
        if (entry.Is(1, kDelimited)) key = entry.bytes();
        if (entry.Is(2, kDelimited)) feature = entry.bytes();
      }
      visit(key, feature);
    }
  }
}

template <Element T, typename List>
Status Assign(const Tensor& tensor, List& list) {
  if (IsComplex(tensor.dtype())) return InvalidArgument("a tf.Example cannot hold complex numbers");
  RUNNEL_ASSIGN_OR_RETURN(const Tensor converted,
                          tensor.dtype() == kDTypeOf<T> ? tensor : tensor.ConvertTo(kDTypeOf<T>));
  const std::span<const T> values = *converted.values<T>();
  list.mutable_value()->Assign(values.begin(), values.end());
  return OkStatus();
}

}  // namespace

StatusOr<std::vector<ExampleColumn>> ParseExamples(std::span<const std::string> records,
                                                   std::span<const std::string> keys,
                                                   std::span<const DType> dtypes) {
  // A key may be asked for twice, so each column has the place of its key's first use.
  absl::flat_hash_map<std::string_view, size_t> places;
  std::vector<size_t> place_of;
  std::vector<Column> columns;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (dtypes[i] != DType::kFloat && dtypes[i] != DType::kInt64 && dtypes[i] != DType::kString)
      return InvalidArgument("a feature must be float, int64 or string, not ", dtypes[i]);
    place_of.push_back(places.emplace(keys[i], i).first->second);
    columns.emplace_back(dtypes[i]);
  }
  std::vector<std::string_view> features;
  for (size_t row = 0; row < records.size(); ++row) {
    bool valid = true;
    features.assign(keys.size(), {});
    ForEachFeature(records[row], valid, [&](std::string_view key, std::string_view feature) {
      if (const auto found = places.find(key); found != places.end())
        features[found->second] = feature;
    });
    for (size_t i = 0; i < keys.size(); ++i) {
      if (!columns[i].Add(features[place_of[i]], valid)) {
        return InvalidArgument("feature '", keys[i], "' of record ", row, " is not of type ",
                               dtypes[i]);
      }
    }
    if (!valid) return InvalidArgument("record ", row, " is not a serialized tf.Example");
  }
  std::vector<ExampleColumn> parsed;
  for (Column& column : columns) {
    RUNNEL_ASSIGN_OR_RETURN(parsed.emplace_back(), column.Finish());
  }
  return parsed;
}

StatusOr<std::string> EncodeExample(const std::map<std::string, Tensor>& features) {
  proto::Example example;
  for (const auto& [key, tensor] : features) {
    proto::Example::Entry& entry = *example.mutable_features()->add_feature();
    entry.set_key(key);
    proto::Feature& feature = *entry.mutable_value();
    const Status status = tensor.dtype() == DType::kString
                              ? Assign<std::string>(tensor, *feature.mutable_bytes_list())
                          : IsFloating(tensor.dtype())
                              ? Assign<float>(tensor, *feature.mutable_float_list())
                              : Assign<int64_t>(tensor, *feature.mutable_int64_list());
    RUNNEL_RETURN_IF_ERROR(status.WithContext("feature '" + key + "'"));
  }
  if (example.ByteSizeLong() > INT32_MAX) return ResourceExhausted("a tf.Example may have 2 GiB");
  return example.SerializeAsString();
}

}  // namespace runnel
