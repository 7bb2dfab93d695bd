// Writes records and tf.Examples into TFRecord files.

#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "runnel/cc/graph/literal.h"

namespace runnel::data {

struct TfRecordOptions {
  bool gzip = false;
};

// Writes a TFRecord file, for FromTfRecords and for TensorFlow. The file appears, whole, when Close
// succeeds; without that, any earlier file at the path stays as it was. For one thread at a time.
class TfRecordWriter {
 public:
  static StatusOr<TfRecordWriter> Create(const std::string& path,
                                         const TfRecordOptions& options = {});

  TfRecordWriter(TfRecordWriter&&) noexcept;
  TfRecordWriter& operator=(TfRecordWriter&&) noexcept;
  ~TfRecordWriter();

  Status Write(std::string_view record);

  // As a tf.Example. Each value is flattened; integers and bools become int64, and other numbers
  // float.
  Status WriteExample(const std::map<std::string, Literal>& features);

  Status Close();

 private:
  struct State;

  explicit TfRecordWriter(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace runnel::data
