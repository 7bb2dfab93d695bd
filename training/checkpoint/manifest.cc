// {"version": 2, "unbuilt_layers": ["dense_2/"],
//  "owners": [{"kind": "optimizer", "ordinal": 0, "algorithm": "Adam",
//              "variables": [[0, "w"]], "entries": [[0, "w/Adam", "w/Adam"]]}]}
//
// A number before a name is that of a variable's owner: 0 for the Scope, and from 1 for those in
// the list. Names have C's escapes, since they need not be UTF-8.

#include "runnel/training/checkpoint/manifest.h"

#include <algorithm>

#include <absl/strings/escaping.h>
#include <nlohmann/json.hpp>

#include "runnel/core/base/errors.h"

namespace runnel::training {
namespace {

using internal::Manifest;
using internal::Owner;
using internal::OwnerKind;
using internal::StateKey;
using nlohmann::json;

constexpr int kVersion = 2;
constexpr std::array<std::string_view, 3> kKinds = {"model", "function", "optimizer"};

std::string NameIn(const json& text) {
  std::string name;
  if (!absl::CUnescape(text.get<std::string>(), &name))
    throw StatusError(DataLoss("a name has an invalid escape"));
  return name;
}

int OwnerIn(const json& number, const json& owners) {
  if (number.get<uint64_t>() > owners.size()) throw StatusError(DataLoss("an owner is not listed"));
  return number.get<int>();
}

StatusOr<Manifest> Decode(const json& all) {
  if (all.at("version") > kVersion)
    return Unimplemented("it needs a reader of format version ", all.at("version").dump());
  Manifest manifest;
  for (const json& prefix : all.at("unbuilt_layers"))
    manifest.unbuilt_layers.insert(NameIn(prefix));
  const json& owners = all.at("owners");
  for (int number = 1; const json& stored : owners) {
    const auto* const kind = std::ranges::find(kKinds, stored.at("kind").get<std::string>());
    if (kind == kKinds.end()) return DataLoss("an owner is of no known kind");
    Owner& owner = manifest.owners[number] = {static_cast<OwnerKind>(kind - kKinds.begin()),
                                              stored.at("ordinal").get<int64_t>(),
                                              {},
                                              NameIn(stored.at("algorithm"))};
    for (const json& row : stored.at("variables"))
      owner.variables.insert({OwnerIn(row.at(0), owners), NameIn(row.at(1))});
    for (const json& row : stored.at("entries"))
      manifest.entries[{number, NameIn(row.at(1)), OwnerIn(row.at(0), owners)}] = NameIn(row.at(2));
    ++number;
  }
  return manifest;
}

}  // namespace

std::vector<int> InOrderOfCreation(const Manifest& manifest) {
  std::vector<int> order;
  order.reserve(manifest.owners.size());
  for (const auto& [number, owner] : manifest.owners) order.push_back(number);
  std::ranges::stable_sort(order, {}, [&](int number) {
    const Owner& owner = manifest.owners.at(number);
    return std::pair(owner.kind, owner.ordinal);
  });
  return order;
}

std::string EncodeManifest(const Manifest& manifest) {
  const std::vector<int> order = InOrderOfCreation(manifest);
  std::map<int, size_t> places = {{internal::kScopeOwner, 0}};
  for (size_t i = 0; i < order.size(); ++i) places[order[i]] = i + 1;

  std::map<int, std::set<std::tuple<size_t, std::string, std::string>>> entries;
  for (const auto& [key, entry] : manifest.entries) {
    entries[key.owner].emplace(places.at(key.variable_owner), absl::CEscape(key.name),
                               absl::CEscape(entry));
  }
  json all = {{"version", kVersion}, {"unbuilt_layers", json::array()}, {"owners", json::array()}};
  for (const std::string& prefix : manifest.unbuilt_layers)
    all["unbuilt_layers"].push_back(absl::CEscape(prefix));
  for (const int number : order) {
    const Owner& owner = manifest.owners.at(number);
    std::set<std::tuple<size_t, std::string>> variables;
    for (const StateKey& key : owner.variables)
      variables.emplace(places.at(key.owner), absl::CEscape(key.name));
    all["owners"].push_back({{"kind", kKinds.at(static_cast<size_t>(owner.kind))},
                             {"ordinal", owner.ordinal},
                             {"algorithm", absl::CEscape(owner.algorithm)},
                             {"variables", variables},
                             {"entries", entries[number]}});
  }
  return all.dump();
}

StatusOr<Manifest> DecodeManifest(std::string_view text) {
  try {
    return Decode(json::parse(text));
  } catch (const json::exception& error) {
    return DataLoss(error.what());
  } catch (const StatusError& error) {
    return error.status();
  }
}

}  // namespace runnel::training
