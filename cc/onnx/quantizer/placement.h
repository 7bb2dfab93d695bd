// Decides which values are bytes, so that those pass from one static layer to the next.

#pragma once

#include <map>
#include <set>
#include <span>
#include <string>

#include "runnel/cc/onnx/quantizer/graph_index.h"
#include "runnel/cc/onnx/quantizer/network.h"

namespace runnel::onnx::quantizer {

class Placement {
 public:
  // With fewer layers in int8, no further value is bytes.
  Placement(const Network& network, const GraphIndex& index, std::span<Layer* const> layers);

  const std::set<std::string>& bytes() const { return bytes_; }
  // Whether it comes from static layers, through ops that can work on bytes.
  bool IsFromLayers(const std::string& value) const { return from_layers_.contains(value); }
  // Whether the node, which is not one of the layers, reads the value as it is after rounding.
  bool ReadsBytes(const StoredNode& node, const std::string& value) const;
  // The value whose range this one takes. Across ops that only move elements, the range is kept.
  std::string RangeSourceOf(std::string value) const;

 private:
  // Those that could be bytes. Empty if the node works only in float.
  Names OperandsOf(const StoredNode& node) const;
  bool LeadsToBytes(const std::string& value) const;
  bool ShouldCarry(const StoredNode& node, const Names& operands) const;
  void ShareRanges(const StoredNode& node, const Names& operands);

  const GraphIndex& index_;
  std::set<const StoredNode*> kept_in_float_;
  // The static layers that round their input as it is, and the ops that carry bytes between them.
  std::set<const StoredNode*> takers_;
  std::set<std::string> from_layers_;
  std::set<std::string> bytes_;
  std::map<std::string, std::string> range_sources_;
};

}  // namespace runnel::onnx::quantizer
