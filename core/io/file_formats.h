// Tells a sound file of another format from a damaged one, once a reader has failed on it.

#pragma once

#include <string>
#include <string_view>

#include "runnel/core/base/status.h"

namespace runnel {

// The formats that are known by their first bytes and that a reader of Runnel's wants, as errors
// name them.
inline constexpr std::string_view kIdxFormat = "an IDX file";
inline constexpr std::string_view kNpyFormat = "a .npy file";
inline constexpr std::string_view kOnnxFormat = "an ONNX model";
inline constexpr std::string_view kParquetFormat = "a Parquet file";
inline constexpr std::string_view kRecordsFormat = "a TFRecord file";

// If the first bytes show a format other than `wanted`, gives INVALID_ARGUMENT, as in "it is an
// ONNX model, not a GraphDef". Otherwise gives `failure`. Success stays success.
Status NameFormatOfBytes(const Status& failure, std::string_view bytes, std::string_view wanted);

// The same for a file, whose path then stands for "it".
Status NameFormatOfFile(const Status& failure, const std::string& path, std::string_view wanted);

// Whether the first bytes of the file are those of an ONNX model.
bool BeginsAsOnnx(const std::string& path);

// Whether there is no control character that text would lack.
bool IsText(std::string_view bytes);

}  // namespace runnel
