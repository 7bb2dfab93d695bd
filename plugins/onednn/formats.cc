#include "runnel/plugins/onednn/formats.h"

#include <immintrin.h>

#include <cstring>

#define RUNNEL_WITH_BFLOAT16 gnu::target("avx512f,avx512bw,avx512dq,avx512vl,avx512bf16")

namespace runnel::onednn {
namespace {

template <int Bytes>
void Copy(const void* from, int64_t count, void* to) {
  std::memcpy(to, from, count * Bytes);
}

// Between int8 and uint8, keeping the order.
[[gnu::target("avx2")]] void FlipSign(const void* __restrict from, int64_t count,
                                      void* __restrict to) {
  for (int64_t i = 0; i < count; ++i)
    static_cast<uint8_t*>(to)[i] = static_cast<const uint8_t*>(from)[i] ^ 0x80;
}

// kHigh is x rounded to bfloat16, and kLow what that leaves. An infinity must meet only the other
// factor's kHigh, since its kLow may be 0 or of the other sign. So the others are 0 for one.
enum class Term { kHigh, kFiniteHigh, kLow };

// What is to be rounded to give the term.
template <Term Kind>
[[RUNNEL_WITH_BFLOAT16, gnu::always_inline]] inline __m512 Unrounded(__m512 x) {
  constexpr int kNanOrInfinite = 0x99;
  constexpr int kSmallerWithFirstSign = 0x2;
  const __mmask16 is_finite = _knot_mask16(_mm512_fpclass_ps_mask(x, kNanOrInfinite));
  // The largest floats would round to an infinity.
  const __m512 high = _mm512_mask_range_ps(Kind == Term::kHigh ? x : _mm512_setzero_ps(), is_finite,
                                           x, _mm512_set1_ps(0x1.FEp127F), kSmallerWithFirstSign);
  if (Kind != Term::kLow) return high;
  const __m512i rounded =
      _mm512_maskz_cvtepu16_epi32(is_finite, reinterpret_cast<__m256i>(_mm512_cvtneps_pbh(high)));
  return _mm512_maskz_sub_ps(is_finite, x,
                             _mm512_castsi512_ps(_mm512_maskz_slli_epi32(is_finite, rounded, 16)));
}

template <Term Kind>
[[RUNNEL_WITH_BFLOAT16]] void ToBfloat16(const void* from, int64_t count, void* to) {
  const auto* x = static_cast<const float*>(from);
  auto* y = static_cast<uint16_t*>(to);
  for (; count >= 32; count -= 32, x += 32, y += 32) {
    const __m512bh both = _mm512_cvtne2ps_pbh(Unrounded<Kind>(_mm512_loadu_ps(x + 16)),
                                              Unrounded<Kind>(_mm512_loadu_ps(x)));
    _mm512_storeu_si512(y, reinterpret_cast<__m512i>(both));
  }
  for (; count > 0; count -= 16, x += 16, y += 16) {
    const __mmask16 lanes = count >= 16 ? 0xFFFF : (1U << count) - 1;
    const __m256bh half = _mm512_cvtneps_pbh(Unrounded<Kind>(_mm512_maskz_loadu_ps(lanes, x)));
    _mm256_mask_storeu_epi16(y, lanes, reinterpret_cast<__m256i>(half));
  }
}

}  // namespace

bool CanRun(Arithmetic arithmetic) {
  if (arithmetic == Arithmetic::kF32) return Has(dnnl::cpu_isa::avx2);
  if (arithmetic != Arithmetic::kInt8) return Has(dnnl::cpu_isa::avx512_core_bf16);
  return Has(dnnl::cpu_isa::avx512_core_vnni) || Has(dnnl::cpu_isa::avx2_vnni);
}

Format::Format(Arithmetic kind, RunnelDType a_dtype, RunnelDType b_dtype) : arithmetic(kind) {
  switch (kind) {
    case Arithmetic::kF32:
      convert_a = convert_b = {Copy<4>};
      break;
    case Arithmetic::kBf16x3:
      bytes = 2;
      terms = 3;
      convert_a = {ToBfloat16<Term::kHigh>, ToBfloat16<Term::kFiniteHigh>, ToBfloat16<Term::kLow>};
      convert_b = {ToBfloat16<Term::kHigh>, ToBfloat16<Term::kLow>, ToBfloat16<Term::kFiniteHigh>};
      break;
    case Arithmetic::kBf16:
      bytes = 2;
      convert_a = convert_b = {ToBfloat16<Term::kHigh>};
      break;
    case Arithmetic::kInt8:
      source_bytes = bytes = 1;
      convert_a = {a_dtype == RUNNEL_UINT8 ? Copy<1> : FlipSign};
      convert_b = {b_dtype == RUNNEL_INT8 ? Copy<1> : FlipSign};
      break;
  }
}

}  // namespace runnel::onednn
