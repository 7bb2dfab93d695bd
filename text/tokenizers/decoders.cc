#include "runnel/text/tokenizers/decoders.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

#include "runnel/text/tokenizers/pattern.h"
#include "runnel/text/tokenizers/pieces.h"
#include "runnel/text/tokenizers/pre_tokenizers.h"
#include "runnel/text/tokenizers/unicode.h"

namespace runnel::text::tokenizers {
namespace {

using MaybeToken = std::optional<std::string_view>;
using Emit = FunctionRef<Status(std::string_view)>;

Status JoinWithSpaces(MaybeToken token, StageState& state, Emit emit) {
  return token ? emit(absl::StrCat(state.index > 0 ? " " : "", *token)) : OkStatus();
}

// Makes one token of all.
Status Gather(MaybeToken token, StageState& state, Emit emit) {
  if (!token) return emit(state.held);
  state.held += *token;
  return OkStatus();
}

Status ByteLevel(MaybeToken token, StageState& state, Emit emit) {
  const std::string_view spelling = token.value_or("");
  const size_t before = state.held.size();
  for (size_t at = 0; at < spelling.size(); at += CharacterSize(spelling[at])) {
    const int byte = ByteOf(CharacterAt(spelling, at));
    if (byte < 0) {
      // An added token is plain text.
      state.held.replace(before, std::string::npos, spelling);
      break;
    }
    state.held += static_cast<char>(byte);
  }
  std::string text;
  state.held.erase(0, AppendRepaired(state.held, /*is_last=*/!token, text));
  return emit(text);
}

// A run of byte tokens is held to its end, since one wrong byte turns all of it into U+FFFD.
Status ByteFallback(MaybeToken token, StageState& state, Emit emit) {
  if (token && token->size() == 6 && token->starts_with("<0x") && token->ends_with('>')) {
    unsigned char byte = 0;
    const char* digits = &(*token)[3];
    if (std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2) {
      state.held += static_cast<char>(byte);
      return OkStatus();
    }
  }
  const std::string run = std::exchange(state.held, "");
  if (!CheckUtf8(run).ok()) {
    for (size_t i = 0; i < run.size(); ++i) RUNNEL_RETURN_IF_ERROR(emit(kReplacementCharacter));
  } else if (!run.empty()) {
    RUNNEL_RETURN_IF_ERROR(emit(run));
  }
  return token ? emit(*token) : OkStatus();
}

Stage WordPiece(JsonView json) {
  json.AllowOnly({"prefix", "cleanup"});
  return [prefix = std::string(json["prefix"].String()), cleans = json["cleanup"].Bool()](
             MaybeToken token, StageState& state, Emit emit) {
    static constexpr std::pair<std::string_view, std::string_view> kCleanups[] = {
        {" .", "."},   {" ?", "?"},     {" !", "!"},    {" ,", ","},
        {" ' ", "'"},  {" n't", "n't"}, {" 'm", "'m"},  {" do not", " don't"},
        {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"}};
    if (!token) return OkStatus();
    std::string text(*token);
    if (state.index > 0) text = text.starts_with(prefix) ? text.substr(prefix.size()) : " " + text;
    for (const auto& [from, to] : kCleanups) {
      if (cleans && text.find(from) != text.npos) text = absl::StrReplaceAll(text, {{from, to}});
    }
    return emit(text);
  };
}

Stage RestoreSpaces(const Metaspace& settings) {
  return [settings](MaybeToken token, StageState& state, Emit emit) {
    if (!token) return OkStatus();
    const bool drops = state.index == 0 && settings.prepend != Metaspace::Prepend::kNever;
    return emit(absl::StrReplaceAll(*token, {{settings.replacement, drops ? "" : " "}}));
  };
}

Stage EndOfWord(JsonView json) {
  json.AllowOnly({"suffix"});
  return [suffix = std::string(json["suffix"].String())](MaybeToken token, StageState& state,
                                                         Emit emit) {
    const std::string previous = std::exchange(state.held, token.value_or(""));
    if (state.index == 0) return OkStatus();
    return emit(absl::StrReplaceAll(previous, {{suffix, token ? " " : ""}}));
  };
}

Stage Replace(JsonView json) {
  json.AllowOnly({"pattern", "content"});
  return
      [pattern = Pattern::Read(json["pattern"]), content = std::string(json["content"].String())](
          MaybeToken token, StageState& state, Emit emit) {
        if (!token) return OkStatus();
        std::vector<Offsets> matches;
        RUNNEL_RETURN_IF_ERROR(pattern.FindAll(*token, matches));
        if (matches.size() * content.size() > state.allowance) return GrewTooMuch();
        std::string text;
        int32_t done = 0;
        for (const Offsets match : matches) {
          absl::StrAppend(&text, Slice(*token, {done, match.begin}), content);
          done = match.end;
        }
        return emit(text.append(token->substr(done)));
      };
}

// Strips each token or, if `is_fused`, the one token of which they are parts.
Stage Strip(JsonView json, bool is_fused) {
  json.AllowOnly({"content", "start", "stop"});
  return
      [is_fused, content = std::string(json["content"].Character()), start = json["start"].Index(),
       stop = json["stop"].Index()](MaybeToken token, StageState& state, Emit emit) {
        if (!token) return OkStatus();
        if (!is_fused) state.stripped = 0;
        std::string_view text = *token;
        for (; state.stripped < start && text.starts_with(content); ++state.stripped)
          text.remove_prefix(content.size());
        if (!text.empty()) state.stripped = start;
        for (int32_t i = 0; i < stop && text.ends_with(content); ++i)
          text.remove_suffix(content.size());
        return emit(text);
      };
}

}  // namespace

std::vector<Stage> ReadDecoder(JsonView json) {
  if (!json.exists()) return {JoinWithSpaces};
  std::vector<Stage> stages;
  // After Fuse and ByteLevel there is one token, which travels in parts so that it can stream.
  bool is_fused = false;
  for (const JsonView each : FlattenSequence(json, "decoders")) {
    const std::string_view type = each["type"].String();
    const bool takes_parts = type == "Fuse" || (type == "Strip" && each["stop"].Index() == 0);
    if (is_fused && !takes_parts) {
      stages.emplace_back(Gather);
      is_fused = false;
    }
    if (type == "Fuse") {
      each.AllowOnly({});
      is_fused = true;
    } else if (type == "ByteLevel") {
      each.AllowOnly({"add_prefix_space", "trim_offsets", "use_regex"});
      stages.emplace_back(ByteLevel);
      is_fused = true;
    } else if (type == "ByteFallback") {
      each.AllowOnly({});
      stages.emplace_back(ByteFallback);
    } else if (type == "WordPiece") {
      stages.push_back(WordPiece(each));
    } else if (type == "Metaspace") {
      stages.push_back(RestoreSpaces(Metaspace(each)));
    } else if (type == "BPEDecoder") {
      stages.push_back(EndOfWord(each));
    } else if (type == "Replace") {
      stages.push_back(Replace(each));
    } else if (type == "Strip") {
      stages.push_back(Strip(each, is_fused));
    } else {
      each["type"].Refuse();
    }
  }
  return stages;
}

Decoding::Decoding(const std::vector<Stage>& stages) : stages_(&stages), states_(stages.size()) {}

Status Decoding::Push(std::string_view token, std::string& text) {
  for (StageState& state : states_) state.allowance += GrowthLimit(token.size());
  return Feed(0, token, text);
}

Status Decoding::Finish(std::string& text) {
  Status status;
  for (size_t stage = 0; stage < states_.size() && status.ok(); ++stage)
    status = Feed(stage, std::nullopt, text);
  std::ranges::fill(states_, StageState());
  return status;
}

Status Decoding::Feed(size_t stage, MaybeToken token, std::string& text) {
  if (stage == states_.size()) {
    text += token.value_or("");
    return OkStatus();
  }
  StageState& state = states_[stage];
  RUNNEL_RETURN_IF_ERROR((*stages_)[stage](token, state, [&](std::string_view result) {
    if (result.size() > std::min<size_t>(state.allowance, INT32_MAX)) return GrewTooMuch();
    state.allowance -= result.size();
    return Feed(stage + 1, result, text);
  }));
  ++state.index;
  return OkStatus();
}

}  // namespace runnel::text::tokenizers
