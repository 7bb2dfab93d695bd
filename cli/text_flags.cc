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

}  // namespace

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

  CLI::App& perplexity = AddWithFolder(app, command, "perplexity", Perplexity,
                                       "Measures how well a language model predicts a text");
  perplexity.add_option("--file", command.text.text_file, "The text, in UTF-8")
      ->type_name("TEXT")
      ->required();
  perplexity.add_option("--context", command.text.context, "The tokens of each window")
      ->type_name("N")
      ->check(CLI::Range(2, INT32_MAX).description(""))
      ->required();
  perplexity.add_option("--weights", "The type that the weights are computed in")
      ->type_name("f32")
      ->check(CLI::IsMember({"f32"}).description(""));
}

}  // namespace runnel::cli
