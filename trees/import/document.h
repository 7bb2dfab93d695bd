// JSON and UBJSON, read into one form that keeps long lists of numbers compact.

#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace runnel::trees {

// An object, a list or a text. What does not apply is empty. Errors are thrown as StatusError.
struct Document {
  // These take NaN and Infinity too, as XGBoost and Python write them.
  static Document OfJson(std::string_view text);
  static Document OfUbjson(std::string_view bytes);

  // Null if there is no such member.
  const Document* Find(std::string_view key) const;
  // DATA_LOSS if there is none.
  const Document& operator[](std::string_view key) const;

  std::string text = {};
  // A list's numbers. Null is NaN, and true and false are 1 and 0.
  std::vector<double> numbers = {};
  bool has_booleans = false;
  // A list's other elements, or the values of an object's keys.
  std::vector<Document> items = {};
  std::vector<std::string> keys = {};
};

}  // namespace runnel::trees
