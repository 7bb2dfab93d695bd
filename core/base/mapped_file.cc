#include "runnel/core/base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <map>
#include <mutex>
#include <system_error>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/base/private_copies.h"

namespace runnel {
namespace {

struct Mappings {
  std::mutex mutex;
  // The size of each, by where it begins.
  std::map<const char*, int64_t> sizes;
};

Mappings& AllMappings() {
  static auto* const kMappings = new Mappings;
  return *kMappings;
}

Status Copy(int from, int to, int64_t size) {
  for (off_t done = 0; done < size;) {
    const ssize_t count = sendfile(to, from, &done, size - done);
    if (count == 0) return DataLoss("it became shorter meanwhile");
    if (count < 0 && errno != EINTR) return Unavailable(std::generic_category().message(errno));
  }
  return OkStatus();
}

}  // namespace

StatusOr<std::shared_ptr<MappedFile>> MappedFile::Open(const std::string& path) {
  RUNNEL_ASSIGN_OR_RETURN(File file, File::OpenToRead(path));
  const auto size = static_cast<size_t>(file.size());
  if (PrivateCopies::are_wanted()) {
    const char* const chosen = std::getenv("TMPDIR");
    const std::string folder = chosen != nullptr && *chosen != 0 ? chosen : "/tmp";
    std::string name = JoinPath(folder, "runnel-XXXXXX");
    File copy(mkostemp(name.data(), O_CLOEXEC), path);
    Status copied = copy.descriptor_ < 0 ? Unavailable(std::generic_category().message(errno))
                                         : RemoveFile(name);
    if (copied.ok()) copied = Copy(file.descriptor_, copy.descriptor_, file.size());
    RUNNEL_RETURN_IF_ERROR(
        copied.WithContext(absl::StrCat("cannot copy ", path, " into ", folder, " (TMPDIR)")));
    file = std::move(copy);
  }
  void* const start =
      size == 0 ? nullptr : mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.descriptor_, 0);
  if (start == MAP_FAILED) {
    const int error = errno;
    return Status(error == ENOMEM ? StatusCode::kResourceExhausted : StatusCode::kUnavailable,
                  absl::StrCat("cannot map ", path, ": ", std::generic_category().message(error)));
  }
  return std::shared_ptr<MappedFile>(new MappedFile({static_cast<const char*>(start), size}));
}

MappedFile::MappedFile(std::string_view bytes) : bytes_(bytes) {
  const std::lock_guard lock(AllMappings().mutex);
  if (!bytes.empty()) AllMappings().sizes[bytes.data()] = std::ssize(bytes);
}

MappedFile::~MappedFile() {
  const std::lock_guard lock(AllMappings().mutex);
  if (AllMappings().sizes.erase(bytes_.data()) > 0)
    munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

void MappedFile::Evict(const void* bytes, int64_t size) {
  // A read maps the pages around it too, up to a huge page, so those go as well.
  constexpr int64_t kWindow = int64_t{2} << 20;
  const auto* const first = static_cast<const char*>(bytes);
  Mappings& all = AllMappings();
  const std::lock_guard lock(all.mutex);
  const auto after = all.sizes.upper_bound(first);
  if (after == all.sizes.begin()) return;
  const auto [start, length] = *std::prev(after);
  if (!std::less()(first, start + length)) return;
  const int64_t begin = std::max<int64_t>(first - start - kWindow, 0) / kWindow * kWindow;
  const int64_t end = std::min(first - start + size + kWindow, length);
  madvise(const_cast<char*>(start + begin), end - begin, MADV_DONTNEED);
}

}  // namespace runnel
