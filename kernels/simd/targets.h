// Limits Highway to SSE2, AVX2 and AVX-512, or to the NEON that every aarch64 CPU has, since each
// instruction set compiles every loop again. It must come before any of Highway's headers.
//
// A file that includes hwy/foreach_target.h is compiled once for each of them, into a namespace of
// that set's own, and its HWY_ONCE part picks one at run time. Every other header must be included
// before HWY_BEFORE_NAMESPACE: an inline function compiled for AVX-512 could be the copy that the
// linker keeps for all callers.

#pragma once

#define HWY_DISABLED_TARGETS \
  (~(HWY_SSE2 | HWY_AVX2 | HWY_AVX3 | HWY_NEON_WITHOUT_AES | HWY_EMU128 | HWY_SCALAR))
