// The settings in a model's JSON file, such as config.json.

#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runnel/core/base/status.h"

namespace runnel::text {

// As with a Scope, settings are read without checks, and status() is then checked once. One that is
// missing or null has its fallback, and is an error if there is none. Copies and sections share
// the first error. For one thread at a time.
class Config {
 public:
  // With no settings.
  Config();
  static StatusOr<Config> Read(const std::string& path);

  bool Has(std::string_view key) const;
  bool IsNull(std::string_view key) const;

  // In [1, 2^31).
  int64_t Size(std::string_view key, std::optional<int64_t> fallback = {}) const;
  // In [0, 2^31).
  int64_t Index(std::string_view key, std::optional<int64_t> fallback = {}) const;
  // Not negative.
  double Number(std::string_view key, std::optional<double> fallback = {}) const;
  bool Flag(std::string_view key, bool fallback) const;
  std::string Text(std::string_view key, const std::optional<std::string>& fallback = {}) const;

  // An object inside this one. It has no settings if it is missing.
  Config Section(std::string_view key) const;
  // The items of a list, or else the one value. Each item is itself read with the key "".
  std::vector<Config> Items(std::string_view key) const;

  // These record UNIMPLEMENTED, naming the setting: always, if it has any value but that of the
  // JSON text `only`, or if it is not listed.
  void Refuse(std::string_view key) const;
  void RefuseUnless(std::string_view key, std::string_view only) const;
  void RefuseOthersThan(std::initializer_list<std::string_view> keys) const;
  // Records INVALID_ARGUMENT: "KEY must be `what`".
  void Demand(bool holds, std::string_view key, std::string_view what) const;

  Status status() const;

 private:
  struct State;
  explicit Config(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

}  // namespace runnel::text
