// Between strings and numbers.

#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_split.h>

#include "runnel/core/framework/tensor_text.h"
#include "runnel/kernels/string/each_string.h"
#include "runnel/kernels/string/hashes.h"
#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

template <typename T>
Status ToNumber(KernelContext& ctx) {
  return EachString<T>(ctx, [](std::string_view text) -> StatusOr<T> {
    T number = 0;
    bool parsed = false;
    if constexpr (std::is_integral_v<T>) parsed = absl::SimpleAtoi(text, &number);
    if constexpr (std::is_same_v<T, float>) parsed = absl::SimpleAtof(text, &number);
    if constexpr (std::is_same_v<T, double>) parsed = absl::SimpleAtod(text, &number);
    if (parsed) return number;
    return InvalidArgument("'", text.substr(0, 80), "' is not a number of type ", kDTypeOf<T>);
  });
}

using WideTypes = TypeList<float, double, int32_t, int64_t, uint32_t, uint64_t>;

RUNNEL_KERNEL("StringToNumber", [](PrepareContext& ctx) {
  return PrepareForType<WideTypes>(ctx, ctx.output_dtype(0),
                                   []<typename T> { return &ToNumber<T>; });
});

template <typename T>
Status AsString(KernelContext& ctx) {
  constexpr int64_t kLongest = 1 << 16;
  const Attrs& attrs = ctx.attrs();
  const int64_t width = attrs.Get<int64_t>("width");
  const int64_t precision = attrs.Get<int64_t>("precision");
  const bool scientific = attrs.Get<bool>("scientific");
  const bool shortest = attrs.Get<bool>("shortest");
  if (width > kLongest || precision > kLongest)
    return InvalidArgument("the width and the precision have a limit of ", kLongest);
  if (std::is_floating_point_v<T> ? scientific && shortest
                                  : scientific || shortest || precision >= 0) {
    return InvalidArgument("those options do not go together, or with ", kDTypeOf<T>);
  }
  const char* const conversion = std::is_same_v<T, std::string> ? "s"
                                 : std::is_integral_v<T>        ? "d"
                                 : scientific                   ? "e"
                                 : shortest                     ? "g"
                                                                : "f";
  const std::string format =
      absl::StrCat("%", attrs.Get<std::string>("fill"), width > 0 ? absl::StrCat(width) : "",
                   precision >= 0 ? absl::StrCat(".", precision) : "", conversion);
  const std::span<const T> input = ctx.input<T>(0);
  const std::span<std::string> output = ctx.output<std::string>(0);
  for (size_t i = 0; i < input.size(); ++i) {
    if constexpr (std::is_same_v<T, bool>) {
      output[i] = input[i] ? "true" : "false";
    } else if (!absl::FormatUntyped(&output[i], absl::UntypedFormatSpec(format),
                                    {absl::FormatArg(input[i])})) {
      return InvalidArgument("'", format, "' is not a format");
    }
  }
  return OkStatus();
}
using PrintedTypes = TypeList<float, double, int32_t, int64_t, uint64_t, bool, std::string>;
RUNNEL_TYPED_KERNEL("AsString", AsString, PrintedTypes);

Status Format(KernelContext& ctx) {
  const std::vector<std::string_view> pieces = absl::StrSplit(
      ctx.attrs().Get<std::string>("template"), ctx.attrs().Get<std::string>("placeholder"));
  if (std::ssize(pieces) != ctx.num_inputs() + 1)
    return InvalidArgument("the template must have a placeholder for each input");
  std::string& text = ctx.output<std::string>(0)[0] = pieces[0];
  const int64_t edge = ctx.attrs().Get<int64_t>("summarize");
  for (int i = 0; i < ctx.num_inputs(); ++i)
    absl::StrAppend(&text, TensorFlowText(ctx.input(i), edge), pieces[i + 1]);
  return OkStatus();
}
RUNNEL_KERNEL("StringFormat", Format);

template <typename Hash>
Status ToBucket(const KernelContext& ctx, const Hash& hash) {
  const uint64_t buckets = ctx.attrs().Get<int64_t>("num_buckets");
  return EachString<int64_t>(
      ctx, [&](std::string_view text) { return static_cast<int64_t>(hash(text) % buckets); });
}

RUNNEL_KERNEL(
    "StringToHashBucketFast", +[](KernelContext& ctx) { return ToBucket(ctx, Fingerprint); });
RUNNEL_KERNEL(
    "StringToHashBucketStrong", +[](KernelContext& ctx) {
      const Integers& key = ctx.attrs().Get<Integers>("key");
      return ToBucket(ctx, [&](std::string_view text) { return SipHash(key[0], key[1], text); });
    });

RUNNEL_KERNEL(
    "EncodeBase64", +[](KernelContext& ctx) {
      return EachString<std::string>(ctx,
                                     [pads = ctx.attrs().Get<bool>("pad")](std::string_view bytes) {
                                       std::string text = absl::WebSafeBase64Escape(bytes);
                                       if (pads) text.resize(RoundUp(std::ssize(text), 4), '=');
                                       return text;
                                     });
    });

RUNNEL_KERNEL(
    "DecodeBase64", +[](KernelContext& ctx) {
      return EachString<std::string>(ctx, [](std::string_view text) -> StatusOr<std::string> {
        if (std::string bytes; absl::WebSafeBase64Unescape(text, &bytes)) return bytes;
        return InvalidArgument("a string is not in base64");
      });
    });

}  // namespace
}  // namespace runnel
