#include "runnel/core/io/tree_ensemble/tree_ensemble.h"

#include <algorithm>

#include "runnel/core/base/errors.h"
#include "runnel/core/io/messages.h"
#include "runnel/core/proto/tree_ensemble.pb.h"

namespace runnel {
namespace {

using Wire = proto::TreeEnsemble;

StatusOr<Logits> ReadLeaf(const Wire::Leaf& leaf) {
  if (leaf.has_sparse_vector()) return InvalidArgument("it has a sparse leaf, which no op reads");
  if (leaf.has_vector()) return Logits(leaf.vector().value().begin(), leaf.vector().value().end());
  return leaf.scalar() == 0 ? Logits() : Logits{leaf.scalar()};
}

void WriteLeaf(const Logits& value, Wire::Leaf& leaf) {
  if (value.size() == 1) leaf.set_scalar(value[0]);
  if (value.size() > 1) leaf.mutable_vector()->mutable_value()->Assign(value.begin(), value.end());
}

StatusOr<EnsembleNode> ReadNode(const Wire::Node& wire) {
  EnsembleNode node = {.gain = wire.metadata().gain()};
  RUNNEL_ASSIGN_OR_RETURN(
      node.value, ReadLeaf(wire.has_leaf() ? wire.leaf() : wire.metadata().original_leaf()));
  if (wire.has_leaf()) return node;
  if (!wire.has_bucketized_split() && !wire.has_categorical_split())
    return InvalidArgument("it is not a leaf, nor a bucketized or categorical split");
  node.kind = wire.has_bucketized_split() ? EnsembleNode::kBucketized : EnsembleNode::kCategorical;
  const Wire::Split& split =
      wire.has_bucketized_split() ? wire.bucketized_split() : wire.categorical_split();
  node.feature = split.feature_id();
  node.dimension = split.dimension_id();
  node.threshold = split.threshold();
  node.left = split.left_id();
  node.right = split.right_id();
  node.default_right = split.default_direction() != 0;
  if (node.feature < 0 || node.feature >= kMaxEnsembleFeatures || node.dimension < 0)
    return InvalidArgument("its feature ", node.feature, " or dimension ", node.dimension,
                           " is out of range");
  return node;
}

void WriteNode(const EnsembleNode& node, Wire::Node& wire) {
  if (node.kind == EnsembleNode::kLeaf) return WriteLeaf(node.value, *wire.mutable_leaf());
  wire.mutable_metadata()->set_gain(node.gain);
  WriteLeaf(node.value, *wire.mutable_metadata()->mutable_original_leaf());
  const bool is_bucketized = node.kind == EnsembleNode::kBucketized;
  Wire::Split& split =
      is_bucketized ? *wire.mutable_bucketized_split() : *wire.mutable_categorical_split();
  split.set_feature_id(node.feature);
  split.set_dimension_id(node.dimension);
  split.set_threshold(node.threshold);
  split.set_left_id(node.left);
  split.set_right_id(node.right);
  split.set_default_direction(is_bucketized && node.default_right ? 1 : 0);
}

// With one parent at most for each node and none for the root, what the root reaches is a tree.
Status CheckLinks(const EnsembleTree& tree) {
  if (tree.nodes.empty()) return InvalidArgument("it has no nodes");
  std::vector<bool> is_reached(tree.nodes.size());
  is_reached[0] = true;
  for (std::vector<int32_t> waiting = {0}; !waiting.empty();) {
    const EnsembleNode& node = tree.nodes[waiting.back()];
    waiting.pop_back();
    if (node.kind == EnsembleNode::kLeaf) continue;
    for (const int32_t child : {node.left, node.right}) {
      if (child < 0 || child >= std::ssize(tree.nodes))
        return InvalidArgument("the child ", child, " is out of range");
      if (is_reached[child])
        return InvalidArgument("node ", child, " is in a cycle, or has two parents");
      is_reached[child] = true;
      waiting.push_back(child);
    }
  }
  for (size_t id = 0; id < is_reached.size(); ++id) {
    if (!is_reached[id] && tree.nodes[id].kind != EnsembleNode::kLeaf)
      return InvalidArgument("the root does not lead to the split ", id);
  }
  for (const EnsembleTree::Move& move : tree.moves) {
    if (move.new_id < 0 || move.new_id >= std::ssize(tree.nodes))
      return InvalidArgument("a pruned node's new id ", move.new_id, " is out of range");
  }
  return OkStatus();
}

StatusOr<EnsembleTree> ReadTree(const Wire& wire, int index) {
  if (index >= wire.tree_weights_size()) return InvalidArgument("it has no weight");
  EnsembleTree tree = {.nodes = {}, .weight = wire.tree_weights(index)};
  for (const Wire::Node& stored : wire.trees(index).nodes()) {
    StatusOr<EnsembleNode> node = ReadNode(stored);
    if (!node.ok()) return node.status().WithContext(absl::StrCat("node ", tree.nodes.size()));
    tree.nodes.push_back(std::move(*node));
  }
  if (index < wire.tree_metadata_size()) {
    const Wire::TreeMetadata& metadata = wire.tree_metadata(index);
    tree.layers_grown = metadata.num_layers_grown();
    tree.is_finalized = metadata.is_finalized();
    for (const auto& move : metadata.post_pruned_nodes_meta())
      tree.moves.push_back(
          {move.new_node_id(), {move.logit_change().begin(), move.logit_change().end()}});
  }
  RUNNEL_RETURN_IF_ERROR(CheckLinks(tree));
  return tree;
}

}  // namespace

StatusOr<TreeEnsemble> ParseEnsemble(std::string_view bytes) {
  Wire wire;
  if (!ParseBinaryMessage(bytes, wire).ok())
    return InvalidArgument("the bytes are not a serialized tree ensemble");
  const Wire::GrowingMetadata& growth = wire.growing_metadata();
  TreeEnsemble ensemble = {{},
                           growth.num_trees_attempted(),
                           growth.num_layers_attempted(),
                           growth.last_layer_node_start(),
                           growth.last_layer_node_end()};
  for (int i = 0; i < wire.trees_size(); ++i) {
    StatusOr<EnsembleTree> tree = ReadTree(wire, i);
    if (!tree.ok()) return tree.status().WithContext(absl::StrCat("tree ", i, " is malformed"));
    ensemble.trees.push_back(std::move(*tree));
  }
  return ensemble;
}

StatusOr<std::string> SerializeEnsemble(const TreeEnsemble& ensemble) {
  Wire wire;
  for (const EnsembleTree& tree : ensemble.trees) {
    Wire::Tree& stored = *wire.add_trees();
    for (const EnsembleNode& node : tree.nodes) WriteNode(node, *stored.add_nodes());
    wire.add_tree_weights(tree.weight);
    Wire::TreeMetadata& metadata = *wire.add_tree_metadata();
    metadata.set_num_layers_grown(tree.layers_grown);
    metadata.set_is_finalized(tree.is_finalized);
    for (const EnsembleTree::Move& move : tree.moves) {
      auto& update = *metadata.add_post_pruned_nodes_meta();
      update.set_new_node_id(move.new_id);
      update.mutable_logit_change()->Assign(move.change.begin(), move.change.end());
    }
  }
  Wire::GrowingMetadata& growth = *wire.mutable_growing_metadata();
  growth.set_num_trees_attempted(ensemble.trees_attempted);
  growth.set_num_layers_attempted(ensemble.layers_attempted);
  growth.set_last_layer_node_start(ensemble.last_layer_begin);
  growth.set_last_layer_node_end(ensemble.last_layer_end);
  if (growth.ByteSizeLong() == 0) wire.clear_growing_metadata();
  if (wire.ByteSizeLong() > kMaxMessageBytes)
    return ResourceExhausted("an ensemble may have 2 GiB");
  return wire.SerializeAsString();
}

std::string SerializePath(const EnsemblePath& path) {
  proto::TreeDebugOutput wire;
  wire.mutable_feature_ids()->Assign(path.features.begin(), path.features.end());
  wire.mutable_logits_path()->Assign(path.logits.begin(), path.logits.end());
  wire.mutable_leaf_node_ids()->Assign(path.leaves.begin(), path.leaves.end());
  return wire.SerializeAsString();
}

}  // namespace runnel
