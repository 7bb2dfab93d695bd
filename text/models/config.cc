#include "runnel/text/models/config.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "runnel/core/base/errors.h"
#include "runnel/core/io/safetensors/companions.h"

namespace runnel::text {
namespace {

using Json = nlohmann::json;

struct Document {
  std::string path;
  Json root;
  Status status = {};
};

}  // namespace

struct Config::State {
  std::shared_ptr<Document> document;
  // Null for a section that is missing.
  const Json* value = nullptr;
  // The keys that lead here, with dots between them.
  std::string trail = {};

  // Null if it is missing, or is JSON's null.
  const Json* Find(std::string_view key) const {
    const Json* found = value;
    if (value != nullptr && !key.empty()) {
      const auto member = value->find(key);
      found = member == value->end() ? nullptr : &*member;
    }
    return found != nullptr && !found->is_null() ? found : nullptr;
  }

  std::string NameOf(std::string_view key) const {
    return absl::StrCat(trail, trail.empty() || key.empty() ? "" : ".", key);
  }

  std::string TextOf(std::string_view key) const {
    constexpr size_t kLongest = 100;
    const Json* const found = Find(key);
    if (found == nullptr) return "missing";
    const std::string text = found->dump(-1, ' ', /*ensure_ascii=*/true);
    return text.size() > kLongest ? text.substr(0, kLongest) + "..." : text;
  }

  void Fail(const Status& error) const {
    if (document->status.ok()) document->status = error.WithContext(document->path);
  }

  void Demand(bool holds, std::string_view key, std::string_view what) const {
    if (holds || !document->status.ok()) return;
    Fail(InvalidArgument("'", NameOf(key), "' must be ", what, ", but is ", TextOf(key)));
  }

  // After an error it gives `harmless`.
  template <typename T>
  T Get(std::string_view key, const std::optional<T>& fallback, bool (*suits)(const Json&),
        std::string_view what, const T& harmless) const {
    const Json* const found = Find(key);
    if (found == nullptr && fallback) return *fallback;
    if (found != nullptr && suits(*found)) return found->get<T>();
    Demand(false, key, what);
    return harmless;
  }

  Config Inner(std::string_view key, const Json* inner) const {
    return Config(std::make_shared<State>(document, inner, NameOf(key)));
  }
};

Config::Config() : state_(std::make_shared<State>(std::make_shared<Document>())) {}

StatusOr<Config> Config::Read(const std::string& path) {
  RUNNEL_ASSIGN_OR_RETURN(Json root, safetensors::ReadJson(path));
  if (!root.is_structured()) return DataLoss(path, " has no settings");
  const auto document = std::make_shared<Document>(path, std::move(root));
  return Config(std::make_shared<State>(document, &document->root));
}

bool Config::Has(std::string_view key) const { return state_->Find(key) != nullptr; }

bool Config::IsNull(std::string_view key) const {
  return !Has(key) && state_->value != nullptr && state_->value->contains(key);
}

int64_t Config::Size(std::string_view key, std::optional<int64_t> fallback) const {
  const auto suits = [](const Json& x) {
    return x.is_number_unsigned() && x.get<uint64_t>() >= 1 && x.get<uint64_t>() <= INT32_MAX;
  };
  return state_->Get<int64_t>(key, fallback, suits, "a positive integer below 2^31", 1);
}

int64_t Config::Index(std::string_view key, std::optional<int64_t> fallback) const {
  const auto suits = [](const Json& x) {
    return x.is_number_unsigned() && x.get<uint64_t>() <= INT32_MAX;
  };
  return state_->Get<int64_t>(key, fallback, suits, "an integer from 0 and below 2^31", 0);
}

double Config::Number(std::string_view key, std::optional<double> fallback) const {
  const auto suits = [](const Json& x) { return x.is_number() && x.get<double>() >= 0; };
  return state_->Get<double>(key, fallback, suits, "a number that is not negative", 1);
}

bool Config::Flag(std::string_view key, bool fallback) const {
  const auto suits = [](const Json& x) { return x.is_boolean(); };
  return state_->Get<bool>(key, fallback, suits, "true or false", fallback);
}

std::string Config::Text(std::string_view key, const std::optional<std::string>& fallback) const {
  const auto suits = [](const Json& x) { return x.is_string(); };
  return state_->Get<std::string>(key, fallback, suits, "a string", "");
}

Config Config::Section(std::string_view key) const {
  const Json* const found = state_->Find(key);
  Demand(found == nullptr || found->is_object(), key, "an object");
  return state_->Inner(key, found);
}

std::vector<Config> Config::Items(std::string_view key) const {
  constexpr size_t kMostItems = 4096;
  const Json* const found = state_->Find(key);
  if (found == nullptr) return {};
  if (!found->is_array()) return {state_->Inner(key, found)};
  Demand(found->size() <= kMostItems, key, absl::StrCat("a list of at most ", kMostItems));
  std::vector<Config> items;
  for (size_t i = 0; i < found->size() && status().ok(); ++i)
    items.push_back(state_->Inner(key, &(*found)[i]));
  return items;
}

void Config::Refuse(std::string_view key) const {
  if (!status().ok()) return;
  state_->Fail(
      Unimplemented("'", state_->NameOf(key), "' = ", state_->TextOf(key), " is not supported"));
}

void Config::RefuseUnless(std::string_view key, std::string_view only) const {
  const Json* const found = state_->Find(key);
  if (found != nullptr && *found != Json::parse(only, nullptr, /*allow_exceptions=*/false))
    Refuse(key);
}

void Config::RefuseOthersThan(std::initializer_list<std::string_view> keys) const {
  if (!Has("")) return;
  Demand(state_->value->is_object(), "", "an object");
  for (const auto& member : state_->value->items()) {
    if (!member.value().is_null() && std::ranges::count(keys, member.key()) == 0)
      Refuse(member.key());
  }
}

void Config::Demand(bool holds, std::string_view key, std::string_view what) const {
  state_->Demand(holds, key, what);
}

Status Config::status() const { return state_->document->status; }

}  // namespace runnel::text
