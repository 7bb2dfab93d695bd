#include "runnel/core/base/memory_limits.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

namespace runnel {
namespace {

constexpr int64_t kKibibyte = 1 << 10;
constexpr int64_t kMebibyte = 1 << 20;
// For no limit, version 2 of cgroups says "max", and version 1 a number near 2^63.
constexpr int64_t kNoLimit = int64_t{1} << 60;

// One of the kernel's small files, which are empty if they are absent.
class Figures {
 public:
  explicit Figures(const std::string& path) {
    std::array<char, 8192> buffer;
    const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return;
    const ssize_t count = TEMP_FAILURE_RETRY(read(descriptor, buffer.data(), buffer.size()));
    close(descriptor);
    text_.assign(buffer.data(), std::max<ssize_t>(count, 0));
  }

  const std::string& text() const { return text_; }

  // The number after `key` at the start of a line.
  int64_t Get(std::string_view key = "", int64_t otherwise = 0) const {
    for (std::string_view line : absl::StrSplit(text_, '\n')) {
      if (!absl::ConsumePrefix(&line, key)) continue;
      line = absl::StripLeadingAsciiWhitespace(line);
      int64_t number = 0;
      if (absl::SimpleAtoi(line.substr(0, line.find(' ')), &number) && number < kNoLimit)
        return number;
    }
    return otherwise;
  }

 private:
  std::string text_;
};

int64_t LimitIn(const std::string& path) { return Figures(path).Get("", kNoLimit); }

void Tighten(MemoryRoom& room, std::string_view name, int64_t limit, int64_t used) {
  const int64_t left = limit - used - std::max(8 * kMebibyte, limit / 128);
  if (limit < kNoLimit && left < room.bytes)
    room = {left, absl::StrCat(name, " of ", limit / kMebibyte, " MiB")};
}

// How the paths of the files of the memory cgroup begin, and those of its ancestors. In a
// container, often only the last exists, and stands for the container's own group.
std::vector<std::string> CgroupPrefixes(const std::string& root) {
  std::vector<std::string> prefixes;
  const Figures groups(root + "/proc/self/cgroup");
  for (const std::string_view line : absl::StrSplit(groups.text(), '\n')) {
    // ID:CONTROLLERS:GROUP, with no controllers in version 2.
    const std::vector<std::string_view> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3 || (!fields[1].empty() && fields[1].find("memory") == std::string::npos))
      continue;
    for (std::string_view group = absl::StripSuffix(fields[2], "/");;) {
      prefixes.push_back(absl::StrCat(root, "/sys/fs/cgroup/", fields[1], group, "/memory."));
      const size_t slash = group.rfind('/');
      if (slash == std::string::npos) break;
      group = group.substr(0, slash);
    }
  }
  return prefixes;
}

}  // namespace

MemoryLimits ReadMemoryLimits(const std::string& root) {
  const Figures process(root + "/proc/self/status");
  const Figures machine(root + "/proc/meminfo");
  const std::vector<std::string> groups = CgroupPrefixes(root);
  MemoryLimits limits;
  Tighten(limits.mapped, "the address space's limit",
          Figures(root + "/proc/self/limits").Get("Max address space", kNoLimit),
          process.Get("VmSize:") * kKibibyte);

  int64_t swap = machine.Get("SwapFree:") * kKibibyte;
  const int64_t total = machine.Get("MemTotal:") * kKibibyte;
  if (const int64_t available = machine.Get("MemAvailable:", -1); available >= 0)
    Tighten(limits.resident, "the machine's memory", total, total - available * kKibibyte - swap);

  for (size_t i = 0; i < groups.size() && swap > 0; ++i) {
    const int64_t left =
        LimitIn(groups[i] + "swap.max") - Figures(groups[i] + "swap.current").Get();
    swap = std::clamp<int64_t>(left, 0, swap);
  }
  const int64_t own = process.Get("RssAnon:") * kKibibyte;
  const auto add = [&](int64_t limit, int64_t used, int64_t swappable) {
    Tighten(limits.resident, "the cgroup's limit", limit, std::max(used, own) - swappable);
  };
  for (const std::string& group : groups) {
    if (const int64_t limit = LimitIn(group + "max"); limit < kNoLimit) {
      const Figures stat(group + "stat");
      const int64_t caches =
          stat.Get("active_file ") + stat.Get("inactive_file ") + stat.Get("slab_reclaimable ");
      add(limit, Figures(group + "current").Get() - caches, swap);
    }
    if (const int64_t limit = LimitIn(group + "limit_in_bytes"); limit < kNoLimit) {
      const Figures stat(group + "stat");
      // Version 1 does not divide the kernel's memory, which is large only when it is mostly
      // caches.
      const int64_t caches = stat.Get("total_active_file ") + stat.Get("total_inactive_file ") +
                             Figures(group + "kmem.usage_in_bytes").Get();
      add(limit, Figures(group + "usage_in_bytes").Get() - caches, swap);
      add(LimitIn(group + "memsw.limit_in_bytes"),
          Figures(group + "memsw.usage_in_bytes").Get() - caches, 0);
    }
  }
  return limits;
}

}  // namespace runnel
