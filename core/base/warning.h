
#pragma once

#include <cstdio>
#include <string>

namespace runnel {

// For trouble that the program gets past, but that its user should hear of.
inline void Warn(const std::string& message) {
  std::fprintf(stderr, "warning: %s\n", message.c_str());
}

}  // namespace runnel
