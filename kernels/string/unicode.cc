// Ops that see strings as characters.

#include <absl/strings/ascii.h>
#include <utf8proc.h>

#include "runnel/kernels/string/each_string.h"
#include "runnel/kernels/support/broadcast_iterator.h"
#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

constexpr int32_t kReplacement = 0xFFFD;

// How many bytes at the front of `text`, which are no character, count as one error: the longest
// run that some character begins with, or else one. Unicode calls that a maximal subpart.
size_t SizeOfError(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0xE0 || lead > 0xF4 || text.size() < 2) return 1;
  // The narrower ranges rule out overlong forms, surrogates and what is past U+10FFFF.
  const int lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  const int highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  const auto second = static_cast<uint8_t>(text[1]);
  if (second < lowest || second > highest) return 1;
  return text.size() > 2 && (text[2] & 0xC0) == 0x80 ? 3 : 2;
}

// Takes one character off the front, or one error, for which it gives -1.
int32_t TakeCharacter(std::string_view& text) {
  int32_t code = -1;
  const utf8proc_ssize_t size =
      utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &code);
  text.remove_prefix(size > 0 ? static_cast<size_t>(size) : SizeOfError(text));
  return size > 0 ? code : -1;
}

void AppendCharacter(std::string& text, int32_t code) {
  std::array<uint8_t, 4> bytes;
  text.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(code, bytes.data()));
}

template <bool Upper>
Status ChangeCase(KernelContext& ctx) {
  const bool only_ascii = ctx.attrs().Get<std::string>("encoding").empty();
  return EachString<std::string>(ctx, [&](std::string_view text) {
    if (only_ascii) return Upper ? absl::AsciiStrToUpper(text) : absl::AsciiStrToLower(text);
    std::string changed;
    while (!text.empty()) {
      const int32_t code = TakeCharacter(text);
      AppendCharacter(changed, code < 0 ? kReplacement
                               : Upper  ? utf8proc_toupper(code)
                                        : utf8proc_tolower(code));
    }
    return changed;
  });
}
RUNNEL_KERNEL("StringLower", ChangeCase<false>);
RUNNEL_KERNEL("StringUpper", ChangeCase<true>);

// Counts bytes, or the bytes that are not the rest of a character.
class Units {
 public:
  explicit Units(const Attrs& attrs) : bytes_(attrs.Get<std::string>("unit") == "BYTE") {}

  int64_t Count(std::string_view text) const {
    return bytes_ ? std::ssize(text) : std::ranges::count_if(text, Begins);
  }

  // The size in bytes of the first `count`, or of all.
  size_t Span(std::string_view text, uint64_t count) const {
    if (bytes_) return std::min(count, text.size());
    size_t size = 0;
    for (; size < text.size(); ++size) {
      if (Begins(text[size]) && count-- == 0) break;
    }
    return size;
  }

 private:
  static bool Begins(char byte) { return (byte & 0xC0) != 0x80; }

  bool bytes_;
};

RUNNEL_KERNEL(
    "StringLength", +[](KernelContext& ctx) {
      return EachString<int32_t>(ctx, [units = Units(ctx.attrs())](std::string_view text) {
        return static_cast<int32_t>(units.Count(text));
      });
    });

Status Substring(KernelContext& ctx) {
  const Units units(ctx.attrs());
  const std::array shapes = {ctx.input(0).shape(), ctx.input(1).shape()};
  const BroadcastIterator iterator(ctx.output(0).shape(), shapes);
  const Indices starts(ctx.input(1));
  const Indices lengths(ctx.input(2));
  Status status;
  iterator.ForEachRow(0, iterator.size(), [&](const BroadcastIterator::Row& row) {
    for (int64_t i = 0; i < row.count && status.ok(); ++i) {
      std::string_view text =
          ctx.input<std::string>(0)[row.offsets[0] + (iterator.repeats_in_row(0) ? 0 : i)];
      const int64_t at = row.offsets[1] + (iterator.repeats_in_row(1) ? 0 : i);
      const int64_t size = units.Count(text);
      if (starts[at] < -size || starts[at] > size)
        status = InvalidArgument("a string of length ", size, " has no position ", starts[at]);
      text.remove_prefix(units.Span(text, starts[at] < 0 ? starts[at] + size : starts[at]));
      ctx.output<std::string>(0)[row.position + i] = text.substr(0, units.Span(text, lengths[at]));
    }
  });
  return status;
}
RUNNEL_KERNEL("Substr", Substring);

// What the attribute `errors` makes of a character that is not valid: another, or -1 for none.
StatusOr<int32_t> Mend(const Attrs& attrs) {
  const std::string& policy = attrs.Get<std::string>("errors");
  const int64_t replacement = attrs.Get<int64_t>("replacement_char");
  if (policy == "strict") return InvalidArgument("a character is not valid Unicode");
  if (replacement < 0 || replacement > 0x10FFFF)
    return InvalidArgument("replacement_char is no character");
  return policy == "ignore" ? -1 : static_cast<int32_t>(replacement);
}

Status Decode(KernelContext& ctx) {
  const int32_t lowest = ctx.attrs().Get<bool>("replace_control_characters") ? ' ' : 0;
  std::vector<int32_t> codes;
  Integers splits = {0};
  for (std::string_view text : ctx.input<std::string>(0)) {
    while (!text.empty()) {
      int32_t code = TakeCharacter(text);
      if (code < lowest) {
        RUNNEL_ASSIGN_OR_RETURN(code, Mend(ctx.attrs()));
      }
      if (code >= 0) codes.push_back(code);
    }
    splits.push_back(std::ssize(codes));
  }
  RUNNEL_RETURN_IF_ERROR(SetIndexOutput(ctx, 0, splits));
  return SetOutputValues(ctx, 1, std::move(codes));
}
RUNNEL_KERNEL("UnicodeDecode", Decode);

Status Encode(KernelContext& ctx) {
  const std::span<const int32_t> codes = ctx.input<int32_t>(0);
  RUNNEL_ASSIGN_OR_RETURN(const Indices splits, ReadSplits(ctx.input(1), std::ssize(codes)));
  for (int64_t row = 0; row + 1 < splits.size(); ++row) {
    for (int32_t code : codes.subspan(splits[row], splits[row + 1] - splits[row])) {
      if (!utf8proc_codepoint_valid(code)) {
        RUNNEL_ASSIGN_OR_RETURN(code, Mend(ctx.attrs()));
      }
      if (code >= 0) AppendCharacter(ctx.output<std::string>(0)[row], code);
    }
  }
  return OkStatus();
}
RUNNEL_KERNEL("UnicodeEncode", Encode);

}  // namespace
}  // namespace runnel
