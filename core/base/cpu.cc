#include "runnel/core/base/cpu.h"

#include <sched.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include <algorithm>
#include <fstream>
#include <thread>

#include "runnel/core/base/arithmetic.h"

namespace runnel {
namespace {

// Denormal inputs and results are zero, no exception traps, and rounding is to nearest.
#ifdef __x86_64__
constexpr unsigned kKernelFloatMode = 0x8000 | 0x0040 | 0x1F80;
unsigned FloatMode() { return _mm_getcsr(); }
void SetFloatMode(unsigned mode) { _mm_setcsr(mode); }
#else
constexpr unsigned kKernelFloatMode = 1U << 24;
unsigned FloatMode() { return __builtin_aarch64_get_fpcr(); }
void SetFloatMode(unsigned mode) { __builtin_aarch64_set_fpcr(mode); }
#endif

// No quota is spelt "max" in version 2 of cgroups, and -1 in version 1.
int QuotaOfFolder(const std::string& folder) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? static_cast<int>(CeilDiv(quota, period)) : 0;
}

int OwnCgroupQuota() {
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {  // ID:CONTROLLERS:GROUP
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    const int quota = CgroupCpuQuota("/sys/fs/cgroup/" + controllers, line.substr(second + 1));
    if (quota > 0) return quota;
  }
  return 0;
}

int CountCpus() {
  cpu_set_t mask;
  const int allowed = sched_getaffinity(0, sizeof(mask), &mask) == 0
                          ? CPU_COUNT(&mask)
                          : static_cast<int>(std::thread::hardware_concurrency());
  const int quota = OwnCgroupQuota();
  return std::max(1, quota > 0 ? std::min(quota, allowed) : allowed);
}

}  // namespace

int CgroupCpuQuota(const std::string& mount, std::string group) {
  int tightest = 0;
  while (true) {
    const int quota = QuotaOfFolder(mount + group);
    if (quota > 0 && (tightest == 0 || quota < tightest)) tightest = quota;
    const size_t slash = group.rfind('/');
    if (slash == std::string::npos) return tightest;
    group.resize(slash);
  }
}

int AvailableCpus() {
  static const int kCount = CountCpus();
  return kCount;
}

FlushDenormals::FlushDenormals() : saved_mode_(FloatMode()) { SetFloatMode(kKernelFloatMode); }

FlushDenormals::~FlushDenormals() { SetFloatMode(saved_mode_); }

}  // namespace runnel
