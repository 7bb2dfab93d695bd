// Where datasets start. Files are read as they are needed, so they may be larger than memory.

#pragma once

#include <string>
#include <vector>

#include "runnel/training/data/dataset.h"

namespace runnel::data {

// These three take arrays with the same number of rows. Item i has row i of each.
Dataset FromTensors(const std::vector<Tensor>& arrays);
Dataset FromNpy(const std::vector<std::string>& paths);
// Plain or gzipped.
Dataset FromIdx(const std::vector<std::string>& paths);

// A whole IDX file.
StatusOr<Tensor> ReadIdx(const std::string& path);

// These two give a string for each line or record of each file in turn, plain or gzipped.
// Lines are UTF-8, end with LF, CRLF or CR, and may have 64 MiB.
Dataset FromTextLines(const std::vector<std::string>& paths);
// A corrupt record gives DATA_LOSS, with the file and the offset. One may have 2 GiB.
Dataset FromTfRecords(const std::vector<std::string>& paths);

}  // namespace runnel::data
