// Small models to serve. Failures throw, which fails the test.

#pragma once

#include <string>

namespace runnel::test {

// Writes a SavedModel whose y is `factor` times its float x of [rows, 2], and returns the folder.
std::string WriteScaler(const std::string& folder, float factor);

// The folder of a SavedModel with these signatures:
//   serving_default  a scaler's, with the factor 2
//   mixed            int64 n and string s, of [rows], give `next`, `same` and `same_bytes`
//   centered         y is x less the mean of its rows
//   lookup           int32 ids of [rows] pick y from {10, 11, 12}
//   count            y is the scalar int64 n, after a loop of so many steps
//   regress          `outputs` is the sum of the examples' float features a and b
//   classify         `scores` are that sum and its negative, and `classes` "up" and "down"
const std::string& Sampler();

// The folder of a tree model that tells "high" from "low" by a number `size` and a text `colour`.
const std::string& SizeClassifier();

// Folders of Hugging Face's kind. The first has a chat template.
const std::string& TinyLanguageModel();
const std::string& TinyEmbedder();

}  // namespace runnel::test
