// Inputs for which TensorFlow has no answer to record: it lacks the limit, or gives nonsense.

#include <cmath>

#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

using namespace std::string_literals;
using test::Holds;

// 8,000 Hz, with the mono samples 0.5 and -1, after a chunk of odd size.
std::string Wav() {
  return "RIFF\0\0\0\0WAVE"
         "fmt \x10\0\0\0\1\0\1\0\x40\x1F\0\0\x80\x3E\0\0\2\0\x10\0"
         "note\1\0\0\0!\0"
         "data\4\0\0\0\0\x40\0\x80"s;
}

TEST(Inputs, AWavFileIsReadOnlyIfItIsWhole) {
  const Scope s = Scope::NewEagerScope();
  const auto [audio, sample_rate] = ops::DecodeWav(s, Wav());
  EXPECT_TRUE(Holds(audio, {{0.5}, {-1}}));
  EXPECT_TRUE(Holds(sample_rate, 8000));
  for (size_t size = 0; size < Wav().size(); ++size)
    EXPECT_ERROR(kInvalidArgument, "WAV", ops::DecodeWav(s, Wav().substr(0, size)).audio);
}

TEST(Inputs, AudioPastTheLimitIsRefusedBeforeItIsAllocated) {
  const Scope s = Scope::NewRootScope();
  const Output file = ops::Placeholder(s, DType::kString, {.shape = {}});
  for (const int64_t samples : {-1, 1 << 10}) {
    const Output audio =
        ops::DecodeWav(s, file, {.desired_channels = 1 << 30, .desired_samples = samples}).audio;
    EXPECT_ERROR(kResourceExhausted, "2^28", test::NewSession(s).Fetch(audio, {{file, Wav()}}));
  }
}

TEST(Inputs, AProgramWithoutTheImageDecodersIsToldWhatToLink) {
  const Scope s = Scope::NewEagerScope();
  EXPECT_ERROR(kUnimplemented, "//:images", ops::DecodeJpeg(s, "a file"));
  EXPECT_ERROR(kUnimplemented, "//:images", ops::DecodePng(s, "a file"));
}

TEST(Inputs, MelFiltersMustLieWithinTheSpectrum) {
  const Scope s = Scope::NewEagerScope();
  EXPECT_ERROR(kInvalidArgument, "above half the sample rate",
               ops::Mfcc(s, ops::Fill(s, {1, 1, 9}, 1.0), 4000));
}

TEST(Inputs, ADistributionsParameterMustBeFiniteAndNotNegative) {
  const Scope s = Scope::NewEagerScope();
  for (const float bad : {-1.0F, NAN, INFINITY}) {
    EXPECT_ERROR(kInvalidArgument, "alpha must", ops::RandomGamma(s, {2}, bad));
    EXPECT_ERROR(kInvalidArgument, "rate must", ops::RandomPoissonV2(s, {2}, bad));
  }
  EXPECT_TRUE(Holds(ops::RandomGamma(s, {2}, 0.0), {0, 0}));
  EXPECT_TRUE(Holds(ops::RandomPoissonV2(s, {2}, 0.0), {0, 0}));
}

TEST(Inputs, AMatrixThatIsNotFiniteHasNoSingularValues) {
  const Scope s = Scope::NewEagerScope();
  EXPECT_TRUE(Holds(ops::Svd(s, {{1.0F, INFINITY}, {0.0F, 1.0F}}).s, {NAN, NAN}));
}

TEST(Inputs, AnLstmCannotRunPastItsSequence) {
  const Scope s = Scope::NewEagerScope();
  const auto ones = [&](const Input& shape) { return ops::Fill(s, shape, 1.0); };
  const Output state = ones({1, 1}), peephole = ones({1});
  const auto run = [&](int steps) {
    return ops::BlockLSTM(s, steps, ones({2, 1, 1}), state, state, ones({2, 4}), peephole, peephole,
                          peephole, ones({4}))
        .h;
  };
  EXPECT_OK(run(2));
  EXPECT_ERROR(kInvalidArgument, "2", run(3));
}

TEST(Inputs, ADenseTableImportsBucketsAndExportsEntries) {
  const Scope s = Scope::NewEagerScope();
  const Attrs attrs = {{"key_dtype", DType::kInt32},
                       {"value_dtype", DType::kInt32},
                       {"empty_key", test::TensorOf(-1)},
                       {"deleted_key", test::TensorOf(-2)}};
  const Output table = s.Call("_DenseHashTable", {}, attrs).output(0);
  ops::LookupTableImportV2(s, table, {{-1}, {5}, {-2}, {-1}}, {{0}, {7}, {8}, {0}});
  const auto [keys, values] = ops::LookupTableExportV2(s, table, DType::kInt32, DType::kInt32);
  EXPECT_TRUE(Holds(keys, {5}));
  EXPECT_TRUE(Holds(values, {7}));
}

}  // namespace
}  // namespace runnel
