#include "runnel/training/tables/occurrence.h"

#include <algorithm>

#include "runnel/core/base/errors.h"

namespace runnel::trees {
namespace {

std::string Quoted(std::string_view text) {
  size_t size = std::min<size_t>(text.size(), 80);
  // Not within a character.
  while (size > 0 && size < text.size() && (text[size] & 0xC0) == 0x80) --size;
  return absl::StrCat("'", text.substr(0, size), size < text.size() ? "...'" : "'");
}

}  // namespace

std::string Occurrence::place() const {
  return absl::StrCat(unit, " ", line, ", column '", column, "'");
}

std::string Occurrence::ToString() const { return place() + " has " + Quoted(text); }

Status StraysError(std::span<const Occurrence> strays, std::string_view what,
                   const ColumnRequest& request) {
  std::string others;
  std::string flags;
  for (size_t i = 0; i < std::min(strays.size(), kMostStrays); ++i) {
    absl::StrAppend(&flags, " --missing ", Quoted(strays[i].text));
    if (i == 0) continue;
    absl::StrAppend(&others, i == 1 ? "; nor is " : ", ", Quoted(strays[i].text), " (",
                    strays[i].unit, " ", strays[i].line, ")");
  }
  const bool is_free = request.kind == ColumnRequest::kAny;
  return InvalidArgument(
      strays[0].ToString(), ", which is not ", what,
      is_free                                         ? " as others there are"
      : request.format.kind != ColumnFormat::kUnknown ? " as those in training were"
                                                      : "",
      others, strays.size() > kMostStrays ? ", and more" : "",
      "; if that means a missing value, give", flags,
      is_free
          ? absl::StrCat(", and if the column holds categories, --categorical '", request.name, "'")
          : "");
}

Status GapError(const Occurrence& first, int64_t rows) {
  return InvalidArgument(first.place(), " has no value, and needs one",
                         rows > 1 ? absl::StrCat("; so it is in ", rows, " rows") : "");
}

}  // namespace runnel::trees
