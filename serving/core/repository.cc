#include "runnel/serving/core/repository.h"

#include <malloc.h>

#include <algorithm>
#include <set>

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/serving/core/version_folders.h"

namespace runnel::serving::internal {
namespace {

// A version that failed is tried again when its files change, or else after so long.
constexpr std::chrono::seconds kRetryAfter(30);
// How long files must stay as they are, at most, to count as copied.
constexpr double kSettleSeconds = 1;
// How many unloaded versions a model's status lists.
constexpr int kMostEnded = 8;

Status CheckConfigs(const std::vector<ModelConfig>& models) {
  if (models.empty()) return InvalidArgument("there is no model to serve");
  std::set<std::string> names;
  for (const ModelConfig& model : models) {
    if (model.name.empty() || !std::ranges::all_of(model.name, absl::ascii_isgraph))
      return InvalidArgument("a model's name must be ASCII with no space, not '", model.name, "'");
    if (!names.insert(model.name).second)
      return InvalidArgument("two models are called '", model.name, "'");
    if (model.latest < 1) return InvalidArgument("'", model.name, "' must serve a version or more");
    if (model.path.find("://") != std::string::npos)
      return Unimplemented(model.path, " is not a local path; mount it or copy it");
    if (!PathExists(model.path))
      return NotFound("'", model.name, "': ", model.path, " does not exist");
  }
  return OkStatus();
}

}  // namespace

class Repository::Watcher {
 public:
  Watcher(const ModelServerOptions& options, Loader loader, Metrics& metrics)
      : options_(options), loader_(std::move(loader)), metrics_(metrics) {
    Catalog waiting;
    for (const ModelConfig& config : options.models)
      waiting[config.name] = {config, &metrics.Of(config.name)};
    catalog_ = std::make_shared<const Catalog>(std::move(waiting));
  }

  std::shared_ptr<const Catalog> catalog() const {
    const std::lock_guard lock(catalog_mutex_);
    return catalog_;
  }

  Status SetModels(const std::vector<ModelConfig>& configs) {
    RUNNEL_RETURN_IF_ERROR(CheckConfigs(configs));
    const std::lock_guard lock(mutex_);
    if (is_stopped_) return FailedPrecondition("the server has stopped");
    Status first_error;
    for (const ModelConfig& config : configs) {
      Model& model = models_[config.name];
      const bool is_new = model.status.config.path != config.path;
      model.status.config = config;
      model.status.metrics = &metrics_.Of(config.name);
      if (is_new) model.is_single = loader_.is_model(config.path);
      const Status status = Refresh(model, /*is_asked=*/true);
      if (first_error.ok()) first_error = status.WithContext(absl::StrCat("'", config.name, "'"));
    }
    for (auto& [name, model] : models_) {
      if (std::ranges::count(configs, name, &ModelConfig::name) == 0) Unload(model, {});
    }
    std::erase_if(models_, [&](const auto& each) {
      return std::ranges::count(configs, each.first, &ModelConfig::name) == 0;
    });
    Edit([&](Catalog& catalog) {
      std::erase_if(catalog, [&](const auto& each) { return !models_.contains(each.first); });
    });
    if (!poller_.joinable())
      poller_ = std::jthread([this](const auto& stop) { KeepPolling(stop); });
    return first_error;
  }

  // Returns whether something is soon to be done.
  bool Poll(bool looks_at_folders) {
    const std::lock_guard lock(mutex_);
    if (looks_at_folders) {
      is_settling_ = false;
      for (auto& [name, model] : models_) Refresh(model, /*is_asked=*/false).IgnoreError();
    }
    // The last owner joins its threads, so that must be this one.
    if (std::erase_if(retired_, [](const auto& each) { return each.use_count() == 1; }) > 0)
      malloc_trim(0);
    return is_settling_;
  }

  void Stop() {
    std::unique_lock lock(mutex_);
    is_stopped_ = true;
    std::jthread poller = std::move(poller_);
    for (auto& [name, model] : std::exchange(models_, {})) {
      for (auto& [number, status] : model.status.versions) retired_.push_back(status.version);
    }
    Edit([](Catalog& catalog) { catalog.clear(); });
    while (std::erase_if(retired_, [](const auto& each) { return each.use_count() <= 1; }),
           !retired_.empty())
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    lock.unlock();
  }

 private:
  // Of a version's files.
  struct Sighting {
    uint64_t seen = 0;
    uint64_t tried = 0;
    Clock::time_point retry = Clock::time_point::max();
  };

  struct Model {
    ModelStatus status;
    bool is_single = false;
    std::map<int64_t, Sighting> sightings;
    // The last that was logged about the folder as a whole.
    std::string complaint;
  };

  void KeepPolling(const std::stop_token& stop) {
    const double interval = options_.poll_interval.seconds();
    const std::chrono::duration<double> tick(std::min(interval, kSettleSeconds));
    std::mutex unused;
    std::unique_lock lock(unused);
    std::condition_variable_any never;
    bool is_settling = false;
    for (double waited = 0;
         never.wait_for(lock, stop, tick, [] { return false; }), !stop.stop_requested();) {
      waited += tick.count();
      const bool is_due = waited >= interval || is_settling;
      if (is_due) waited = 0;
      CatchExceptions([&] {
        is_settling = Poll(is_due);
        return OkStatus();
      }).IgnoreError();
    }
  }

  void Log(const Model& model, std::string_view text) const {
    options_.log(absl::StrCat(model.status.config.name, ": ", text));
  }

  void Edit(const std::function<void(Catalog&)>& change) {
    auto edited = std::make_shared<Catalog>(*catalog());
    change(*edited);
    const std::lock_guard lock(catalog_mutex_);
    catalog_ = std::move(edited);
  }

  // Loads the version if its files are new. Unless that was asked for, they must have stayed as
  // they were since the last poll, since a folder that lacks a file may well load.
  void Load(Model& model, int64_t number, const std::string& path, bool is_asked) {
    Sighting& sighting = model.sightings[number];
    const uint64_t print = Fingerprint(path);
    const bool is_settled = std::exchange(sighting.seen, print) == print;
    if (print == sighting.tried && Clock::now() < sighting.retry) return;
    VersionStatus& status = model.status.versions[number];
    if (!is_settled && !is_asked) {
      is_settling_ = true;
      if (status.version == nullptr) status.state = VersionStatus::kLoading;
      return;
    }
    StatusOr<std::unique_ptr<const Servable>> servable =
        CatchExceptions([&] { return loader_.load(path); });
    if (!is_asked && Fingerprint(path) != print) return;
    sighting.tried = print;
    sighting.retry = servable.ok() ? Clock::time_point::max() : Clock::now() + kRetryAfter;
    if (!servable.ok()) {
      if (servable.status().message() != status.error.message() && !(is_asked && model.is_single))
        Log(model, absl::StrCat("version ", number, " will be tried again: ", servable.status()));
      status.error = servable.status();
      if (status.version == nullptr) status.state = VersionStatus::kEnd;
      return;
    }
    retired_.push_back(status.version);
    status = {.state = VersionStatus::kAvailable,
              .version = std::make_shared<const Version>(model.status.config.name, number,
                                                         std::move(*servable), options_,
                                                         *model.status.metrics)};
    std::erase(retired_, nullptr);
    Log(model, absl::StrCat("serving version ", number, " from ", path));
  }

  void Unload(Model& model, const std::set<int64_t>& kept) {
    for (auto& [number, status] : model.status.versions) {
      if (kept.contains(number) || status.version == nullptr) continue;
      retired_.push_back(std::exchange(status, {.state = VersionStatus::kEnd}).version);
      model.sightings.erase(number);
      Log(model, absl::StrCat("unloading version ", number));
    }
    if (kept.empty()) model.status.metrics->SetVersion(-1);
  }

  // Forgets the versions that never loaded and are gone, and all but the last few that have ended.
  static void Forget(Model& model, const std::set<int64_t>& wanted) {
    int ended = 0;
    std::erase_if(model.status.versions, [&](const auto& each) {
      const auto& [number, status] = each;
      if (status.version != nullptr || wanted.contains(number)) return false;
      model.sightings.erase(number);
      return status.state == VersionStatus::kLoading || !status.error.ok() || ++ended > kMostEnded;
    });
  }

  // The error is what trying again would not mend by itself.
  Status Refresh(Model& model, bool is_asked) {
    const ModelConfig& config = model.status.config;
    const StatusOr<VersionPaths> paths =
        model.is_single ? VersionPaths{{1, config.path}} : ListVersions(config.path);
    std::set<int64_t> wanted;
    std::set<int64_t> kept;
    for (const auto& [number, path] : paths.ok() ? *paths : VersionPaths()) {
      const bool is_chosen = config.versions.empty()
                                 ? std::ssize(kept) < config.latest
                                 : std::ranges::count(config.versions, number) > 0;
      const auto has_label = [number](const auto& label) { return label.second == number; };
      if (!is_chosen && std::ranges::none_of(config.labels, has_label)) continue;
      wanted.insert(number);
      Load(model, number, path, is_asked);
      if (model.status.versions[number].version != nullptr) kept.insert(number);
    }
    // The last version goes only when another has taken over.
    if (!kept.empty()) Unload(model, kept);
    Forget(model, wanted);
    const std::shared_ptr<const Version> latest = model.status.latest();
    model.status.metrics->SetVersion(latest != nullptr ? latest->number : -1);
    if (is_asked || catalog()->at(config.name).versions != model.status.versions)
      Edit([&](Catalog& catalog) { catalog[config.name] = model.status; });

    const std::string complaint = !paths.ok()      ? paths.status().ToString()
                                  : wanted.empty() ? "waiting for a version in " + config.path
                                                   : "";
    if (std::exchange(model.complaint, complaint) != complaint && !complaint.empty())
      Log(model, complaint);
    if (!model.is_single) return paths.status();
    return wanted.empty() ? InvalidArgument(config.path, " is one model, so it is only version 1")
                          : model.status.versions[1].error;
  }

  const ModelServerOptions& options_;
  const Loader loader_;
  Metrics& metrics_;

  mutable std::mutex catalog_mutex_;
  std::shared_ptr<const Catalog> catalog_;

  // It is held while versions load, so requests never take it.
  std::mutex mutex_;
  std::map<std::string, Model> models_;
  // Those that requests may still use.
  std::vector<std::shared_ptr<const Version>> retired_;
  bool is_settling_ = false;
  bool is_stopped_ = false;
  std::jthread poller_;
};

Repository::Repository(const ModelServerOptions& options, Loader loader, Metrics& metrics)
    : watcher_(std::make_unique<Watcher>(options, std::move(loader), metrics)) {}

Repository::~Repository() { Stop(); }

Status Repository::SetModels(const std::vector<ModelConfig>& models) {
  return watcher_->SetModels(models);
}

void Repository::Poll() { watcher_->Poll(/*looks_at_folders=*/true); }
void Repository::Stop() { watcher_->Stop(); }
std::shared_ptr<const Catalog> Repository::catalog() const { return watcher_->catalog(); }

StatusOr<std::shared_ptr<const ModelStatus>> Repository::Find(const std::string& name) const {
  const std::shared_ptr<const Catalog> all = catalog();
  const auto found = all->find(name);
  if (found != all->end()) return std::shared_ptr<const ModelStatus>(all, &found->second);
  const auto name_of = [](std::string* out, const auto& each) { *out += each.first; };
  return NotFound("there is no model '", name.substr(0, 200),
                  "'; the models are: ", absl::StrJoin(*all, ", ", name_of));
}

bool Repository::is_ready() const {
  const std::shared_ptr<const Catalog> all = catalog();
  return !all->empty() && std::ranges::all_of(*all, [](const auto& each) {
    return each.second.latest() != nullptr;
  });
}

}  // namespace runnel::serving::internal
