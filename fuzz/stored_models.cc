// The first part is a checkpoint's index, with the second as its data. It is also a folder's state
// file, a model of trees of Runnel's, XGBoost's or LightGBM's, and an ensemble of TensorFlow's.

#include <algorithm>
#include <cmath>

#include "runnel/compatibility/samples.h"
#include "runnel/core/io/checkpoint/checkpoint_state.h"
#include "runnel/core/io/checkpoint/table.h"
#include "runnel/core/io/checkpoint/tensor_bundle.h"
#include "runnel/core/io/tfrecord/records.h"
#include "runnel/core/io/tree_ensemble/tree_ensemble.h"
#include "runnel/fuzz/target.h"
#include "runnel/testing/files.h"

namespace runnel::fuzz {
namespace {

constexpr const char* kShard = ".data-00000-of-00001";

std::string Both(const std::string& prefix) {
  return test::ReadBytes(prefix + ".index")
      .append(kSeparator)
      .append(test::ReadBytes(prefix + kShard));
}

std::vector<std::string> Seeds() {
  IgnoreChecksums(false);
  const std::string release = "compatibility/release_1/";
  std::vector<std::string> seeds = {test::ReadBytes(release + "checkpoint/checkpoint")};
  seeds.emplace_back(RecordReader::Open(release + "trees/trees.runnel")->Next()->value_or(""));
  const trees::BoostedTreesRegressor regressor({.label = "y", .rounds = 1, .depth = 2});
  if (regressor.Train(compatibility::Sales())->Save(ScratchPath("sales")).ok())
    seeds.emplace_back(RecordReader::Open(ScratchPath("sales/trees.runnel"))->Next()->value_or(""));
  for (const char* const name :
       {"xgboost_dart.json", "xgboost_codes.ubj", "lightgbm_pandas.txt", "lightgbm_zeros.txt"})
    seeds.push_back(test::ReadBytes(std::string("trees/import/testdata/") + name));
  const EnsembleNode split = {.kind = EnsembleNode::kBucketized, .left = 1, .right = 2};
  seeds.push_back(*SerializeEnsemble({{{.nodes = {split, {.value = {1}}, {.value = {2}}}}}}));

  // This one has slices.
  const Table tensorflows =
      *DecodeTable(test::ReadBytes("core/io/checkpoint/testdata/tensorflow.index"));
  IgnoreChecksums(true);
  seeds.push_back(
      EncodeTable(tensorflows)
          .append(kSeparator)
          .append(test::ReadBytes(std::string("core/io/checkpoint/testdata/tensorflow") + kShard)));
  const NamedTensors tensors = {{"flags", *Tensor::FromValues<bool>({2}, {true, false})},
                                {"numbers", compatibility::Batch()},
                                {"words", *Tensor::FromValues<std::string>({2}, {"a", "few"})}};
  if (WriteBundle(ScratchPath("seed"), tensors).ok()) seeds.push_back(Both(ScratchPath("seed")));
  return seeds;
}

bool ReadCheckpoint(const std::string& index, const std::string& data) {
  ScratchFile("bundle.index", index);
  ScratchFile(std::string("bundle") + kShard, data);
  const StatusOr<BundleReader> reader = BundleReader::Open(ScratchPath("bundle"));
  if (!reader.ok()) return false;
  for (const auto& [name, entry] : reader->entries()) reader->Read(name).status().IgnoreError();
  return true;
}

// Enough of them for the vector loops.
trees::Table RowsFor(const trees::TreeModel& model) {
  trees::Table table;
  for (const trees::Feature& feature : model.features()) {
    trees::Column& column = table.columns.emplace_back(trees::Column{
        feature.name, std::vector<float>(17, NAN), feature.is_categorical, feature.categories});
    const size_t count = feature.is_categorical ? feature.categories.size() : 16;
    for (size_t row = 0; row < std::min<size_t>(count, 16); ++row)
      column.values[row] = static_cast<float>(row);
  }
  return table;
}

bool UseTrees(const std::string& path) {
  const auto model = trees::TreeModel::Load(path);
  if (!model.ok()) return false;
  std::vector<float> logits(model->logits());
  for (const float value : {NAN, 2.0F})
    model->PredictRow(std::vector(model->features().size(), value), logits).IgnoreError();
  const trees::Table rows = RowsFor(*model);
  return model->Predict(rows, 1).ok() && model->Explain(rows, 1).ok();
}

bool Run(std::string_view input) {
  IgnoreChecksums(true);
  const auto [first, second] = PartsOf(input);
  ScratchFile("state/checkpoint", first);
  bool is_read = ReadCheckpointState(ScratchPath("state")).ok();
  is_read |= ReadCheckpoint(first, second);
  std::string record;
  AppendRecord(record, first);
  is_read |= UseTrees(ScratchFile("trees/trees.runnel", record));
  is_read |= UseTrees(ScratchFile("imported", first));
  is_read |= ParseEnsemble(first).ok();
  return is_read;
}

}  // namespace

Target StoredModels() { return {"stored_models", Run, Seeds}; }

}  // namespace runnel::fuzz
