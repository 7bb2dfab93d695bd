#include "runnel/core/io/idx/idx.h"

#include <algorithm>
#include <map>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/io/file_formats.h"

namespace runnel {

StatusOr<IdxReader> IdxReader::Open(const std::string& path) {
  RUNNEL_ASSIGN_OR_RETURN(InputFile file, InputFile::Open(path));
  IdxReader reader(std::move(file));
  RUNNEL_RETURN_IF_ERROR(reader.ReadHeader());
  return reader;
}

Status IdxReader::ReadHeader() {
  const std::map<char, DType> types = {{0x08, DType::kUInt8}, {0x09, DType::kInt8},
                                       {0x0B, DType::kInt16}, {0x0C, DType::kInt32},
                                       {0x0D, DType::kFloat}, {0x0E, DType::kDouble}};
  RUNNEL_ASSIGN_OR_RETURN(std::string_view bytes, file_.Peek(4));
  if (bytes.size() < 4 || bytes[0] != 0 || bytes[1] != 0 || !types.contains(bytes[2]) ||
      bytes[3] == 0) {
    return file_.NameFormat(DataLoss(file_.path(), " is not an IDX file"), kIdxFormat);
  }
  dtype_ = types.at(bytes[2]);
  const int64_t header_bytes = 4 + 4 * int64_t{static_cast<uint8_t>(bytes[3])};
  RUNNEL_ASSIGN_OR_RETURN(bytes, file_.Peek(header_bytes));
  if (std::ssize(bytes) < header_bytes) return DataLoss(file_.path(), " ends within its header");
  for (int64_t at = 4; at < header_bytes; at += 4) {
    int64_t size = 0;
    for (const char byte : bytes.substr(at, 4)) size = size << 8 | static_cast<uint8_t>(byte);
    shape_.Append(size);
  }
  if (!ValidateShape(shape_).ok())
    return DataLoss(file_.path(), " has the shape ", shape_, ", which is past the limit");
  file_.Consume(header_bytes);
  return OkStatus();
}

StatusOr<Tensor> IdxReader::ReadRows(int64_t count) {
  const Shape shape = WithDim(shape_, 0, count);
  const int64_t word = SizeOf(dtype_);
  const int64_t size = shape.num_elements() * word;
  rows_read_ += count;
  const bool is_last = rows_read_ == shape_.dim(0);
  // Asking for one byte more reaches the end, where gzip's checksum is.
  RUNNEL_ASSIGN_OR_RETURN(const std::string_view bytes, file_.Peek(size + (is_last ? 1 : 0)));
  if (std::ssize(bytes) < size || (is_last && std::ssize(bytes) > size)) {
    return DataLoss(file_.path(), " holds ", std::ssize(bytes) < size ? "less" : "more",
                    " than the shape ", shape_, " in its header");
  }
  RUNNEL_ASSIGN_OR_RETURN(Tensor rows, AllocateTensor(dtype_, shape));
  char* const to = static_cast<char*>(MutableData(rows));
  bytes.copy(to, size);
  for (int64_t at = 0; word > 1 && at < size; at += word) std::reverse(to + at, to + at + word);
  file_.Consume(size);
  return rows;
}

}  // namespace runnel
