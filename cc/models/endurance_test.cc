// A model in a program that stays up. ENDURANCE_SECONDS makes the first test last longer.

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <chrono>
#include <fstream>
#include <thread>

#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool kHasOwnAllocator = true;
#else
constexpr bool kHasOwnAllocator = false;
#endif

constexpr int64_t kMegabyte = 1 << 20;

// 0 under a sanitizer, which then looks for leaks itself.
int64_t HeapBytes() {
  if (kHasOwnAllocator) return 0;
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<int64_t>(heap.uordblks + heap.hblkhd);
}

// It has fused steps, one on oneDNN, and one whose shape depends on the data.
std::string ExportedModel() {
  const Scope s = Scope::NewRootScope();
  const Output images = ops::Placeholder(s, DType::kFloat, {.shape = {-1, 16, 16, 8}});
  const Variable filter(s, "filter", test::RandomTensor(DType::kFloat, {3, 3, 8, 32}, 1));
  const Output features = nn::Relu(s, ops::Conv2D(s, images, filter, {1, 1, 1, 1}, "SAME"));
  const Output pooled = ops::MaxPool(s, features, {1, 2, 2, 1}, {1, 2, 2, 1}, "VALID");
  const Output logits = nn::Dense(s, {.units = 32})(s, ops::Reshape(s, pooled, {-1, 2048}));
  const Signature signature = {
      .inputs = {{"images", images}},
      .outputs = {{"logits", logits}, {"positive", ops::Where(s, logits > 0)}}};
  std::string folder = test::NewFolder();
  EXPECT_OK(
      ExportSavedModel(test::InitializedSession(s), {{kDefaultSignature, signature}}, folder));
  return folder;
}

Tensor Images(int count) { return test::RandomTensor(DType::kFloat, {count, 16, 16, 8}, count); }

TEST(Endurance, EightThreadsGetTheAnswersOfOneWithFlatMemory) {
  constexpr int kThreads = 8;
  const char* given = std::getenv("ENDURANCE_SECONDS");
  const std::chrono::seconds length(given == nullptr ? 2 : std::stoi(given));
  const SavedModel model = *SavedModel::Load(ExportedModel());
  std::vector<Tensor> batches(kThreads);
  std::vector<std::map<std::string, Tensor>> alone(kThreads);
  for (int i = 0; i < kThreads; ++i) {
    batches[i] = Images(i + 1);
    alone[i] = *model.Run({{"images", batches[i]}});
  }

  const int64_t before = HeapBytes();
  const auto end = std::chrono::steady_clock::now() + length;
  std::atomic<int64_t> calls = 0;
  const auto call = [&] {
    do {
      const int64_t i = calls++ % kThreads;
      const auto outputs = model.Run({{"images", batches[i]}});
      ASSERT_OK(outputs);
      for (const auto& [name, value] : *outputs) ASSERT_TRUE(test::Holds(value, alone[i].at(name)));
    } while (std::chrono::steady_clock::now() < end);
  };
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) thread = std::jthread(call);
  threads.clear();
  const int64_t growth = HeapBytes() - before;
  std::cout << calls << " calls; the heap grew by " << growth << " bytes\n";
  // Each thread may have had an arena of its own.
  EXPECT_LT(growth, kThreads * kMegabyte);
}

TEST(Endurance, AThousandLoadsReturnTheirMemory) {
  const std::string folder = ExportedModel();
  const Tensor images = Images(2);
  const auto load_and_run = [&](int times) {
    for (int i = 0; i < times; ++i) ASSERT_OK(SavedModel::Load(folder)->Run({{"images", images}}));
  };
  load_and_run(20);
  const int64_t before = HeapBytes();
  const size_t open_files = test::FilesIn("/proc/self/fd").size();
  load_and_run(1000);
  std::cout << "the heap grew by " << HeapBytes() - before << " bytes\n";
  EXPECT_LT(HeapBytes() - before, 100'000);
  EXPECT_EQ(test::FilesIn("/proc/self/fd").size(), open_files);
}

TEST(Endurance, MemoryThatRunsOutIsAnErrorAndTheSessionGoesOn) {
  if (kHasOwnAllocator) GTEST_SKIP() << "a sanitizer reserves more addresses than any limit";
  const Scope s = Scope::NewRootScope();
  const Output count = ops::Placeholder(s, DType::kInt32, {.shape = {1}});
  // A tensor, and strings, which the standard library allocates.
  const std::vector<Output> values = {ops::Fill(s, count * 1000, 1.0),
                                      ops::Fill(s, count, std::string(4000, 'x'))};
  const Session session = test::NewSession(s, {.threads = 1});

  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  rlimit usual = {};
  getrlimit(RLIMIT_AS, &usual);
  const rlimit tight = {static_cast<rlim_t>(pages * getpagesize() + 100 * kMegabyte),
                        usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_AS, &tight), 0);
  for (const Output& value : values) {
    EXPECT_EQ(session.Fetch(value, {{count, {500'000}}}).status().code(),
              StatusCode::kResourceExhausted);
    EXPECT_OK(session.Fetch(value, {{count, {10}}}));
  }
  setrlimit(RLIMIT_AS, &usual);
}

}  // namespace
}  // namespace runnel
