// The input is a .npy, an IDX, a TFRecord and an event file, an event, and a tf.Example.

#include "runnel/core/io/events/event_reader.h"
#include "runnel/core/io/events/event_writer.h"
#include "runnel/core/io/idx/idx.h"
#include "runnel/core/io/npy/npy.h"
#include "runnel/core/io/tfrecord/example.h"
#include "runnel/core/io/tfrecord/records.h"
#include "runnel/fuzz/target.h"
#include "runnel/testing/files.h"

namespace runnel::fuzz {
namespace {

std::vector<std::string> Seeds() {
  IgnoreChecksums(true);
  const Tensor numbers = *Tensor::FromValues<float>({3}, {1, 2, 3});
  const Tensor words = *Tensor::FromValues<std::string>({2}, {"a", "few"});
  std::vector<std::string> seeds = {
      std::string("\0\0\x08\x02\0\0\0\2\0\0\0\3abcdef", 18),
      *EncodeExample({{"f", numbers}, {"i", Tensor::Scalar<int64_t>(300)}, {"s", words}})};
  for (const std::string& name : test::FilesIn("core/io/npy/testdata"))
    seeds.push_back(test::ReadBytes("core/io/npy/testdata/" + name));

  const auto writer = EventWriter::Create(ScratchPath("events"), 1);
  if ((*writer)->Scalar("loss", 1, 2).ok() && (*writer)->Histogram("w", numbers, 2).ok() &&
      (*writer)->Text("note", words, 3).ok()) {
    const std::string path = EventFilesIn(ScratchPath("events"))->back();
    seeds.push_back(test::ReadBytes(path));
    RecordReader reader = *RecordReader::Open(path);
    while (const std::optional<std::string_view> event = *reader.Next()) seeds.emplace_back(*event);
  }
  return seeds;
}

template <typename Reader>
bool ReadsRows(const std::string& path, auto read) {
  StatusOr<Reader> reader = Reader::Open(path);
  return reader.ok() && reader->shape().rank() > 0 && read(*reader, reader->shape().dim(0)).ok();
}

bool Run(std::string_view input) {
  IgnoreChecksums(true);
  const std::string path = ScratchFile("data", input);
  bool is_read = ReadNpy(path).ok();
  is_read |= ReadsRows<NpyReader>(
      path, [](auto& npy, int64_t rows) { return npy.ReadRows(rows / 2, rows / 2); });
  is_read |= ReadsRows<IdxReader>(path, [](auto& idx, int64_t rows) { return idx.ReadRows(rows); });

  std::string record;
  AppendRecord(record, input);
  is_read |= ReadEvents({path}).ok();
  is_read |= ReadEvents({ScratchFile("event", record)}).ok();

  const std::vector<std::string> keys = {"f", "i", "s"};
  constexpr std::array kTypes = {DType::kFloat, DType::kInt64, DType::kString};
  is_read |= ParseExamples(std::vector(2, std::string(input)), keys, kTypes).ok();
  return is_read;
}

}  // namespace

Target Data() { return {"data", Run, Seeds}; }

}  // namespace runnel::fuzz
