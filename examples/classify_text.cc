// Trains a bidirectional LSTM on lines that hold a class, from 0, and then a text, until it
// stops getting better at those of a second file. Run again with the same folder, it resumes.

#include <fstream>
#include <iostream>

#include "runnel/runnel.h"

using namespace runnel;  // NOLINT(google-build-using-namespace)

constexpr int64_t kWords = 50000;  // Each word is hashed to an id from 1 to this, since 0 pads.

Status Train(const char* examples, const char* held_out, int classes, const std::string& folder) {
  for (const std::string path : {examples, held_out})
    if (std::ifstream(path).peek() == EOF) return {StatusCode::kNotFound, path + " has no lines"};
  const Scope s = Scope::NewEagerScope();
  const auto parse = [&](const data::Item& line) -> StatusOr<data::Item> {
    const Output lower = ops::StringLower(s, line[0], {.encoding = "utf-8"})[kNewAxis];
    const Output words = ops::StringSplitV2(s, lower, "").values;
    if (words.shape().dim(0) == 0) return Status(StatusCode::kInvalidArgument, "a line is blank");
    const Output ids = ops::StringToHashBucketFast(s, words[Slice{.begin = 1}], kWords) + 1;
    const Output label = ops::StringToNumber(s, words[0], {.out_type = DType::kInt32});
    return s.ok() ? StatusOr<data::Item>({*ids.tensor(), *label.tensor()}) : s.status();
  };
  const nn::Sequential model = {nn::Embedding(s, {.vocabulary = kWords + 1, .units = 32}),
                                nn::Bidirectional<nn::LSTM>(s, {.units = 32}),
                                nn::Dense(s, {.units = classes})};
  const auto logits = [&](const Tensor& x) { return model(s, x, {.mask = s.AsOutput(x) != 0}); };
  training::Adam adam({.learning_rate = 0.003});
  const training::EarlyStopping stopping(s, {.higher_is_better = true, .keep_best = model});
  const nn::RunningScore accuracy(s);
  const Variable epochs(s, "epochs", 0);
  const training::Saver saver(s, {.max_to_keep = 1});
  const StatusOr<std::string> resumed = saver.RestoreLatest(folder);
  if (resumed.ok()) std::cout << "resumed from " << *resumed << '\n';
  if (!resumed.ok() && resumed.status().code() != StatusCode::kNotFound) return resumed.status();

  for (int epoch = *epochs.value().tensor()->scalar<int>() + 1; !stopping.ShouldStop(); ++epoch) {
    const data::Dataset lines = data::FromTextLines({examples}).Shuffle(1000000, epoch);
    RUNNEL_RETURN_IF_ERROR(lines.Map(parse).BucketedBatch(32, epoch).ForEach([&](const auto& b) {
      const GradientTape tape(s);
      return adam.Minimize(s, nn::SparseCrossEntropy(s, logits(b[0]), b[1])).status();
    }));
    const data::Dataset checks = data::FromTextLines({held_out}).Map(parse).PaddedBatch(64);
    accuracy.Reset(s);
    RUNNEL_RETURN_IF_ERROR(checks.ForEach([&](const data::Item& b) {
      return accuracy.Add(s, nn::Accuracy(s, logits(b[0]), b[1])).status();
    }));
    RUNNEL_RETURN_IF_ERROR(stopping.Update(accuracy.Mean(s)));
    epochs.Assign(s, epoch);
    RUNNEL_RETURN_IF_ERROR(saver.Save(folder + "/model", epoch).status());
    std::cerr << "epoch " << epoch << ": " << *accuracy.Mean(s).tensor()->scalar<float>() << '\n';
  }
  std::cout << "best validation accuracy: " << stopping.best() << '\n';
  return s.status();
}

int main(int argc, char** argv) {
  const int classes = argc == 5 ? static_cast<int>(std::strtol(argv[3], nullptr, 10)) : 0;
  if (classes < 2) {
    std::cerr << "usage: classify_text TRAINING VALIDATION CLASSES FOLDER\n";
    return 2;
  }
  const Status status = Train(argv[1], argv[2], classes, argv[4]);
  if (!status.ok()) std::cerr << "error: " << status << '\n';
  return status.ok() ? 0 : 1;
}
