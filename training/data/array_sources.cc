// The datasets whose items are rows of arrays: tensors, .npy files and IDX files.

#include <absl/strings/str_join.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/io/idx/idx.h"
#include "runnel/core/io/npy/npy.h"
#include "runnel/training/data/sources.h"
#include "runnel/training/data/stage.h"

namespace runnel::data {
namespace {

// The number of rows that they share.
StatusOr<int64_t> CountRows(const std::vector<Shape>& shapes,
                            const std::vector<std::string>& paths) {
  if (shapes.empty()) return InvalidArgument("a dataset needs an array");
  for (const Shape& shape : shapes) {
    if (shape.rank() > 0 && shape.dim(0) == shapes[0].dim(0)) continue;
    return InvalidArgument("the arrays", paths.empty() ? "" : " in ", absl::StrJoin(paths, ", "),
                           " must have the same number of rows, but their shapes are ",
                           absl::StrJoin(shapes, ", "));
  }
  return shapes[0].dim(0);
}

Tensor OnlyRow(const Tensor& rows) {
  return Reshaped(rows, SubShape(rows.shape(), 1, rows.shape().rank()));
}

// An Array has shape() and ReadRows(first, count).
template <typename Array>
class ArrayRows : public internal::Rows {
 public:
  static Dataset Of(std::vector<Array> arrays, const std::vector<std::string>& paths) {
    std::vector<Shape> shapes(arrays.size());
    std::ranges::transform(arrays, shapes.begin(), &Array::shape);
    const StatusOr<int64_t> rows = CountRows(shapes, paths);
    if (!rows.ok()) return Dataset(rows.status());
    return Dataset(internal::StageOfRows(std::make_shared<ArrayRows>(std::move(arrays))));
  }

  explicit ArrayRows(std::vector<Array> arrays) : arrays_(std::move(arrays)) {}

  int64_t size() const override { return arrays_[0].shape().dim(0); }

  Status Read(int64_t row, Item& item) const override {
    item.resize(arrays_.size());
    for (size_t i = 0; i < item.size(); ++i) {
      RUNNEL_ASSIGN_OR_RETURN(const Tensor rows, arrays_[i].ReadRows(row, 1));
      item[i] = OnlyRow(rows);
    }
    return OkStatus();
  }

 private:
  std::vector<Array> arrays_;
};

struct ArrayInMemory {
  const Shape& shape() const { return whole->shape(); }

  StatusOr<Tensor> ReadRows(int64_t first, int64_t count) const {
    char* const data = static_cast<char*>(MutableData(*whole));
    return AdoptTensor(whole->dtype(), WithDim(shape(), 0, count),
                       data + first * (ByteSize(*whole) / shape().dim(0)), whole);
  }

  std::shared_ptr<Tensor> whole;
};

struct IdxFiles {
  std::vector<std::string> paths;
  int64_t rows;
};

class IdxCursor : public internal::Cursor {
 public:
  IdxCursor(const IdxFiles& files, uint64_t /*pass*/) : files_(files), left_(files.rows) {}

  StatusOr<bool> Next(Item& item) override {
    if (left_ == 0) return false;
    --left_;
    item.resize(files_.paths.size());
    for (size_t i = 0; i < item.size(); ++i) {
      if (i == readers_.size()) {
        RUNNEL_ASSIGN_OR_RETURN(IdxReader reader, IdxReader::Open(files_.paths[i]));
        readers_.push_back(std::move(reader));
      }
      RUNNEL_ASSIGN_OR_RETURN(const Tensor rows, readers_[i].ReadRows(1));
      item[i] = OnlyRow(rows);
    }
    return true;
  }

  StatusOr<int64_t> Skip(int64_t count) override {
    return count >= left_ ? std::exchange(left_, 0) : Cursor::Skip(count);
  }

 private:
  const IdxFiles& files_;
  int64_t left_;
  std::vector<IdxReader> readers_;
};

}  // namespace

Dataset FromTensors(const std::vector<Tensor>& arrays) {
  std::vector<ArrayInMemory> kept;
  for (const Tensor& array : arrays) {
    const StatusOr<Tensor> owned = Retain(array);
    if (!owned.ok()) return Dataset(owned.status());
    kept.push_back({std::make_shared<Tensor>(*owned)});
  }
  return ArrayRows<ArrayInMemory>::Of(std::move(kept), {});
}

Dataset FromNpy(const std::vector<std::string>& paths) {
  std::vector<NpyReader> readers;
  for (const std::string& path : paths) {
    const StatusOr<NpyReader> reader = NpyReader::Open(path);
    if (!reader.ok()) return Dataset(reader.status());
    readers.push_back(*reader);
  }
  return ArrayRows<NpyReader>::Of(std::move(readers), paths);
}

Dataset FromIdx(const std::vector<std::string>& paths) {
  std::vector<Shape> shapes;
  for (const std::string& path : paths) {
    const StatusOr<IdxReader> reader = IdxReader::Open(path);
    if (!reader.ok()) return Dataset(reader.status());
    shapes.push_back(reader->shape());
  }
  const StatusOr<int64_t> rows = CountRows(shapes, paths);
  if (!rows.ok()) return Dataset(rows.status());
  return Dataset(internal::StageOf<IdxCursor>(IdxFiles{paths, *rows}));
}

StatusOr<Tensor> ReadIdx(const std::string& path) {
  return CatchExceptions([&]() -> StatusOr<Tensor> {
    RUNNEL_ASSIGN_OR_RETURN(IdxReader reader, IdxReader::Open(path));
    return reader.ReadRows(reader.shape().dim(0));
  });
}

}  // namespace runnel::data
