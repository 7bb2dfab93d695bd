// Runs and fine-tunes stored models: ONNX files, and TensorFlow's SavedModels and GraphDefs.
//
//   RUNNEL_ASSIGN_OR_RETURN(const auto model, models::Model::Load("resnet.onnx"));
//   RUNNEL_ASSIGN_OR_RETURN(const auto outputs, model.Run({{"images", images}}));
//   const Tensor& logits = outputs.at("logits");

#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "runnel/cc/eager/function.h"
#include "runnel/cc/models/signature.h"
#include "runnel/cc/session/session.h"

namespace runnel {

namespace internal {
struct LoadedModel;
}

// An option that is not for the model's format is an error.
struct LoadOptions {
  // The signatures to load; with none, all. Only their ops need be supported. An ONNX model or a
  // GraphDef has only the default one.
  std::vector<std::string> signatures = {};
  // Which of a SavedModel's graphs to load. With none: its only one, or the one tagged "serve".
  std::vector<std::string> tags = {};
  // Further nodes of TensorFlow's to load, for CallOptions::targets.
  std::vector<std::string> targets = {};

  // These two cut a model at any of its tensors, by name. With none, the inputs and the outputs are
  // its own. Only what lies between them need be supported, and in a SavedModel what comes before.
  // There a Keras layer's name stands for its result, and one signature is loaded.
  std::vector<std::string> inputs = {};
  std::vector<std::string> outputs = {};
  // The weights of an ONNX model that become variables. A pattern, such as "layer4.*", matches a
  // weight's name or that of a node which reads it. One that begins with "!" takes some out again.
  // Scalars, and statistics such as a batch norm's mean, are chosen only by their exact names.
  std::vector<std::string> trainable = {};

  // The model's own folder is added to the readable ones.
  SessionOptions session = {};
};

struct CallOptions {
  std::string signature = kDefaultSignature;
  // With none, all of the signature's.
  std::vector<std::string> outputs = {};
  // Nodes to run as well, by name.
  std::vector<std::string> targets = {};
  // As in RunRequest.
  Duration timeout = kForever;
  std::stop_token cancellation = {};
  std::vector<StepProfile>* profile = nullptr;
};

// Many programs have a Model of their own, and `using namespace runnel`.
namespace models {

// Copies refer to the same model and variables. Thread-safe.
class Model {
 public:
  // Reads a file or a SavedModel's folder, restores the variables and fills the tables. If Runnel
  // lacks any op that is needed, the error is UNIMPLEMENTED and lists them all. If a variable that
  // a SavedModel's signature reads is left without a value, the error names it.
  static StatusOr<Model> Load(const std::string& path, const LoadOptions& options = {});

  Model(const Model&) = default;
  Model& operator=(const Model&) = default;

  // Calls a signature. A wrong name is answered with the right ones.
  StatusOr<std::map<std::string, Tensor>> Run(const std::map<std::string, Literal>& inputs,
                                              const CallOptions& options = {}) const;

  // Each value tells its dtype and its shape, and can be fed or fetched in session().
  const std::map<std::string, Signature>& signatures() const;
  const Session& session() const;

  // A signature as a Function, to use inside a larger model, to differentiate and to export. Its
  // inputs and results are in the order of their keys, and it shares this model's variables.
  StatusOr<Function> function(const std::string& signature = kDefaultSignature) const;
  // Those that the signatures use, as eager variables. Run sees what is written to them.
  const std::vector<Variable>& variables() const;

 private:
  explicit Model(std::shared_ptr<const internal::LoadedModel> model) : model_(std::move(model)) {}

  std::shared_ptr<const internal::LoadedModel> model_;
};

}  // namespace models

using SavedModel = models::Model;

// The names in it are those that LoadOptions take.
struct OnnxNodeInfo {
  // As in "Gemm" and "com.microsoft.Gelu".
  std::string op;
  std::string name;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

// The nodes that the outputs of an ONNX file need, each after those that it reads, to find where to
// cut it. Their ops need not be supported.
StatusOr<std::vector<OnnxNodeInfo>> ListOnnxNodes(const std::string& path);

}  // namespace runnel
