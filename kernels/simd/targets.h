// Limits Highway to SSE2, AVX2 and AVX-512, since each instruction set compiles every loop again.
// It must come before any of Highway's headers.

#pragma once

#define HWY_DISABLED_TARGETS (~(HWY_SSE2 | HWY_AVX2 | HWY_AVX3 | HWY_EMU128 | HWY_SCALAR))
