#include "runnel/trees/import/document.h"

#include <algorithm>
#include <cmath>

#include <nlohmann/json.hpp>

#include "runnel/core/base/errors.h"

namespace runnel::trees {
namespace {

using Json = nlohmann::json;

constexpr size_t kMaxNesting = 32;
// A tree of XGBoost's has about 22.
constexpr int64_t kMaxItems = 1 << 23;

class Builder final : public Json::json_sax_t {
 public:
  explicit Builder(size_t bytes) : numbers_left_(bytes) {}

  Document Take() { return top_.items.empty() ? Document() : std::move(top_.items[0]); }

  bool null() override { return AddNumber(NAN); }
  bool boolean(bool value) override {
    open_.back()->has_booleans = true;
    return AddNumber(value ? 1 : 0);
  }
  bool number_integer(int64_t value) override { return AddNumber(static_cast<double>(value)); }
  bool number_unsigned(uint64_t value) override { return AddNumber(static_cast<double>(value)); }
  bool number_float(double value, const std::string& /*text*/) override { return AddNumber(value); }
  bool binary(Json::binary_t& /*bytes*/) override { return null(); }
  bool string(std::string& text) override {
    AddItem().text = text;
    return true;
  }
  bool key(std::string& text) override {
    open_.back()->keys.push_back(text);
    return true;
  }
  bool start_object(size_t /*size*/) override { return Open(); }
  bool start_array(size_t /*size*/) override { return Open(); }
  bool end_object() override { return Close(); }
  bool end_array() override { return Close(); }
  bool parse_error(size_t /*place*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    // The message ends with the last token, however long.
    throw StatusError(DataLoss(std::string_view(error.what()).substr(0, 250)));
  }

 private:
  Document& AddItem() {
    if (++items_ > kMaxItems)
      throw StatusError(ResourceExhausted("it has over 2^23 objects, lists and texts"));
    return open_.back()->items.emplace_back();
  }

  bool AddNumber(double value) {
    // UBJSON can declare any number of nulls in a few bytes.
    if (numbers_left_-- == 0) throw StatusError(DataLoss("it has more values than bytes"));
    (open_.back()->keys.empty() ? *open_.back() : AddItem()).numbers.push_back(value);
    return true;
  }

  bool Open() {
    if (open_.size() > kMaxNesting)
      throw StatusError(DataLoss("it is nested over ", kMaxNesting, " deep"));
    open_.push_back(&AddItem());
    return true;
  }

  bool Close() {
    open_.pop_back();
    return true;
  }

  Document top_;
  std::vector<Document*> open_ = {&top_};
  size_t numbers_left_;
  int64_t items_ = 0;
};

Document Parse(std::string_view bytes, Json::input_format_t format) {
  Builder builder(bytes.size());
  Json::sax_parse(bytes.begin(), bytes.end(), &builder, format);
  return builder.Take();
}

std::string AsStandardJson(std::string_view text) {
  constexpr std::pair<std::string_view, std::string_view> kWords[] = {{"NaN", "null"},
                                                                      {"Infinity", "1e308"}};
  std::string standard;
  size_t copied = 0;
  bool is_quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') is_quoted = !is_quoted;
    if (is_quoted) {
      i += text[i] == '\\' ? 1 : 0;
      continue;
    }
    for (const auto& [word, replacement] : kWords) {
      if (text[i] != word[0] || !text.substr(i).starts_with(word)) continue;
      standard.append(text.substr(copied, i - copied)).append(replacement);
      copied = i + word.size();
      i = copied - 1;
    }
  }
  standard.append(text.substr(copied));
  return standard;
}

}  // namespace

Document Document::OfJson(std::string_view text) {
  return Parse(AsStandardJson(text), Json::input_format_t::json);
}

Document Document::OfUbjson(std::string_view bytes) {
  return Parse(bytes, Json::input_format_t::ubjson);
}

const Document* Document::Find(std::string_view key) const {
  const auto found = std::ranges::find(keys, key);
  return found == keys.end() ? nullptr : &items[found - keys.begin()];
}

const Document& Document::operator[](std::string_view key) const {
  const Document* const member = Find(key);
  if (member == nullptr) throw StatusError(DataLoss("'", key, "' is missing"));
  return *member;
}

}  // namespace runnel::trees
