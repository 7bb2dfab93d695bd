#include "runnel/testing/onnx_round_trips.h"

#include <cstdlib>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/io/npy/npy.h"
#include "runnel/testing/files.h"

namespace runnel::test {
namespace {

void Store(const std::string& folder, const NamedTensors& tensors) {
  EXPECT_OK(CreateFolder(folder));
  for (const auto& [name, tensor] : tensors)
    EXPECT_OK(WriteNpy(JoinPath(folder, name + ".npy"), tensor));
}

}  // namespace

std::string ExportPath(const std::string& label) {
  const char* const kept = std::getenv("EXPORT_FOLDER");
  if (kept == nullptr) return NewFolder() + "/model.onnx";
  const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
  const std::string folder = absl::StrCat(kept, "/", test.name(), "/", label);
  EXPECT_OK(CreateFolder(folder));
  return JoinPath(folder, "model.onnx");
}

testing::AssertionResult Answers(const std::string& path, const NamedTensors& inputs,
                                 const NamedTensors& expected) {
  if (std::getenv("EXPORT_FOLDER") != nullptr) {
    Store(FolderOf(path) + "/inputs", inputs);
    Store(FolderOf(path) + "/expected", expected);
  }
  const StatusOr<models::Model> model = models::Model::Load(path);
  if (!model.ok()) return IsOk(model.status());
  const StatusOr<NamedTensors> outputs = model->Run({inputs.begin(), inputs.end()});
  if (!outputs.ok()) return IsOk(outputs.status());
  for (const auto& [name, tensor] : expected) {
    if (!outputs->contains(name)) return testing::AssertionFailure() << "no output " << name;
    if (testing::AssertionResult same = Holds(outputs->at(name), tensor, 1e-4); !same)
      return same << " in the output " << name;
  }
  return testing::AssertionSuccess();
}

}  // namespace runnel::test
