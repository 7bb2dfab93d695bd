/* GCC reports coverage only through a call that libFuzzer has dropped. This counts those calls in
 * the section where libFuzzer looks for counters of a program's own. */

#include <stdint.h>

enum { kBits = 18 };

__attribute__((section("__libfuzzer_extra_counters"))) static volatile uint8_t counters[1 << kBits];

void CountBlock(void) __asm__("__wrap___sanitizer_cov_trace_pc");

__attribute__((no_sanitize_coverage, no_sanitize("address", "undefined"))) void CountBlock(void) {
  const uint64_t block = (uintptr_t)__builtin_return_address(0) - (uintptr_t)counters;
  volatile uint8_t* const counter = &counters[block * 0x9E3779B97F4A7C15 >> (64 - kBits)];
  if (*counter != UINT8_MAX) ++*counter;
}

/* GCC also reports comparisons of floats, for which libFuzzer has no use. */
void IgnoreFloats(float a, float b) __asm__("__sanitizer_cov_trace_cmpf");
void IgnoreDoubles(double a, double b) __asm__("__sanitizer_cov_trace_cmpd");

__attribute__((no_sanitize_coverage)) void IgnoreFloats(float a, float b) { (void)a, (void)b; }
__attribute__((no_sanitize_coverage)) void IgnoreDoubles(double a, double b) { (void)a, (void)b; }
