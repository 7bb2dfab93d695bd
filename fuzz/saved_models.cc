// A saved_model.pb is loaded beside the other files of the model that the second part names, and
// each signature is called on zeros.

#include <algorithm>
#include <filesystem>

#include "runnel/core/proto/saved_model.pb.h"
#include "runnel/fuzz/target.h"
#include "runnel/runnel.h"
#include "runnel/testing/files.h"

namespace runnel::fuzz {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 6> kModels = {
    "cc/models/testdata/boosted_trees/model", "cc/models/testdata/keras_export",
    "cc/models/testdata/layer_in_module",     "cc/models/testdata/legacy",
    "cc/models/testdata/vocabulary",          "compatibility/release_1/saved_model"};

// Without the fields that Runnel does not read, there is less to change in vain.
std::vector<std::string> Seeds() {
  std::vector<std::string> seeds;
  for (const std::string_view model : kModels) {
    proto::SavedModel message;
    if (!message.ParseFromString(test::ReadBytes(fs::path(model) / "saved_model.pb")))
      throw std::runtime_error(std::string(model) + " is corrupt");
    message.DiscardUnknownFields();
    seeds.push_back(message.SerializeAsString().append(kSeparator).append(model));
  }
  return seeds;
}

bool Call(const SavedModel& model, const std::string& key, const Signature& signature) {
  std::map<std::string, Literal> inputs;
  for (const auto& [name, input] : signature.inputs) {
    const Shape shape = input.shape();
    std::vector<int64_t> dims(std::max(shape.rank(), 0));
    for (int axis = 0; axis < shape.rank(); ++axis)
      dims[axis] = std::clamp<int64_t>(shape.dim(axis), 1, 32);
    const StatusOr<Tensor> zeros = Tensor::Zeros(input.dtype(), Shape(dims));
    if (zeros.ok()) inputs.emplace(name, *zeros);
  }
  return model.Run(inputs, {.signature = key, .timeout = Duration::Seconds(1)}).ok();
}

bool Run(std::string_view input) {
  IgnoreChecksums(false);
  const auto [message, original] = PartsOf(input);
  if (std::ranges::find(kModels, original) == kModels.end()) return false;
  const std::string folder = ScratchPath(original);
  if (!fs::exists(folder)) fs::copy(original, folder, fs::copy_options::recursive);
  fs::remove(folder + "/saved_model.pb");
  ScratchFile(original + "/saved_model.pb", message);

  const StatusOr<SavedModel> model = SavedModel::Load(folder, {.session = {.threads = 1}});
  if (!model.ok()) return false;
  bool has_run = false;
  for (const auto& [key, signature] : model->signatures()) has_run |= Call(*model, key, signature);
  return has_run;
}

}  // namespace

Target SavedModels() {
  return {"saved_models", Run, Seeds, &proto::SavedModel::default_instance()};
}

}  // namespace runnel::fuzz
