#include "runnel/plugins/onednn/panels.h"

#include <immintrin.h>

#include <algorithm>
#include <cstring>

namespace runnel::onednn {
namespace {

constexpr int64_t kWord = 4;
// Rows or columns that are transposed together: a cache line of words.
constexpr int64_t kStrip = kCacheLine / kWord;

// The CPU follows a long row by itself, but does not foresee the next of many short ones.
[[gnu::always_inline]] inline void PrefetchRowAfter(const Matrix& matrix, int64_t row, int64_t rows,
                                                    int64_t bytes) {
  constexpr int64_t kRowsAhead = 8;
  constexpr int64_t kLongestRow = 1024;
  if (row + kRowsAhead >= rows || bytes > kLongestRow) return;
  for (int64_t i = 0; i < bytes; i += kCacheLine)
    __builtin_prefetch(matrix.From(row + kRowsAhead, 0).data + i, 0, /*locality=*/2);
}

// Makes 8 rows of 4 words into 4 rows of 8.
[[gnu::target("avx2"), gnu::always_inline]] inline void TransposeBlock(const char* from,
                                                                       int64_t from_stride,
                                                                       char* to,
                                                                       int64_t to_stride) {
  __m256i rows[4];
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) {
    rows[i] = _mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(from + (i + 4) * from_stride),
                                  reinterpret_cast<const __m128i*>(from + i * from_stride));
  }
  const __m256i pairs[2][2] = {
      {_mm256_unpacklo_epi32(rows[0], rows[1]), _mm256_unpacklo_epi32(rows[2], rows[3])},
      {_mm256_unpackhi_epi32(rows[0], rows[1]), _mm256_unpackhi_epi32(rows[2], rows[3])}};
#pragma GCC unroll 2
  for (int64_t i = 0; i < 2; ++i) {
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to + 2 * i * to_stride),
                        _mm256_unpacklo_epi64(pairs[i][0], pairs[i][1]));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to + (2 * i + 1) * to_stride),
                        _mm256_unpackhi_epi64(pairs[i][0], pairs[i][1]));
  }
}

template <int64_t Bytes>
void CopyElements(Matrix from, int64_t rows, int64_t columns, char* to, int64_t to_stride) {
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j)
      std::memcpy(to + i * to_stride + j * Bytes, from.From(i, j).data, Bytes);
  }
}

// Copies a matrix of words with any strides into rows.
[[gnu::target("avx2")]] void GatherWords(Matrix from, int64_t rows, int64_t columns, char* to,
                                         int64_t to_stride) {
  const int64_t whole_rows = from.row_stride == kWord ? rows / 4 * 4 : 0;
  const int64_t whole_columns = columns / 8 * 8;
  for (int64_t j = 0; j < whole_columns; j += 8) {
    for (int64_t i = 0; i < whole_rows; i += 4)
      TransposeBlock(from.From(i, j).data, from.column_stride, to + i * to_stride + j * kWord,
                     to_stride);
  }
  CopyElements<kWord>(from.From(0, whole_columns), whole_rows, columns - whole_columns,
                      to + whole_columns * kWord, to_stride);
  CopyElements<kWord>(from.From(whole_rows, 0), rows - whole_rows, columns,
                      to + whole_rows * to_stride, to_stride);
}

void ConvertRows(const Format& format, Convert convert, const Matrix& from, int64_t rows,
                 int64_t columns, char* to, int64_t to_stride) {
  if (from.column_stride == format.source_bytes) {
    for (int64_t i = 0; i < rows; ++i) {
      PrefetchRowAfter(from, i, rows, columns * format.source_bytes);
      convert(from.From(i, 0).data, columns, to + i * to_stride);
    }
    return;
  }
  // Each column is a stream of its own, and a cache holds few whose stride is a power of two.
  constexpr int64_t kColumns = 64;
  constexpr int64_t kStride = kColumns * kWord;
  alignas(kCacheLine) char gathered[kStrip * kStride];
  const auto gather = format.source_bytes == kWord ? GatherWords : CopyElements<1>;
  for (int64_t j = 0; j < columns; j += kColumns) {
    const int64_t width = std::min(kColumns, columns - j);
    for (int64_t i = 0; i < rows; i += kStrip) {
      const int64_t height = std::min(kStrip, rows - i);
      gather(from.From(i, j), height, width, gathered, kStride);
      for (int64_t row = 0; row < height; ++row)
        convert(gathered + row * kStride, width, to + (i + row) * to_stride + j * format.bytes);
    }
  }
}

// Makes a word of each column of 2 or 4 rows.
template <typename T>
[[gnu::target("avx2")]] void Interleave(const T* __restrict rows, int64_t row_stride,
                                        int64_t columns, char* __restrict words) {
  constexpr int64_t kRows = kWord / sizeof(T);
  for (int64_t j = 0; j < columns; ++j) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < kRows; ++i)
      reinterpret_cast<T*>(words)[j * kRows + i] = rows[i * row_stride + j];
  }
}

[[gnu::target("avx2")]] int32_t SumOfBytes(const uint8_t* bytes, int64_t count) {
  int32_t sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += bytes[i];
  return sum;
}

// sums[j] += the four signed bytes of word j. The count is a multiple of 8.
[[gnu::target("avx2")]] void AddBytesOfWords(const char* words, int64_t count, int32_t* sums) {
  for (int64_t j = 0; j < count; j += 8) {
    const __m256i pairs = _mm256_maddubs_epi16(
        _mm256_set1_epi8(1),
        _mm256_loadu_si256(reinterpret_cast<const __m256i*>(words + j * kWord)));
    auto* const sum = reinterpret_cast<__m256i*>(sums + j);
    _mm256_storeu_si256(sum, _mm256_add_epi32(_mm256_loadu_si256(sum),
                                              _mm256_madd_epi16(pairs, _mm256_set1_epi16(1))));
  }
}

// AMX multiplies a cache line of the depth at a time, and is set up anew for a remainder.
int64_t DepthStepBytes(const Format& format) {
  const bool uses_amx = format.bytes < kWord && Has(dnnl::cpu_isa::avx512_core_amx);
  return uses_amx ? kCacheLine : kWord;
}

}  // namespace

// With AVX2, a deep panel of 64 floats outgrows the second-level cache, and is a fifth slower.
int64_t PanelColumns() {
  static const int64_t kColumns = Has(dnnl::cpu_isa::avx512_core) ? 64 : 32;
  return kColumns;
}

Panels::Panels(const Format& format, int64_t depth, int64_t depth_step)
    : format_(format),
      depth_(depth),
      term_bytes_(RoundUp(RoundUp(depth, depth_step) * format.bytes, DepthStepBytes(format))),
      column_bytes_(RoundUp(format.terms * term_bytes_, kCacheLine)),
      // Rows that are a large power of two apart would share a few sets of the cache.
      row_bytes_(column_bytes_ + (column_bytes_ % 1024 == 0 ? kCacheLine : 0)) {}

void Panels::Stage(const Matrix& a, int64_t rows, char* staged) const {
  for (int term = 0; term < format_.terms; ++term) {
    ConvertRows(format_, format_.convert_a[term], a, rows, depth_, staged + term * term_bytes_,
                row_bytes_);
  }
  ClearPadding(rows, staged);
}

void Panels::ClearPadding(int64_t rows, char* staged) const {
  const int64_t used = depth_ * format_.bytes;
  if (used == term_bytes_) return;
  for (int64_t i = 0; i < rows; ++i) {
    for (int term = 0; term < format_.terms; ++term)
      std::memset(staged + i * row_bytes_ + term * term_bytes_ + used, 0, term_bytes_ - used);
  }
}

void Panels::Pack(const Matrix& b, int64_t columns, char* packed) const {
  const int64_t width = PanelColumns();
  if (columns % width != 0)
    std::memset(packed + PackedBytes(columns / width * width), 0, PackedBytes(width));
  const int64_t used = RoundUp(depth_ * format_.bytes, kWord);
  for (int term = 0; term < format_.terms; ++term) {
    char* const first = packed + term * term_bytes_ * width;
    if (b.column_stride == format_.source_bytes) {
      PackByRows(format_.convert_b[term], b, columns, first);
    } else {
      PackByColumns(format_.convert_b[term], b, columns, first);
    }
    const int64_t end = term + 1 < format_.terms ? term_bytes_ : column_bytes_ - term * term_bytes_;
    for (int64_t j = 0; j < columns; j += width)
      std::memset(first + j * column_bytes_ + used * width, 0, (end - used) * width);
  }
}

void Panels::PackByRows(Convert convert, const Matrix& b, int64_t columns, char* packed) const {
  const int64_t width = PanelColumns();
  const int64_t group = kWord / format_.bytes;
  constexpr int64_t kStride = 128;
  alignas(kCacheLine) uint16_t rows[kWord * kStride / 2];
  for (int64_t k = 0; k < depth_; k += group, packed += width * kWord) {
    const int64_t present = std::min(group, depth_ - k);
    if (present < group) std::ranges::fill(rows, 0);
    for (int64_t i = 0; i < present; ++i)
      PrefetchRowAfter(b, k + i, depth_, columns * format_.source_bytes);
    for (int64_t j = 0; j < columns; j += width) {
      const int64_t count = std::min(width, columns - j);
      char* const words = packed + j * column_bytes_;
      if (group == 1) {
        convert(b.From(k, j).data, count, words);
        continue;
      }
      for (int64_t i = 0; i < present; ++i)
        convert(b.From(k + i, j).data, count, rows + i * kStride / 2);
      if (group == 2) {
        Interleave(rows, kStride / 2, count, words);
      } else {
        Interleave(reinterpret_cast<const uint8_t*>(rows), kStride, count, words);
      }
    }
  }
}

void Panels::PackByColumns(Convert convert, const Matrix& b, int64_t columns, char* packed) const {
  const int64_t width = PanelColumns();
  constexpr int64_t kStride = 512;
  const int64_t piece = kStride / format_.bytes;
  alignas(kCacheLine) char strip[kStrip * kStride];
  for (int64_t j = 0; j < columns; j += kStrip) {
    const int64_t count = std::min(kStrip, columns - j);
    char* const words = packed + j / width * width * column_bytes_ + j % width * kWord;
    for (int64_t k = 0; k < depth_; k += piece) {
      const int64_t length = std::min(piece, depth_ - k);
      if (length * format_.bytes % kWord != 0) std::ranges::fill(strip, 0);
      ConvertRows(format_, convert, b.From(k, j).Transposed(), count, length, strip, kStride);
      GatherWords({strip, kWord, kStride}, CeilDiv(length * format_.bytes, kWord), count,
                  words + k * format_.bytes * width, width * kWord);
    }
  }
}

void Panels::Unpack(const char* packed, int64_t columns, const Matrix& b) const {
  const int64_t width = PanelColumns();
  for (int64_t k = 0; k < depth_; ++k) {
    const int64_t byte = k * format_.bytes;
    const char* const row = packed + byte / kWord * width * kWord + byte % kWord;
    for (int64_t first = 0; first < columns; first += width) {
      for (int64_t j = 0; j < std::min(width, columns - first); ++j) {
        // Each of these conversions is its own inverse.
        format_.convert_b[0](row + first * column_bytes_ + j * kWord, 1,
                             const_cast<char*>(b.From(k, first + j).data));
      }
    }
  }
}

int32_t Panels::SumOfRow(const char* staged) const {
  return SumOfBytes(reinterpret_cast<const uint8_t*>(staged), depth_);
}

void Panels::SumColumns(const char* packed, int64_t columns, int32_t* sums) const {
  const int64_t width = PanelColumns();
  std::fill_n(sums, RoundUp(columns, width), 0);
  for (int64_t j = 0; j < columns; j += width) {
    for (int64_t byte = 0; byte < depth_; byte += kWord)
      AddBytesOfWords(packed + j * column_bytes_ + byte * width, width, sums + j);
  }
}

}  // namespace runnel::onednn
