#include <arrow/array.h>
#include <arrow/chunked_array.h>
#include <arrow/compute/cast.h>
#include <arrow/io/file.h>
#include <arrow/type_traits.h>
#include <parquet/arrow/reader.h>

#include <algorithm>
#include <cmath>

#include "runnel/adapters/arrow/formats.h"

namespace runnel::arrow_plugin {
namespace {

arrow::Result<std::unique_ptr<parquet::arrow::FileReader>> Open(const std::string& path) {
  ARROW_ASSIGN_OR_RAISE(auto file, arrow::io::ReadableFile::Open(path));
  return parquet::arrow::OpenFile(file, arrow::system_memory_pool());
}

ParquetColumn::Type TypeOf(arrow::Type::type type) {
  if (type == arrow::Type::FLOAT) return ParquetColumn::kFloats;
  if (arrow::is_numeric(type) || arrow::is_decimal(type) || type == arrow::Type::NA)
    return ParquetColumn::kNumbers;
  if (arrow::is_date(type) || type == arrow::Type::TIMESTAMP) return ParquetColumn::kDates;
  return arrow::is_time(type) || type == arrow::Type::DURATION ? ParquetColumn::kTimes
                                                               : ParquetColumn::kOther;
}

// How many of what a date, a time or a duration counts make a day or a second. 0 for other types.
double TicksOf(const arrow::DataType& type) {
  constexpr double kSecondsPerDay = 86'400;
  const auto per_second = [](arrow::TimeUnit::type unit) {
    return std::pow(1000.0, static_cast<int>(unit));
  };
  switch (type.id()) {
    case arrow::Type::DATE32:
      return 1;
    case arrow::Type::DATE64:
      return kSecondsPerDay * 1000;
    case arrow::Type::TIMESTAMP:
      return kSecondsPerDay * per_second(static_cast<const arrow::TimestampType&>(type).unit());
    case arrow::Type::TIME32:
    case arrow::Type::TIME64:
      return per_second(static_cast<const arrow::TimeType&>(type).unit());
    case arrow::Type::DURATION:
      return per_second(static_cast<const arrow::DurationType&>(type).unit());
    default:
      return 0;
  }
}

arrow::Status List(const std::string& path, std::vector<ParquetColumn>& columns) {
  ARROW_ASSIGN_OR_RAISE(const auto reader, Open(path));
  std::shared_ptr<arrow::Schema> schema;
  ARROW_RETURN_NOT_OK(reader->GetSchema(&schema));
  for (const auto& field : schema->fields())
    columns.push_back({field->name(), TypeOf(field->type()->id())});
  return arrow::Status::OK();
}

arrow::Status Deliver(const arrow::Array& values, const ParquetReceiver& receiver) {
  ARROW_RETURN_NOT_OK(values.ValidateFull());
  const double ticks = receiver.numbers ? TicksOf(*values.type()) : 0;
  std::shared_ptr<arrow::Array> counts;
  if (ticks > 0) {
    ARROW_ASSIGN_OR_RAISE(
        counts, values.View(values.type()->bit_width() == 32 ? arrow::int32() : arrow::int64()));
  }
  ARROW_ASSIGN_OR_RAISE(const auto cast,
                        arrow::compute::Cast(ticks > 0 ? *counts : values,
                                             receiver.numbers ? arrow::float64() : arrow::utf8(),
                                             arrow::compute::CastOptions::Unsafe()));
  std::vector<double> numbers;
  std::vector<std::string_view> texts;
  for (int64_t i = 0; i < cast->length(); ++i) {
    if (receiver.numbers) {
      numbers.push_back(cast->IsNull(i) ? NAN
                                        : static_cast<const arrow::DoubleArray&>(*cast).Value(i) /
                                              std::max(ticks, 1.0));
    } else {
      texts.push_back(cast->IsNull(i) ? ""
                                      : static_cast<const arrow::StringArray&>(*cast).GetView(i));
    }
  }
  if (receiver.numbers) {
    receiver.numbers(numbers);
  } else {
    receiver.texts(texts);
  }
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
