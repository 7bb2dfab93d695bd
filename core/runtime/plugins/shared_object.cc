#include "runnel/core/runtime/plugins/shared_object.h"

#include <dlfcn.h>
#include <elf.h>

#include <cstring>
#include <filesystem>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "tools/cpp/runfiles/runfiles.h"

namespace runnel {
namespace {

template <typename T>
Status ReadStruct(const File& file, uint64_t offset, T& value) {
  if (offset > static_cast<uint64_t>(file.size())) return DataLoss("it is truncated");
  return file.ReadAt(static_cast<int64_t>(offset), {reinterpret_cast<char*>(&value), sizeof(T)});
}

// dlopen maps a truncated file without complaint, and the process then dies of SIGBUS.
Status CheckWhole(const File& file) {
  Elf64_Ehdr header;
  if (!ReadStruct(file, 0, header).ok() || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
      header.e_ident[EI_CLASS] != ELFCLASS64) {
    return DataLoss("it is not a 64-bit shared object");
  }
  const auto size = static_cast<uint64_t>(file.size());
  if (header.e_shoff > size ||
      uint64_t{header.e_shnum} * header.e_shentsize > size - header.e_shoff) {
    return DataLoss("it is truncated");
  }
  for (uint64_t i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment;
    RUNNEL_RETURN_IF_ERROR(ReadStruct(file, header.e_phoff + i * header.e_phentsize, segment));
    if (segment.p_offset > size || segment.p_filesz > size - segment.p_offset) {
      return DataLoss("it is truncated");
    }
  }
  return OkStatus();
}

}  // namespace

StatusOr<void*> OpenSharedObject(const std::string& path) {
  RUNNEL_ASSIGN_OR_RETURN(const File file, File::OpenToRead(path));
  RUNNEL_RETURN_IF_ERROR(CheckWhole(file));
  // With a folder in the name, dlopen opens this file and does not search.
  void* handle = dlopen(JoinPath(".", path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) return FailedPrecondition(dlerror());
  return handle;
}

StatusOr<std::string> FindBundledFile(const std::string& path) {
  const std::string name = BaseName(path);
  std::error_code ignored;
  const std::string program = std::filesystem::read_symlink("/proc/self/exe", ignored);
  std::vector<std::string> places = {JoinPath(FolderOf(program), name),
                                     JoinPath(FolderOf(program), "../lib/" + name)};
  // For a program, the name is argv[0], which may point anywhere.
  if (Dl_info self; dladdr(reinterpret_cast<void*>(&FindBundledFile), &self) != 0 &&
                    std::string_view(self.dli_fname).find(".so") != std::string_view::npos) {
    places.push_back(JoinPath(FolderOf(self.dli_fname), name));
  }
  using bazel::tools::cpp::runfiles::Runfiles;
  if (const std::unique_ptr<Runfiles> runfiles(Runfiles::Create(program)); runfiles) {
    const std::string_view repository = BAZEL_CURRENT_REPOSITORY;
    places.push_back(
        runfiles->Rlocation(absl::StrCat(repository.empty() ? "runnel" : repository, "/", path)));
  }
  for (const std::string& place : places) {
    if (PathExists(place)) return place;
  }
  return NotFound(name, " is neither beside the program nor in its runfiles");
}

StatusOr<void*> BundledFunction(const std::string& path, const char* name) {
  RUNNEL_ASSIGN_OR_RETURN(const std::string found, FindBundledFile(path));
  RUNNEL_ASSIGN_OR_RETURN(void* const handle, OpenSharedObject(found));
  if (void* const function = dlsym(handle, name)) return function;
  return FailedPrecondition(found, " does not export ", name);
}

}  // namespace runnel
