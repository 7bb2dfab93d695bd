#include "runnel/core/io/checkpoint/tensor_bundle.h"

#include "runnel/core/io/checkpoint/table.h"
#include "runnel/core/proto/tensor_bundle.pb.h"
#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

using test::Holds;
using test::TensorOf;

constexpr const char* kTensorFlows = "core/io/checkpoint/testdata/tensorflow";
constexpr const char* kData = ".data-00000-of-00001";

// What tools/oracle/write_checkpoint.py saved.
NamedTensors Sample() {
  return {{"dense/bias", TensorOf({0.5, -1.5}, DType::kDouble)},
          {"dense/kernel", TensorOf({{0, 1, 2}, {3, 4, 5}}, DType::kFloat)},
          {"empty", *Tensor::Zeros(DType::kInt32, {0, 4})},
          {"flags", TensorOf({true, false, true})},
          {"global_step", TensorOf(int64_t{1} << 40)},
          {"words", TensorOf({"", "runnel", std::string(300, 'x')})}};
}

Status ReadAll(const std::string& prefix, const NamedTensors& expected) {
  RUNNEL_ASSIGN_OR_RETURN(const BundleReader reader, BundleReader::Open(prefix));
  EXPECT_EQ(reader.entries().size(), expected.size());
  for (const auto& [name, value] : expected) {
    RUNNEL_ASSIGN_OR_RETURN(const Tensor read, reader.Read(name));
    EXPECT_TRUE(Holds(read, value)) << name;
  }
  return OkStatus();
}

std::string WrittenSample() {
  const std::string prefix = test::NewFolder() + "/model";
  EXPECT_OK(WriteBundle(prefix, Sample()));
  return prefix;
}

TEST(TensorBundle, ReadsTensorFlows) { EXPECT_OK(ReadAll(kTensorFlows, Sample())); }

TEST(TensorBundle, WritesWhatTensorFlowWrites) {
  const std::string ours = WrittenSample();
  const std::string theirs = kTensorFlows;
  EXPECT_EQ(test::ReadBytes(ours + kData), test::ReadBytes(theirs + kData));
  EXPECT_EQ(*DecodeTable(test::ReadBytes(ours + ".index")),
            *DecodeTable(test::ReadBytes(theirs + ".index")));
}

TEST(TensorBundle, EveryTruncationIsDataLoss) {
  const std::string prefix = WrittenSample();
  for (const std::string& path : {prefix + ".index", prefix + kData}) {
    const std::string whole = test::ReadBytes(path);
    for (size_t size = 0; size < whole.size(); ++size) {
      test::WriteBytes(path, whole.substr(0, size));
      EXPECT_ERROR(kDataLoss, path, ReadAll(prefix, Sample())) << size;
    }
    test::WriteBytes(path, whole);
  }
}

// Only the footer's padding has no checksum, and ReadAll checks the values when it succeeds.
TEST(TensorBundle, NoFlippedBitGivesAWrongValue) {
  const std::string prefix = WrittenSample();
  for (const std::string& path : {prefix + ".index", prefix + kData}) {
    const std::string whole = test::ReadBytes(path);
    for (size_t i = 0; i < whole.size(); ++i) {
      std::string damaged = whole;
      damaged[i] = static_cast<char>(damaged[i] ^ (1 << i % 8));
      test::WriteBytes(path, damaged);
      const Status status = ReadAll(prefix, Sample());
      const bool in_footer = path.ends_with(".index") && i + 48 >= whole.size();
      if (!status.ok() || !in_footer) {
        EXPECT_ERROR(kDataLoss, path, status) << i;
      }
    }
    test::WriteBytes(path, whole);
  }
}

TEST(TensorBundle, RefusesAnInconsistentIndexBeforeAllocating) {
  const auto read_with = [](void (*change)(proto::BundleEntryProto&)) {
    const std::string prefix = WrittenSample();
    Table table = *DecodeTable(test::ReadBytes(prefix + ".index"));
    proto::BundleEntryProto entry;
    EXPECT_TRUE(entry.ParseFromString(table["dense/bias"]));
    change(entry);
    table["dense/bias"] = entry.SerializeAsString();
    test::WriteBytes(prefix + ".index", EncodeTable(table));
    return ReadAll(prefix, Sample());
  };
  EXPECT_ERROR(kDataLoss, "cannot hold double[2]",
               read_with([](proto::BundleEntryProto& e) { e.set_size(8); }));
  EXPECT_ERROR(kDataLoss, "truncated", read_with([](proto::BundleEntryProto& e) {
                 e.mutable_shape()->mutable_dim(0)->set_size(int64_t{1} << 40);
                 e.set_size(int64_t{8} << 40);
               }));
  EXPECT_ERROR(kDataLoss, "truncated",
               read_with([](proto::BundleEntryProto& e) { e.set_offset(INT64_MAX); }));
  EXPECT_ERROR(kDataLoss, "shape is invalid", read_with([](proto::BundleEntryProto& e) {
                 e.mutable_shape()->add_dim()->set_size(-1);
               }));
  EXPECT_ERROR(kDataLoss, "place",
               read_with([](proto::BundleEntryProto& e) { e.set_shard_id(1); }));
  EXPECT_ERROR(kUnimplemented, "dtype",
               read_with([](proto::BundleEntryProto& e) { e.set_dtype(20); }));
  EXPECT_ERROR(kDataLoss, "slice", read_with([](proto::BundleEntryProto& e) { e.add_slices(); }));
}

TEST(Table, RoundTripsAcrossBlocks) {
  Table table;
  for (int i = 0; i < 20000; ++i) table["layer" + std::to_string(i)] = std::string(i % 70, 'v');
  EXPECT_EQ(*DecodeTable(EncodeTable(table)), table);
  EXPECT_EQ(*DecodeTable(EncodeTable({})), Table());
}

}  // namespace
}  // namespace runnel
