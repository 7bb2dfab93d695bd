// Reads, parses and batches TFRecords, for peers/input_pipeline.py to time beside tf.data.
//
//   input write FILE RECORDS FLOATS [gzip]
//   input read FILE FLOATS THREADS

#include <chrono>
#include <cstdio>
#include <string>
#include <vector>

#include "runnel/runnel.h"

namespace {

namespace data = runnel::data;
using runnel::DType;
using runnel::Status;

constexpr int64_t kBatchSize = 256;

Status Write(const std::string& path, int64_t records, int64_t floats, bool gzip) {
  RUNNEL_ASSIGN_OR_RETURN(data::TfRecordWriter writer,
                          data::TfRecordWriter::Create(path, {.gzip = gzip}));
  std::vector<float> x(floats);
  for (int64_t i = 0; i < records; ++i) {
    for (int64_t j = 0; j < floats; ++j) x[j] = static_cast<float>((i + j) % 97);
    RUNNEL_RETURN_IF_ERROR(
        writer.WriteExample({{"x", x}, {"label", i % 10}, {"name", "row " + std::to_string(i)}}));
  }
  return writer.Close();
}

Status Read(const std::string& path, int64_t floats, int threads) {
  const auto start = std::chrono::steady_clock::now();
  const data::Dataset records = data::FromTfRecords({path}).Batch(kBatchSize);
  // With two threads, one reads and the other parses.
  const data::Dataset batches =
      (threads > 1 ? records.Prefetch(4) : records)
          .ParseExamples(
              {{"x", DType::kFloat, {floats}}, {"label", DType::kInt64}, {"name", DType::kString}});
  double checksum = 0;
  RUNNEL_RETURN_IF_ERROR(batches.ForEach([&](const data::Item& batch) {
    checksum += batch[0].values<float>()->back() +
                static_cast<double>(batch[1].values<int64_t>()->back()) +
                static_cast<double>(batch[2].values<std::string>()->back().size());
    return runnel::OkStatus();
  }));
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  std::printf("{\"seconds\": %f, \"checksum\": %.0f}\n", time.count(), checksum);
  return runnel::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> args(argv + 1, argv + argc);
  Status status(runnel::StatusCode::kInvalidArgument,
                "usage: input write FILE RECORDS FLOATS [gzip], or input read FILE FLOATS THREADS");
  if (args.size() >= 4 && args[0] == "write")
    status = Write(args[1], std::stol(args[2]), std::stol(args[3]), args.size() > 4);
  if (args.size() == 4 && args[0] == "read")
    status = Read(args[1], std::stol(args[2]), std::stoi(args[3]));
  if (!status.ok()) std::fprintf(stderr, "error: %s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
