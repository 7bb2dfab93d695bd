// What this process may use of the processor, and how.

#pragma once

#include <string>

namespace runnel {

// The CPUs in the affinity mask, or the cgroup's quota rounded up if that is less.
int AvailableCpus();

// The tightest quota, in whole CPUs, on `group` and its ancestors under `mount`; 0 if none.
int CgroupCpuQuota(const std::string& mount, std::string group);

// While it lives, this thread treats denormal numbers as zero. They are up to 100 times slower.
class FlushDenormals {
 public:
  FlushDenormals();
  ~FlushDenormals();
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
  unsigned saved_mode_;
};

// Tells the core that this thread is spinning.
inline void CpuRelax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  asm volatile("isb");  // On most of Arm's cores, "yield" takes no time.
#endif
}

}  // namespace runnel
