#include "runnel/trees/import/import.h"

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>

#include "runnel/core/io/file_formats.h"
#include "runnel/trees/import/foreign_forest.h"

namespace runnel::trees {
namespace {

Status OtherFormat(std::string_view what) {
  return InvalidArgument("it is ", what,
                         "; Runnel reads what save_model writes, in XGBoost as .json or .ubj, and "
                         "in LightGBM as text");
}

StatusOr<StoredForest> Import(std::string_view bytes) {
  const std::string_view text =
      absl::StripLeadingAsciiWhitespace(absl::StripPrefix(bytes, "\xEF\xBB\xBF"));
  if (text.starts_with("tree\n") || text.starts_with("tree\r\n"))
    return ToStoredForest(ReadLightgbm(text));
  if (text.starts_with('{')) {
    // There, the type of the first key's length follows.
    const bool is_ubjson = text.size() > 1 && absl::ascii_isalpha(text[1]);
    const Document document = is_ubjson ? Document::OfUbjson(text) : Document::OfJson(text);
    if (document.Find("learner") != nullptr) return ToStoredForest(ReadXgboost(document));
    return OtherFormat(document.Find("tree_info") != nullptr ? "a dump of a LightGBM model"
                                                             : "JSON, but no model of XGBoost's");
  }
  if (text.starts_with("booster[") || (text.starts_with('[') && text.find("nodeid") < 100))
    return OtherFormat("a dump of an XGBoost model");
  if (text.starts_with("binf")) return OtherFormat("in XGBoost's old binary format");
  return NameFormatOfBytes(OtherFormat("not a model of trees"), bytes,
                           "what XGBoost's or LightGBM's save_model writes");
}

}  // namespace

StatusOr<StoredForest> ImportForest(std::string_view bytes) {
  return CatchExceptions([&] { return Import(bytes); });
}

}  // namespace runnel::trees
