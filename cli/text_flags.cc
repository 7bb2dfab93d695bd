#include "cli/flags.h"

namespace runnel::cli {
namespace {

void AddTexts(CLI::App& app, Command& command) {
  app.add_option("--texts", command.text.texts_file, "One JSON array of strings")
      ->type_name("FILE.json")
      ->required();
}

CLI::App& AddWithFolder(CLI::App& parent, Command& command, const char* name,
                        Status (*action)(const Command&), const char* help) {
  CLI::App& app = AddAction(parent, command, name, action, help);
  app.add_option("FOLDER", command.text.path, "A model as Hugging Face stores it")
      ->type_name("")
      ->required();
  AddRepeated(app, "--allow-read", command.readable_folders, "DIR",
              "Lets the folder's symbolic links lead into DIR");
  AddThreads(app, command.threads);
  AddJson(app, command);
  return app;
}

void AddWeights(CLI::App& app, TextCommand& given) {
  AddWeightFormat(app, given.weights);
  app.add_option("--adapter", given.adapter, "A LoRA adapter, from `runnel finetune` or PEFT")
      ->type_name("DIR");
}

// CLI11 would take an empty text as no value.
CLI::Option* AddText(CLI::App& app, const char* name, std::optional<std::string>& text,
                     const char* help) {
  const auto set = [&text](const std::string& given) { text = given; };
  return app.add_option_function<std::string>(name, set, help)->type_name("TEXT");
}

void AddGenerate(CLI::App& parent, Command& command) {
  CLI::App& app = AddWithFolder(parent, command, "generate", Generate,
                                "Continues a text, or answers in a chat");
  TextCommand& given = command.text;
  AddText(app, "--prompt", given.prompt,
          "The text; without it, --chat reads a turn from each line");
  CLI::Option* chat =
      app.add_flag("--chat", given.chat, "Makes it a user's turn in the model's chat template");
  AddText(app, "--system", given.system, "The chat's system message")->needs(chat);
  text::GenerationOptions& options = given.generation;
  const auto add = [&](const char* name, auto& value, const char* type, double low, double high,
                       const char* help) {
    app.add_option(name, value, help)
        ->type_name(type)
        ->check(CLI::Range(low, high).description(""));
  };
  add("--max-tokens", options.max_tokens, "N", 1, INT32_MAX, "The most new tokens");
  add("--temperature", options.temperature, "T", 0, 1e6,
      "Divides the logits; 0 takes the likeliest token");
  add("--top-k", options.top_k, "K", 0, INT32_MAX, "Draws among the K likeliest tokens; 0 is all");
  add("--top-p", options.top_p, "P", 0, 1, "Draws among the likeliest that come to this share");
  add("--repetition-penalty", options.repetition_penalty, "R", 1e-6, 1e6,
      "Above 1, makes the tokens so far less likely");
  add("--seed", options.seed, "N", 0, 0x1p64, "Decides the draws; 0 by default");
  app.add_flag("--ignore-eos", options.ignore_eos, "Goes on after an end token");
  AddWeights(app, given);
  app.footer("Defaults come from the folder's generation_config.json.");
}

}  // namespace

void AddWeightFormat(CLI::App& app, text::WeightFormat& format) {
  using enum text::WeightFormat;
  const auto set = [&format](const std::string& name) {
    format = name == "int4" ? kInt4 : name == "int8" ? kInt8 : kStored;
  };
  app.add_option_function<std::string>(
         "--weights", set, "Quantizes the weights as they load; f32, the default, loses nothing")
      ->type_name("f32|int8|int4")
      ->check(CLI::IsMember({"f32", "int8", "int4"}).description(""));
}

void AddTextCommands(CLI::App& app, Command& command) {
  CLI::App& tokenize =
      AddAction(app, command, "tokenize", Tokenize, "Turns texts into token ids, and back");
  tokenize.add_option("TOKENIZER", command.text.path, "A tokenizer.json, or a folder with one")
      ->type_name("")
      ->required();
  AddTexts(tokenize, command);
  AddThreads(tokenize, command.threads);
  AddJson(tokenize, command);

  CLI::App& embed = AddWithFolder(app, command, "embed", Embed, "Turns texts into vectors");
  AddTexts(embed, command);
  embed.add_option("--out", command.out_file, "Gets a row for each text")
      ->type_name("FILE.npy")
      ->required();

  AddGenerate(app, command);

  CLI::App& perplexity = AddWithFolder(app, command, "perplexity", Perplexity,
                                       "Measures how well a language model predicts a text");
  perplexity.add_option("--file", command.text.text_file, "The text, in UTF-8")
      ->type_name("TEXT")
      ->required();
  perplexity.add_option("--context", command.text.context, "The tokens of each window")
      ->type_name("N")
      ->check(CLI::Range(2, INT32_MAX).description(""))
      ->required();
  AddWeights(perplexity, command.text);
}

}  // namespace runnel::cli
