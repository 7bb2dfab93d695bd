// Regular expressions, by RE2.

#include <re2/re2.h>

#include "runnel/kernels/string/each_string.h"
#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

using Regex = std::shared_ptr<const RE2>;

StatusOr<Regex> Compile(const std::string& pattern) {
  auto regex = std::make_shared<const RE2>(pattern, RE2::Quiet);
  if (!regex->ok()) return InvalidArgument("the pattern is not valid: ", regex->error());
  return regex;
}

// A pattern that is an attribute or a constant is compiled once.
PrepareFunction WithRegex(Status (*use)(const KernelContext&, const RE2&)) {
  return [use](PrepareContext& ctx) -> StatusOr<Kernel> {
    Regex fixed;
    if (ctx.num_inputs() == 1 || ctx.constant(1) != nullptr) {
      RUNNEL_ASSIGN_OR_RETURN(
          fixed, Compile(ctx.num_inputs() == 1 ? ctx.attrs().Get<std::string>("pattern")
                                               : *ctx.constant(1)->scalar<std::string>()));
    }
    return [use, fixed](KernelContext& run) -> Status {
      RUNNEL_ASSIGN_OR_RETURN(const Regex regex,
                              fixed ? fixed : Compile(run.input<std::string>(1)[0]));
      return use(run, *regex);
    };
  };
}

Status Match(const KernelContext& ctx, const RE2& regex) {
  return EachString<bool>(ctx,
                          [&](const std::string& text) { return RE2::FullMatch(text, regex); });
}
RUNNEL_KERNEL("RegexFullMatch", WithRegex(Match));
RUNNEL_KERNEL("StaticRegexFullMatch", WithRegex(Match));

Status Replace(const KernelContext& ctx, const RE2& regex) {
  const std::string& rewrite = ctx.num_inputs() == 1 ? ctx.attrs().Get<std::string>("rewrite")
                                                     : ctx.input<std::string>(2)[0];
  if (std::string error; !regex.CheckRewriteString(rewrite, &error))
    return InvalidArgument("the replacement is not valid: ", error);
  const bool all = ctx.attrs().Get<bool>("replace_global");
  return EachString<std::string>(ctx, [&](std::string text) {
    if (all) {
      RE2::GlobalReplace(&text, regex, rewrite);
    } else {
      RE2::Replace(&text, regex, rewrite);
    }
    return text;
  });
}
RUNNEL_KERNEL("RegexReplace", WithRegex(Replace));
RUNNEL_KERNEL("StaticRegexReplace", WithRegex(Replace));

}  // namespace
}  // namespace runnel
