// Runs a model that is in memory, for any of its values.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "runnel/cc/onnx/import.h"
#include "runnel/cc/onnx/quantizer/quantize.h"

namespace runnel::onnx::quantizer {

class Runner {
 public:
  Runner(const StoredModel& model, const std::vector<std::string>& wanted,
         const SessionOptions& options);

  // Gives the wanted values, in order.
  std::vector<Tensor> Run(const models::Request& request) const;
  // The same, with errors that name the request.
  std::vector<Tensor> Run(const models::RequestSource& source, const std::string& name) const;

 private:
  // A model that samples draws the same numbers from one quantization to the next.
  const Scope scope_ = Scope::NewRootScope({.seed = 1});
  const ImportedModel imported_;
  const Session session_;
  std::vector<ValueRef> fetches_;
  // Of the inputs that need not be fed.
  std::map<std::string, Tensor> defaults_;
};

}  // namespace runnel::onnx::quantizer
