#include "runnel/testing/op_cases.h"

#include "runnel/core/io/tensor_proto.h"
#include "runnel/testing/files.h"
#include "runnel/tools/oracle/ops/cases.pb.h"

namespace runnel::test {
namespace {

Tensor ParseTensor(const std::string& bytes) {
  if (bytes.empty()) return {};
  proto::TensorProto message;
  if (!message.ParseFromString(bytes)) throw std::runtime_error("a case has a corrupt tensor");
  int64_t spare_bytes = 0;
  return *TensorFromProto(message, spare_bytes);
}

Shape ShapeOf(const oracle::StaticShape& shape) {
  return shape.unknown_rank() ? Shape::UnknownRank()
                              : Shape(std::span(shape.dims().data(), shape.dims_size()));
}

}  // namespace

std::vector<OpCase> ReadOpCases(const std::string& path) {
  oracle::Suite suite;
  if (!suite.ParseFromString(ReadBytes(path))) throw std::runtime_error(path + " is corrupt");
  std::vector<OpCase> cases;
  for (const oracle::Case& stored : suite.cases()) {
    OpCase& each = cases.emplace_back();
    each.name = stored.name();
    each.graph_def = stored.graph_def();
    for (const oracle::Feed& feed : stored.feeds())
      each.feeds.emplace_back(feed.name(), ParseTensor(feed.tensor()));
    for (const oracle::Fetch& fetch : stored.fetches()) {
      each.fetches.push_back({fetch.name(), ParseTensor(fetch.expected()), fetch.rtol(),
                              fetch.atol(), ShapeOf(fetch.static_shape())});
    }
    each.targets.assign(stored.targets().begin(), stored.targets().end());
    each.error_code = stored.error_code();
  }
  return cases;
}

}  // namespace runnel::test
