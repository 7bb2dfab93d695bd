// What the subcommands' flags are declared with.

#pragma once

#include <CLI/CLI.hpp>

#include "cli/command.h"

namespace runnel::cli {

// Each use of a repeated option takes one value, so that MODEL may come after it.
inline CLI::Option* AddRepeated(CLI::App& app, const char* name, std::vector<std::string>& values,
                                const char* type, const char* help) {
  return app.add_option(name, values, help)->type_name(type)->allow_extra_args(false);
}

inline CLI::App& AddAction(CLI::App& app, Command& command, const char* name,
                           Status (*action)(const Command&), const char* help) {
  return *app.add_subcommand(name, help)->callback([&command, action] { command.action = action; });
}

inline void AddJson(CLI::App& app, Command& command) {
  app.add_flag("--json", command.json, "Prints one JSON value");
}

inline void AddThreads(CLI::App& app, int& threads) {
  app.add_option("--threads", threads, "The most threads to use; 0 uses every CPU")
      ->type_name("N")
      ->check(CLI::Range(0, 1024).description(""));
}

void AddWeightFormat(CLI::App& app, text::WeightFormat& format);

void AddTextCommands(CLI::App& app, Command& command);
void AddFinetuneCommand(CLI::App& app, Command& command);
void AddTreesCommands(CLI::App& app, Command& command);
void AddServeCommand(CLI::App& app, Command& command);
void AddServerCommand(CLI::App& app, Command& command);

}  // namespace runnel::cli
