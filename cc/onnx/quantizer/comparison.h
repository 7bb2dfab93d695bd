// Measures how the outputs of a model differ from those of the float model, request by request.

#pragma once

#include <span>
#include <string>
#include <vector>

#include "runnel/cc/onnx/quantizer/quantize.h"
#include "runnel/core/io/onnx/stored_model.h"

namespace runnel::onnx::quantizer {

class Comparison {
 public:
  // Of the float model.
  explicit Comparison(const StoredGraph& graph);

  // It fails if the float model gives a NaN.
  void Add(const std::string& request, std::span<const Tensor> expected,
           std::span<const Tensor> actual);

  std::vector<models::OutputError> Errors() const;
  // As in QuantizeReport. It is infinite if the other model gave a NaN.
  double Worst() const;

 private:
  struct Totals {
    std::string name;
    // Whether its last axis could be one of classes.
    bool is_scores = false;
    bool is_floating = false;
    double squares = 0;
    double squared_errors = 0;
    double largest = 0;
    // Rows of scores, or else elements.
    int64_t choices = 0;
    int64_t agreements = 0;
    int64_t changed_shapes = 0;
  };

  static void AddNumbers(const Tensor& expected, const Tensor& actual, Totals& totals);

  std::vector<Totals> totals_;
  int64_t requests_ = 0;
};

}  // namespace runnel::onnx::quantizer
