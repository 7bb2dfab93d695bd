#include "runnel/text/tokenizers/json.h"

#include <algorithm>
#include <string>

#include <absl/strings/escaping.h>
#include <nlohmann/json.hpp>

#include "runnel/core/base/errors.h"
#include "runnel/text/tokenizers/unicode.h"

namespace runnel::text::tokenizers {
namespace {

using Json = nlohmann::json;

constexpr int kMaxDepth = 64;
constexpr size_t kMaxComponents = 256;

// Views carry no path, which would slow the reading of a vocabulary.
bool FindPath(const Json& from, const Json* target, std::string& path) {
  if (&from == target) return true;
  if (!from.is_structured()) return false;
  int64_t index = 0;
  for (auto child = from.begin(); child != from.end(); ++child, ++index) {
    if (!FindPath(*child, target, path)) continue;
    path.insert(0, from.is_array() ? absl::StrCat("[", index, "]") : "." + child.key());
    return true;
  }
  return false;
}

}  // namespace

Status CheckJsonDepth(std::string_view text) {
  int64_t depth = 0;
  bool is_quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      is_quoted = !is_quoted;
    } else if (is_quoted) {
      i += c == '\\';
    } else if (c == ']' || c == '}') {
      --depth;
    } else if ((c == '[' || c == '{') && ++depth > kMaxDepth) {
      return InvalidArgument("the JSON is nested more than ", kMaxDepth, " deep");
    }
  }
  return OkStatus();
}

JsonDocument::JsonDocument(std::string_view text)
    : root_(std::make_unique<Json>()), status_(CheckJsonDepth(text)) {
  if (!status_.ok()) return;
  try {
    *root_ = Json::parse(text);
  } catch (const Json::exception& error) {
    status_ = InvalidArgument("not JSON: ",
                              absl::CHexEscape(std::string_view(error.what()).substr(0, 200)));
  }
}

JsonDocument::~JsonDocument() = default;

bool JsonView::ok() const { return document_->status_.ok(); }
bool JsonView::exists() const { return missing_key_.empty() && !value_->is_null(); }
bool JsonView::is_array() const { return exists() && value_->is_array(); }
bool JsonView::is_string() const { return exists() && value_->is_string(); }

void JsonView::Fail(const Status& error) const {
  if (!ok() || error.ok()) return;
  std::string path;
  FindPath(*document_->root_, value_, path);
  if (!missing_key_.empty()) absl::StrAppend(&path, ".", missing_key_);
  if (path.starts_with('.')) path.erase(0, 1);
  document_->status_ = error.WithContext(path.empty() ? "the top level" : path);
}

bool JsonView::Expect(bool holds, std::string_view what) const {
  if (exists() && holds) return true;
  if (ok()) Fail(InvalidArgument(exists() ? "must be " : "is missing, and must be ", what));
  return false;
}

JsonView JsonView::operator[](std::string_view key) const {
  if (Expect(value_->is_object(), "an object")) {
    if (const auto member = value_->find(key); member != value_->end())
      return {document_, &*member};
  }
  return {document_, value_, key};
}

std::vector<JsonView> JsonView::Elements() const {
  std::vector<JsonView> elements;
  if (!Expect(value_->is_array(), "an array")) return elements;
  for (const Json& element : *value_) elements.push_back({document_, &element});
  return elements;
}

std::pair<JsonView, JsonView> JsonView::Pair() const {
  if (!Expect(value_->is_array() && value_->size() == 2, "an array of two")) return {*this, *this};
  return {{document_, &value_->front()}, {document_, &value_->back()}};
}

std::vector<std::pair<std::string_view, JsonView>> JsonView::Members() const {
  std::vector<std::pair<std::string_view, JsonView>> members;
  if (!Expect(value_->is_object(), "an object")) return members;
  for (const auto& [key, value] : value_->get_ref<const Json::object_t&>())
    members.emplace_back(key, JsonView(document_, &value));
  return members;
}

bool JsonView::Bool() const {
  return Expect(value_->is_boolean(), "true or false") && value_->get<bool>();
}

double JsonView::Number() const {
  return Expect(value_->is_number(), "a number") ? value_->get<double>() : 0;
}

int32_t JsonView::Index() const {
  const bool fits = value_->is_number_unsigned() && value_->get<uint64_t>() <= 1 << 30;
  return Expect(fits, "an integer from 0 to 2^30") ? value_->get<int32_t>() : 0;
}

std::string_view JsonView::String() const {
  if (!Expect(value_->is_string(), "a string")) return "";
  return value_->get_ref<const std::string&>();
}

std::string_view JsonView::Character() const {
  const std::string_view text = String();
  return Expect(CountCharacters(text) == 1, "one character") ? text : " ";
}

int JsonView::OneOf(std::initializer_list<std::string_view> names) const {
  const auto found = std::ranges::find(names, String());
  if (found != names.end()) return static_cast<int>(found - names.begin());
  Refuse();
  return 0;
}

void JsonView::AllowOnly(std::initializer_list<std::string_view> keys) const {
  for (const auto& [key, value] : Members()) {
    if (key != "type" && std::ranges::find(keys, key) == keys.end())
      value.Fail(Unimplemented("this setting is not supported"));
  }
}

void JsonView::Refuse() const { Fail(Unimplemented(Quoted(String()), " is not supported")); }

std::vector<JsonView> FlattenSequence(JsonView component, std::string_view key) {
  if (!component.exists()) return {};
  if (component["type"].String() != "Sequence") return {component};
  component.AllowOnly({key});
  std::vector<JsonView> all;
  for (const JsonView element : component[key].Elements()) {
    for (const JsonView inner : FlattenSequence(element, key)) all.push_back(inner);
    if (all.size() > kMaxComponents) {
      component.Fail(InvalidArgument("has more than ", kMaxComponents, " components"));
      return {};
    }
  }
  return all;
}

}  // namespace runnel::text::tokenizers
