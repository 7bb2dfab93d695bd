// TensorFlow's ensemble of boosted trees: the resource, prediction and growth.

#include "runnel/ops/common.h"

namespace runnel {
namespace {

RUNNEL_OP("BoostedTreesEnsembleResourceHandleOp")
    .Doc(
        "A handle to an ensemble of trees. It is shared by name as a variable is; see VarHandleOp.")
    .Output("resource: resource")
    .Attr("container: string = ''")
    .Attr("shared_name: string = ''")
    .ShapeFn(AllScalars);

void Reads(OpBuilder& op) { op.Input("tree_ensemble_handle: resource"); }
void Changes(OpBuilder& op) { op.With(Reads).Writes("tree_ensemble_handle"); }

RUNNEL_OP("IsBoostedTreesEnsembleInitialized")
    .Doc("Whether the ensemble has been created.")
    .With(Reads)
    .Output("is_initialized: bool")
    .ShapeFn(AllScalars);

void Loads(OpBuilder& op) {
  op.With(Changes)
      .Input("stamp_token: int64")
      .Input("tree_ensemble_serialized: string")
      .ShapeFn(AllScalars);
}

RUNNEL_OP("BoostedTreesCreateEnsemble")
    .Doc(
        "Creates the ensemble from a TreeEnsemble message, unless it exists. An empty one has no "
        "trees.")
    .With(Loads);
RUNNEL_OP("BoostedTreesDeserializeEnsemble")
    .Doc("Replaces the ensemble's trees and its stamp.")
    .With(Loads);

RUNNEL_OP("BoostedTreesSerializeEnsemble")
    .Doc("The ensemble's stamp, and its TreeEnsemble message.")
    .With(Reads)
    .Output("stamp_token: int64")
    .Output("tree_ensemble_serialized: string")
    .ShapeFn(AllScalars);

RUNNEL_OP("BoostedTreesGetEnsembleStates")
    .Doc("How far the ensemble has grown, and the range of the nodes to split next.")
    .With(Reads)
    .Output("stamp_token: int64")
    .Output("num_trees: int32")
    .Output("num_finalized_trees: int32")
    .Output("num_attempted_layers: int32")
    .Output("last_layer_nodes_range: int32")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_RETURN_IF_ERROR(c.RequireScalar(0));
      return c.SetOutputs({{}, {}, {}, {}, {2}});
    });

void TakesFeatures(OpBuilder& op) {
  op.Input("bucketized_features: num_bucketized_features * int32")
      .Attr("num_bucketized_features: int >= 1")
      .Attr("logits_dimension: int >= 1");
}

// Each input after the handle is a vector or a matrix with that many rows.
StatusOr<Dim> CountRows(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(c.RequireScalar(0));
  Dim rows;
  for (int i = 1; i < c.num_inputs(); ++i) {
    Dim width;
    if (c.shape(i).has_rank())
      RUNNEL_RETURN_IF_ERROR(c.shape(i).rank() == 1 ? c.Match(i, {&rows})
                                                    : c.Match(i, {&rows, &width}));
  }
  return rows;
}

int64_t LogitsOf(const ShapeContext& c) { return c.attrs().Get<int64_t>("logits_dimension"); }

RUNNEL_OP("BoostedTreesPredict")
    .Doc(
        "Each row's sum of the leaves that it reaches, times their trees' weights. With no trees, "
        "zeros.")
    .With(Reads)
    .With(TakesFeatures)
    .Output("logits: float")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Dim rows, CountRows(c));
      return c.SetOutputs({{rows, LogitsOf(c)}});
    });

RUNNEL_OP("BoostedTreesTrainingPredict")
    .Doc(
        "How each row's logits have changed since it stood at a cached node, and where it stands "
        "now.")
    .With(Reads)
    .Input("cached_tree_ids: int32")
    .Input("cached_node_ids: int32")
    .With(TakesFeatures)
    .Output("partial_logits: float")
    .Output("tree_ids: int32")
    .Output("node_ids: int32")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(Dim rows, CountRows(c));
      for (const int cache : {1, 2}) RUNNEL_RETURN_IF_ERROR(c.Match(cache, {&rows}));
      return c.SetOutputs({{rows, LogitsOf(c)}, {rows}, {rows}});
    });

RUNNEL_OP("BoostedTreesExampleDebugOutputs")
    .Doc(
        "Each row's features, running logits and leaves on its way through the trees, as a "
        "DebugOutput message.")
    .With(Reads)
    .With(TakesFeatures)
    .Output("examples_debug_outputs_serialized: string")
    .ShapeFn([](ShapeContext& c) {
      if (LogitsOf(c) != 1) return InvalidArgument("logits_dimension must be 1");
      RUNNEL_ASSIGN_OR_RETURN(const Dim rows, CountRows(c));
      return c.SetOutputs({{rows}});
    });

// From input `first` on, there are `vectors` lists of vectors and then the two of contributions.
Status MatchCandidates(ShapeContext& c, int first, int vectors, int groups, Dim logits) {
  for (int group = 0; group < groups; ++group) {
    Dim count;
    for (int list = 0; list < vectors + 2; ++list) {
      const int input = first + list * groups + group;
      RUNNEL_RETURN_IF_ERROR(list < vectors ? c.Match(input, {&count})
                                            : c.Match(input, {&count, &logits}));
    }
  }
  return OkStatus();
}

void TakesCandidates(OpBuilder& op) {
  op.Input("node_ids: num_features * int32")
      .Input("gains: num_features * float")
      .Input("thresholds: num_features * int32")
      .Input("left_node_contribs: num_features * float")
      .Input("right_node_contribs: num_features * float")
      .Attr("num_features: int >= 0");
}

int GroupsOf(const ShapeContext& c) {
  return static_cast<int>(c.attrs().Get<int64_t>("num_features"));
}

RUNNEL_OP("BoostedTreesUpdateEnsemble")
    .Doc(
        "Adds a layer to the last tree, from each node's best candidate. Pruning is 0 for none, 1 "
        "for before and 2 for after.")
    .With(Changes)
    .Input("feature_ids: int32")
    .With(TakesCandidates)
    .Input("max_depth: int32")
    .Input("learning_rate: float")
    .Attr("pruning_mode: int >= 0")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_RETURN_IF_ERROR(c.RequireScalar(0));
      RUNNEL_RETURN_IF_ERROR(RequireShape(c, 1, {GroupsOf(c)}));
      RUNNEL_RETURN_IF_ERROR(MatchCandidates(c, 2, 3, GroupsOf(c), 1));
      return RequireScalars(c, c.num_inputs() - 2, c.num_inputs());
    });

RUNNEL_OP("BoostedTreesUpdateEnsembleV2")
    .Doc(
        "The same for candidates that each have a feature, a dimension and a type of split, and "
        "any number of logits.")
    .With(Changes)
    .Input("feature_ids: num_groups * int32")
    .Input("dimension_ids: num_features * int32")
    .With(TakesCandidates)
    .Input("split_types: num_features * string")
    .Input("max_depth: int32")
    .Input("learning_rate: float")
    .Input("pruning_mode: int32")
    .Attr("logits_dimension: int >= 1 = 1")
    .Attr("num_groups: int >= 1 = 1")
    .ShapeFn([](ShapeContext& c) {
      const int groups = GroupsOf(c);
      if (c.attrs().Get<int64_t>("num_groups") != groups)
        return InvalidArgument("feature_ids must be a list as long as the others");
      RUNNEL_RETURN_IF_ERROR(c.RequireScalar(0));
      RUNNEL_RETURN_IF_ERROR(MatchCandidates(c, 1, 5, groups, LogitsOf(c)));
      for (int group = 0; group < groups; ++group)
        RUNNEL_RETURN_IF_ERROR(RequireShape(c, 1 + 7 * groups + group, c.shape(1 + group)));
      return RequireScalars(c, c.num_inputs() - 3, c.num_inputs());
    });

RUNNEL_OP("BoostedTreesCenterBias")
    .Doc(
        "Moves the first tree, while it is one leaf, by a Newton step. Gives whether that changed "
        "it by over 1%.")
    .With(Changes)
    .Input("mean_gradients: float")
    .Input("mean_hessians: float")
    .Input("l1: float")
    .Input("l2: float")
    .Output("continue_centering: bool")
    .ShapeFn([](ShapeContext& c) {
      for (const int scalar : {0, 3, 4}) RUNNEL_RETURN_IF_ERROR(c.RequireScalar(scalar));
      for (const int mean : {1, 2}) RUNNEL_RETURN_IF_ERROR(RequireShape(c, mean, {1, 1}));
      return c.SetOutputs({{}});
    });

}  // namespace
}  // namespace runnel
