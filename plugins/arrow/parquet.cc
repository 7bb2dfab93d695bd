#include <arrow/array.h>
#include <arrow/chunked_array.h>
#include <arrow/compute/cast.h>
#include <arrow/io/file.h>
#include <arrow/type_traits.h>
#include <parquet/arrow/reader.h>

#include <cmath>

#include "runnel/plugins/arrow/formats.h"

namespace runnel::arrow_plugin {
namespace {

arrow::Result<std::unique_ptr<parquet::arrow::FileReader>> Open(const std::string& path) {
  ARROW_ASSIGN_OR_RAISE(auto file, arrow::io::ReadableFile::Open(path));
  return parquet::arrow::OpenFile(file, arrow::system_memory_pool());
}

arrow::Status List(const std::string& path, std::vector<ParquetColumn>& columns) {
  ARROW_ASSIGN_OR_RAISE(const auto reader, Open(path));
  std::shared_ptr<arrow::Schema> schema;
  ARROW_RETURN_NOT_OK(reader->GetSchema(&schema));
  for (const auto& field : schema->fields()) {
    const arrow::Type::type type = field->type()->id();
    columns.push_back({field->name(), arrow::is_numeric(type) || arrow::is_decimal(type) ||
                                          type == arrow::Type::NA});
  }
  return arrow::Status::OK();
}

arrow::Status Deliver(const arrow::Array& values, const ParquetReceiver& receiver) {
  ARROW_RETURN_NOT_OK(values.ValidateFull());
  ARROW_ASSIGN_OR_RAISE(
      const auto cast,
      arrow::compute::Cast(values, receiver.numbers ? arrow::float64() : arrow::utf8(),
                           arrow::compute::CastOptions::Unsafe()));
  std::vector<double> numbers;
  std::vector<std::string_view> texts;
  for (int64_t i = 0; i < cast->length(); ++i) {
    if (receiver.numbers) {
      numbers.push_back(cast->IsNull(i) ? NAN
                                        : static_cast<const arrow::DoubleArray&>(*cast).Value(i));
    } else {
      texts.push_back(cast->IsNull(i) ? ""
                                      : static_cast<const arrow::StringArray&>(*cast).GetView(i));
    }
  }
  receiver.numbers ? receiver.numbers(numbers) : receiver.texts(texts);
  return arrow::Status::OK();
}

arrow::Status ReadColumn(parquet::arrow::FileReader& reader, int index,
                         const ParquetReceiver& receiver) {
  constexpr int64_t kBatchRows = 1 << 16;
  std::unique_ptr<parquet::arrow::ColumnReader> column;
  ARROW_RETURN_NOT_OK(reader.GetColumn(index, &column));
  while (true) {
    std::shared_ptr<arrow::ChunkedArray> batch;
    ARROW_RETURN_NOT_OK(column->NextBatch(kBatchRows, &batch));
    if (batch == nullptr || batch->length() == 0) return arrow::Status::OK();
    for (const auto& chunk : batch->chunks()) ARROW_RETURN_NOT_OK(Deliver(*chunk, receiver));
  }
}

arrow::Status Read(const std::string& path, std::span<const ParquetReceiver> receivers) {
  ARROW_ASSIGN_OR_RAISE(const auto reader, Open(path));
  std::shared_ptr<arrow::Schema> schema;
  ARROW_RETURN_NOT_OK(reader->GetSchema(&schema));
  for (int i = 0; i < std::min<int64_t>(std::ssize(receivers), schema->num_fields()); ++i) {
    if (!receivers[i].numbers && !receivers[i].texts) continue;
    const arrow::Status status = ReadColumn(*reader, i, receivers[i]);
    if (!status.ok())
      return status.WithMessage("column '", schema->field(i)->name(), "': ", status.message());
  }
  return arrow::Status::OK();
}

}  // namespace

std::string ListParquet(const std::string& path, std::vector<ParquetColumn>& columns) {
  return List(path, columns).message();
}

std::string ReadParquet(const std::string& path, std::span<const ParquetReceiver> receivers) {
  return Read(path, receivers).message();
}

}  // namespace runnel::arrow_plugin
