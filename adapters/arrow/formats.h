// The functions of Readers.

#pragma once

#include "runnel/adapters/arrow/readers.h"

namespace runnel::arrow_plugin {

std::string ParseCsv(std::string_view text, char delimiter, int cells, int64_t first_line,
                     CsvBlock& block);
std::string ListParquet(const std::string& path, std::vector<ParquetColumn>& columns);
std::string ReadParquet(const std::string& path, std::span<const ParquetReceiver> receivers);

}  // namespace runnel::arrow_plugin
