// Runs a template by walking its tree.

#pragma once

#include <string>

#include "runnel/text/chat/parser.h"
#include "runnel/text/chat/value.h"

namespace runnel::text::jinja {

std::string Render(const Node& tree, Dict variables, Heap& heap);

}  // namespace runnel::text::jinja
