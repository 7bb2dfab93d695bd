// The summaries in event files, for a terminal.

#pragma once

#include <map>
#include <string>

#include "cli/json.h"
#include "runnel/core/io/events/event_reader.h"

namespace runnel::cli {

// By the folder that holds their files, as TensorBoard names them: "." or a subfolder.
using Runs = std::map<std::string, EventLog>;

// Those of one event file, or of a folder and the folders directly in it. For anything else, none.
StatusOr<Runs> ReadRuns(const std::string& path);

void PrintRuns(const Runs& runs);
Json RunsToJson(const Runs& runs);

}  // namespace runnel::cli
