// The tiny models that tools/oracle/write_text_models.py writes, for tests to change.

#pragma once

#include <string>
#include <vector>

namespace runnel::test {

inline constexpr const char* kTextData = "text/testdata/";

// A new folder with the tokenizer, and the files of each of these folders of kTextData in turn.
std::string CopyOfModel(const std::vector<std::string>& parts);

// Merges JSON text into the file, which need not exist. A null removes a setting.
void PatchJson(const std::string& path, const std::string& patch);

// Those of kTextData's texts.json, for which the embedders' answers are recorded.
std::vector<std::string> SampleTexts();

}  // namespace runnel::test
