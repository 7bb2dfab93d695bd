// What libFuzzer calls. FUZZ_TARGET names the target, and its seeds are written into FUZZ_SEEDS if
// that folder does not exist.

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <new>

#include "runnel/fuzz/mutation.h"
#include "runnel/fuzz/target.h"

namespace {

runnel::fuzz::Target target;

std::string_view TextOf(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

}  // namespace

// AddressSanitizer's own would end the process, where Runnel gives RESOURCE_EXHAUSTED.
void* operator new(size_t size) {
  if (void* const memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }

extern "C" {

size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

int LLVMFuzzerInitialize(int*, char***) {
  const char* name = std::getenv("FUZZ_TARGET");
  for (const runnel::fuzz::Target& each : runnel::fuzz::AllTargets()) {
    if (name != nullptr && each.name == name) target = each;
  }
  if (target.run == nullptr) throw std::invalid_argument("FUZZ_TARGET names none in fuzz/target.h");
  if (const char* folder = std::getenv("FUZZ_SEEDS");
      folder && std::filesystem::create_directories(folder)) {
    int count = 0;
    for (const std::string& seed : target.seeds())
      std::ofstream(std::filesystem::path(folder) / std::to_string(count++), std::ios::binary)
          << seed;
  }
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  if (seed % 5 != 0) {
    const std::string changed = MutateFields(target, TextOf(data, size), seed);
    if (changed != TextOf(data, size) && changed.size() <= max_size)
      return changed.copy(reinterpret_cast<char*>(data), max_size);
  }
  return LLVMFuzzerMutate(data, size, max_size);
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  target.run(TextOf(data, size));
  return 0;
}

}  // extern "C"
