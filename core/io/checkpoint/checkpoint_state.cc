#include "runnel/core/io/checkpoint/checkpoint_state.h"

#include <google/protobuf/text_format.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/io/messages.h"
#include "runnel/core/proto/checkpoint_state.pb.h"

namespace runnel {
namespace {

constexpr int64_t kMaxStateBytes = int64_t{64} << 20;

std::string StatePath(const std::string& folder) { return JoinPath(folder, "checkpoint"); }

}  // namespace

StatusOr<CheckpointList> ReadCheckpointState(const std::string& folder) {
  const std::string path = StatePath(folder);
  if (!PathExists(path)) return CheckpointList();
  RUNNEL_ASSIGN_OR_RETURN(const std::string contents, ReadFile(path, kMaxStateBytes));
  proto::CheckpointState state;
  RUNNEL_RETURN_IF_ERROR(ParseTextMessage(contents, state).WithContext(path + " is damaged"));
  if (state.model_checkpoint_path().empty()) return DataLoss(path, " has no model_checkpoint_path");

  CheckpointList list(state.all_model_checkpoint_paths().begin(),
                      state.all_model_checkpoint_paths().end());
  std::erase(list, state.model_checkpoint_path());
  list.push_back(state.model_checkpoint_path());
  return list;
}

Status WriteCheckpointState(const std::string& folder, const CheckpointList& checkpoints) {
  proto::CheckpointState state;
  state.set_model_checkpoint_path(checkpoints.back());
  for (const std::string& path : checkpoints) state.add_all_model_checkpoint_paths(path);
  std::string text;
  if (!google::protobuf::TextFormat::PrintToString(state, &text))
    return Internal("cannot print the state");
  return WriteFileAtomically(StatePath(folder), text);
}

}  // namespace runnel
