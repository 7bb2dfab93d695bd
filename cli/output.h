// How the command shows and stores what it has to give.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "runnel/core/framework/tensor.h"

namespace runnel::cli {

// With control characters escaped, since names come from files and go to a terminal.
std::string Printable(std::string_view text);

void PrintError(const Status& error);
void PrintLine(std::string_view line);

// Rows under a heading, in aligned columns. Nothing is printed without rows.
void PrintTable(std::string_view heading, const std::vector<std::vector<std::string>>& rows);

// Each goes to FOLDER/NAME.npy, with _ for any character of NAME outside A-Za-z0-9_.-, or is
// printed if the folder is empty.
Status Deliver(const std::map<std::string, Tensor>& values, const std::string& folder);

}  // namespace runnel::cli
