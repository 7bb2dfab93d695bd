// The hash functions that decide which bucket a feature falls in. A trained model depends on their
// every bit, and conda-forge has no library of them.

#pragma once

#include <cstdint>
#include <string_view>

namespace runnel {

// FarmHash's Fingerprint64.
uint64_t Fingerprint(std::string_view text);

// TensorFlow's FingerprintCat64.
uint64_t JoinFingerprints(uint64_t first, uint64_t second);

// SipHash-2-4 (Aumasson and Bernstein, 2012).
uint64_t SipHash(uint64_t key0, uint64_t key1, std::string_view text);

}  // namespace runnel
