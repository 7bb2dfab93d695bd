#include "runnel/training/tables/requests.h"

#include <algorithm>

#include <absl/container/flat_hash_set.h>

#include "runnel/core/base/errors.h"
#include "runnel/training/tables/cells.h"
#include "runnel/trees/categories.h"
#include "runnel/trees/names.h"

namespace runnel::trees {
namespace {

// As pandas numbers them.
std::vector<std::string> MadeUnique(const std::vector<std::string>& names) {
  absl::flat_hash_set<std::string> taken(names.begin(), names.end());
  absl::flat_hash_map<std::string_view, int> last_numbers;
  std::vector<std::string> unique = names;
  for (size_t i = 0; i < names.size(); ++i) {
    const auto [last, is_first] = last_numbers.try_emplace(names[i], 0);
    if (is_first || names[i].empty()) continue;
    do {
      unique[i] = absl::StrCat(names[i], ".", ++last->second);
    } while (!taken.insert(unique[i]).second);
  }
  return unique;
}

// The file's names, with those of the unnamed requests in place of the ones that they take.
std::vector<std::string> NamedByPosition(std::vector<std::string> names,
                                         const TableOptions& options, Problems& problems) {
  if (std::ranges::none_of(options.columns, &ColumnRequest::is_unnamed)) return names;
  const NameIndex index(names);
  std::vector<bool> is_taken(names.size());
  std::vector<std::string> wanted;
  for (const ColumnRequest& column : options.columns) {
    const int place = index.Find(column.name);
    if (column.is_unnamed && place >= 0) return names;
    if (column.is_unnamed) wanted.push_back(column.name);
    if (place >= 0) is_taken[place] = true;
  }
  std::vector<size_t> others;
  for (size_t i = 0; i < names.size(); ++i) {
    if (is_taken[i] || names[i].empty()) continue;
    // pandas numbers columns from 0.
    if (ParseNumber(names[i], '.') && names[i] != absl::StrCat(others.size())) {
      problems.Add(InvalidArgument("its first row has '", names[i], "', where a header belongs"));
      return names;
    }
    others.push_back(i);
  }
  if (others.size() != wanted.size()) {
    problems.Add(InvalidArgument("the model's ", wanted.size(),
                                 " features have no names, so they take the columns in order, but "
                                 "there are ",
                                 others.size()));
    return names;
  }
  for (size_t i = 0; i < others.size(); ++i) names[others[i]] = wanted[i];
  return names;
}

void AddWords(const std::vector<std::string>& more, std::vector<std::string>& words) {
  for (const std::string& word : more) {
    if (std::ranges::count(words, word) == 0) words.push_back(word);
  }
}

void Complete(ColumnRequest& request, const TableOptions& options) {
  if (request.kind == ColumnRequest::kVerbatim) {
    request.kind = ColumnRequest::kText;
    request.format = {.not_missing = {std::begin(kMissingWords), std::end(kMissingWords)}};
    return;
  }
  AddWords(options.missing, request.format.missing);
  AddWords(options.not_missing, request.format.not_missing);
  if (request.kind == ColumnRequest::kIgnored || request.format.kind == ColumnFormat::kUnknown)
    return;
  // No tree splits on a column that was empty, so it may hold anything.
  request.kind =
      request.format.kind == ColumnFormat::kText || request.format.kind == ColumnFormat::kEmpty
          ? ColumnRequest::kText
          : ColumnRequest::kNumbers;
}

}  // namespace

std::vector<ColumnRequest> RequestsFor(const std::vector<std::string>& file_names,
                                       const TableOptions& options, Problems& problems) {
  const std::vector<std::string> names = NamedByPosition(file_names, options, problems);
  const std::vector<std::string> unique = MadeUnique(names);
  const NameIndex index(unique);
  std::vector<std::string> wanted;
  std::vector<const ColumnRequest*> given(names.size());
  for (const ColumnRequest& column : options.columns) {
    wanted.push_back(column.name);
    if (const int place = index.Find(column.name); place >= 0) given[place] = &column;
  }
  problems.Add(index.FindColumns(wanted).status());

  absl::flat_hash_map<std::string_view, std::vector<size_t>> places;
  for (size_t i = 0; i < names.size(); ++i) places[names[i]].push_back(i);
  std::vector<ColumnRequest> requests(names.size());
  for (size_t i = 0; i < names.size(); ++i) {
    const std::vector<size_t>& namesakes = places[names[i]];
    const auto count = static_cast<int>(namesakes.size());
    ColumnRequest& request = requests[i];
    if (given[i] != nullptr) {
      request = *given[i];
    } else if (!options.reads_other_columns || names[i].empty()) {
      request.kind = ColumnRequest::kIgnored;
    } else if (const ColumnRequest* first = given[namesakes[0]];
               first != nullptr && first->may_be_missing) {
      request.kind = first->kind;
    }
    // A namesake of the label must not become a feature unnoticed, nor stand in for one.
    const bool is_unclear =
        given[i] != nullptr && count > 1 && i == namesakes[0] &&
        (request.format.kind != ColumnFormat::kUnknown
             ? request.format.namesakes != count
             : options.reads_other_columns && !request.may_be_missing &&
                   std::ranges::any_of(namesakes, [&](size_t j) { return given[j] == nullptr; }));
    if (is_unclear) {
      problems.Add(
          InvalidArgument(count, " columns are named '", names[i], "'; rename the others",
                          options.reads_other_columns
                              ? absl::StrCat(", or give --ignore '", unique[namesakes[1]], "'")
                              : ""));
    }
    request.name = unique[i];
    request.format.namesakes = count;
    Complete(request, options);
  }
  return requests;
}

}  // namespace runnel::trees
