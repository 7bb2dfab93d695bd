// What must change in a graph for TensorFlow to load it, and to run it as Runnel would.

#pragma once

#include <set>
#include <string>

#include "runnel/core/graph/graph.h"

namespace runnel {

std::string OpForTensorFlow(const Node& node);
Attrs AttrsForTensorFlow(const Node& node);

// Runnel keeps effects in their order of creation, and TensorFlow only by edges. So each write gets
// an edge from every effect since the last, and each read one from the last write.
class EffectEdges {
 public:
  // Given each node in turn, with the name that it is written under. Returns the names of those
  // that it must wait for.
  std::set<std::string> Add(const Node& node, const std::string& name);

  // It comes after all other writes. Empty if there is none.
  const std::string& last_write() const { return last_write_; }

 private:
  std::string last_write_;
  std::set<std::string> reads_since_;
};

}  // namespace runnel
