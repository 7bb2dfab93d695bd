#include "cli/flags.h"

namespace runnel::cli {

void AddFinetuneCommand(CLI::App&, Command&) {}

}  // namespace runnel::cli
