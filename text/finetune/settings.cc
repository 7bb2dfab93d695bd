#include "runnel/text/finetune/settings.h"

#include <absl/crc/crc32c.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_split.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/base/mapped_file.h"
#include "runnel/core/io/safetensors/companions.h"
#include "runnel/core/io/safetensors/safetensors.h"

namespace runnel::text::internal {
namespace {

// It has a line "NAME: VALUE" for each.
constexpr const char* kFile = "settings.txt";

class Checksum {
 public:
  template <typename Range>
  void Add(const Range& values) {
    const std::span<const std::byte> bytes = std::as_bytes(std::span(values));
    crc_ = absl::ExtendCrc32c(crc_, absl::StrCat(bytes.size(), " "));
    crc_ = absl::ExtendCrc32c(crc_, {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  }

  std::string text() const { return absl::StrFormat("checksum %08x", static_cast<uint32_t>(crc_)); }

 private:
  absl::crc32c_t crc_{0};
};

}  // namespace

std::string ChecksumOf(const std::vector<Example>& examples) {
  Checksum sum;
  for (const auto& [ids, labels] : examples) {
    sum.Add(ids);
    sum.Add(labels);
  }
  return sum.text();
}

std::string ChecksumOf(const Lora& lora) {
  Checksum sum;
  sum.Add(std::vector{lora.scale()});
  for (const auto& [name, pair] : lora.modules) {
    sum.Add(name);
    sum.Add(*pair.a.values<float>());
    sum.Add(*pair.b.values<float>());
  }
  return sum.text();
}

StatusOr<std::string> ChecksumOf(const ModelFolder& model) {
  Checksum sum;
  RUNNEL_ASSIGN_OR_RETURN(const std::string config_path, model.Find("config.json"));
  RUNNEL_ASSIGN_OR_RETURN(const std::string config,
                          ReadFile(config_path, safetensors::kMaxJsonBytes));
  sum.Add(config);
  RUNNEL_ASSIGN_OR_RETURN(const std::string file, safetensors::WeightsFileIn(model.path()));
  RUNNEL_ASSIGN_OR_RETURN(const std::string path, model.Find(file));
  RUNNEL_ASSIGN_OR_RETURN(const auto weights, safetensors::Map(path, model.readable_folders()));
  for (const auto& [name, stored] : weights) {
    RUNNEL_ASSIGN_OR_RETURN(const std::span<const uint8_t> bytes, stored.data.values<uint8_t>());
    sum.Add(name);
    sum.Add(bytes);
    MappedFile::Evict(bytes.data(), std::ssize(bytes));
  }
  return sum.text();
}

Status WriteSettings(const std::string& logdir, const Settings& settings) {
  std::string text;
  for (const auto& [name, value] : settings) absl::StrAppend(&text, name, ": ", value, "\n");
  return WriteFileAtomically(JoinPath(logdir, kFile), text);
}

Status CheckSettings(const std::string& logdir, const Settings& settings) {
  constexpr const char* kAdvice = "; to start afresh, choose another folder";
  const std::string path = JoinPath(logdir, kFile);
  if (!PathExists(path))
    return FailedPrecondition(logdir, " has the checkpoints of another kind of job", kAdvice);
  RUNNEL_ASSIGN_OR_RETURN(const std::string text, ReadFile(path, 1 << 20));
  Settings written;
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    const std::pair<std::string, std::string> entry =
        absl::StrSplit(line, absl::MaxSplits(": ", 1));
    written.insert(entry);
  }
  for (const auto& [name, value] : settings) {
    if (written[name] == value) continue;
    return FailedPrecondition("the job in ", logdir, " cannot go on with other settings: '", name,
                              "' was ", written[name], ", and is now ", value, kAdvice);
  }
  return OkStatus();
}

}  // namespace runnel::text::internal
