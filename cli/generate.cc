#include <unistd.h>

#include <iostream>

#include "cli/command.h"
#include "cli/json.h"
#include "cli/measure.h"
#include "runnel/core/base/errors.h"
#include "runnel/text/finetune/lora.h"
#include "runnel/text/generation/generation.h"

namespace runnel::cli {
namespace {

// A terminal would obey the control characters that a model writes.
Status Show(std::string_view piece) {
  static const bool kIsTerminal = isatty(STDOUT_FILENO) != 0;
  for (const char& byte : piece) {
    const bool is_safe = !kIsTerminal || byte == '\n' || byte == '\t';
    std::cout << (is_safe ? std::string(1, byte) : Printable({&byte, 1}));
  }
  return std::cout.flush() ? OkStatus() : Unavailable("cannot write to standard output");
}

// Runs it to its end, and prints it as it comes, or with --json at the end.
StatusOr<std::string> Finish(text::Generation& generation, const Command& command,
                             const Stopwatch& since_start, double load_ms) {
  std::string whole;
  double prompt_ms = 0;
  while (!generation.done()) {
    RUNNEL_ASSIGN_OR_RETURN(const std::string piece, generation.Next());
    if (generation.ids().size() == 1) prompt_ms = since_start.Milliseconds();
    if (!command.json) RUNNEL_RETURN_IF_ERROR(Show(piece));
    whole += piece;
  }
  const double generate_ms = since_start.Milliseconds() - prompt_ms;
  if (command.json) {
    constexpr std::array kReasons = {"none", "end_token", "max_tokens", "context_full"};
    PrintJson({{"prompt_ids", generation.prompt_ids()},
               {"ids", generation.ids()},
               {"text", whole},
               {"stop_reason", kReasons[static_cast<int>(generation.stop_reason())]},
               {"load_ms", load_ms},
               {"prompt_ms", prompt_ms},
               {"generate_ms", generate_ms},
               {"peak_rss_mb", PeakMegabytes()}});
  } else {
    RUNNEL_RETURN_IF_ERROR(Show("\n"));
    if (generation.stop_reason() == text::StopReason::kContextFull)
      std::cerr << "warning: the text ends here because the model's context is full\n";
  }
  return whole;
}

// False at the end of the input.
bool ReadTurn(std::string& line) {
  do {
    if (isatty(STDIN_FILENO) != 0) std::cerr << "> ";
    if (!std::getline(std::cin, line)) return false;
    if (line.ends_with('\r')) line.pop_back();
  } while (line.empty());
  return true;
}

}  // namespace

StatusOr<text::Adapter> AdapterOf(const Command& command) {
  if (command.text.adapter.empty()) return text::Adapter();
  return text::LoadAdapter(command.text.adapter, command.readable_folders);
}

Status Generate(const Command& command) {
  const TextCommand& given = command.text;
  const Stopwatch loading;
  RUNNEL_ASSIGN_OR_RETURN(const text::Adapter adapter, AdapterOf(command));
  SessionOptions session = {.threads = command.threads,
                            .readable_folders = command.readable_folders};
  // oneDNN would only take memory.
  if (given.weights != text::WeightFormat::kStored) session.compiler.kernels = "builtin";
  RUNNEL_ASSIGN_OR_RETURN(const auto model,
                          text::LanguageModel::Load(given.path, {given.weights, adapter, session}));
  const double load_ms = loading.Milliseconds();

  text::Generation generation(model);
  std::vector<text::ChatMessage> messages;
  if (given.system) messages.push_back({"system", *given.system});
  text::GenerationOptions options = given.generation;
  const auto answer = [&](const std::string& prompt) -> Status {
    const Stopwatch since_start;
    messages.push_back({"user", prompt});
    RUNNEL_RETURN_IF_ERROR(given.chat ? generation.StartChat(messages, options)
                                      : generation.Start(prompt, options));
    RUNNEL_ASSIGN_OR_RETURN(const std::string text,
                            Finish(generation, command, since_start, load_ms));
    messages.push_back({"assistant", text});
    // Or each answer would begin with the same draws.
    ++options.seed;
    return OkStatus();
  };
  if (given.prompt) return answer(*given.prompt);
  for (std::string line; ReadTurn(line);) RUNNEL_RETURN_IF_ERROR(answer(line));
  return OkStatus();
}

}  // namespace runnel::cli
