// Finds the data of an ONNX file's tensors: in the message, or in other files.

#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "runnel/core/base/mapped_file.h"
#include "runnel/core/io/onnx/stored_tensor.h"

namespace runnel::proto::onnx {
class SparseTensorProto;
class TensorProto;
}  // namespace runnel::proto::onnx

namespace runnel::onnx {

class TensorReader {
 public:
  // The path is empty if the model is not from a file.
  TensorReader(std::string model_path, std::vector<std::string> readable_folders)
      : model_path_(std::move(model_path)), readable_folders_(std::move(readable_folders)) {}

  // Errors name the tensor.
  StatusOr<StoredTensor> Read(const proto::onnx::TensorProto& message);
  StatusOr<StoredTensor> Read(const proto::onnx::SparseTensorProto& message);

  // The real paths of the other files that were read.
  std::vector<std::string> data_files() const;

 private:
  StatusOr<StoredTensor> ReadDense(const proto::onnx::TensorProto& message);
  StatusOr<StoredTensor> ReadSparse(const proto::onnx::SparseTensorProto& message);
  StatusOr<Tensor> ExternalBytes(const proto::onnx::TensorProto& message, int64_t size);
  StatusOr<std::shared_ptr<MappedFile>> OpenExternal(const std::string& location);

  const std::string model_path_;
  const std::vector<std::string> readable_folders_;
  // By their real paths.
  std::map<std::string, std::shared_ptr<MappedFile>> files_;
  // A sparse tensor takes far more memory than it takes of the file.
  int64_t sparse_bytes_left_ = int64_t{1} << 30;
};

}  // namespace runnel::onnx
