#include "runnel/training/distributed/restored_state.h"

#include "runnel/cc/session/session_access.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/distributed/ranks.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/graph/resource_nodes.h"

namespace runnel::training {
namespace {

// The ranks' tensors may differ in their first dimension, so this gathers, with the others giving
// no rows. Strings travel as their lengths and their bytes.
StatusOr<Tensor> FromFirstRank(Ranks& ranks, const Tensor& own) {
  if (own.dtype() != DType::kString) {
    RUNNEL_ASSIGN_OR_RETURN(const Tensor none,
                            Tensor::Zeros(own.dtype(), WithDim(own.shape(), 0, 0)));
    return ranks.AllGather("the sharing of what was restored", ranks.rank() == 0 ? own : none, {});
  }
  std::vector<int64_t> sizes;
  std::vector<uint8_t> bytes;
  const std::span<const std::string> own_texts = *own.values<std::string>();
  for (const std::string& text : own_texts) {
    sizes.push_back(std::ssize(text));
    bytes.insert(bytes.end(), text.begin(), text.end());
  }
  RUNNEL_ASSIGN_OR_RETURN(
      const Tensor all_sizes,
      FromFirstRank(ranks, *Tensor::Borrow<int64_t>({std::ssize(sizes)}, sizes)));
  RUNNEL_ASSIGN_OR_RETURN(
      const Tensor all_bytes,
      FromFirstRank(ranks, *Tensor::Borrow<uint8_t>({std::ssize(bytes)}, bytes)));
  std::vector<std::string> texts;
  const std::span<const int64_t> lengths = *all_sizes.values<int64_t>();
  for (const char* next = static_cast<const char*>(all_bytes.data()); const int64_t size : lengths)
    texts.emplace_back(std::exchange(next, next + size), size);
  return Tensor::FromValues<std::string>(WithDim(own.shape(), 0, std::ssize(texts)), texts);
}

}  // namespace

Status ShareRestoredState(const Session& session) {
  RUNNEL_ASSIGN_OR_RETURN(Ranks* const ranks, Ranks::Joined());
  const internal::ResourceStore store = internal::SessionAccess::StoreOf(session);
  std::vector<const Node*> tables = internal::SessionAccess::GraphOf(session)->nodes();
  std::erase_if(tables,
                [](const Node* node) { return !IsMutableTable(*node) || !IsCheckpointed(*node); });
  RUNNEL_ASSIGN_OR_RETURN(std::vector<Tensor> parts, store.Read(tables));
  RUNNEL_ASSIGN_OR_RETURN(parts.emplace_back(), store.ReadRandomPositions({""}));
  for (Tensor& part : parts) {
    RUNNEL_ASSIGN_OR_RETURN(part, FromFirstRank(*ranks, part));
  }
  if (ranks->rank() == 0) return OkStatus();
  RUNNEL_RETURN_IF_ERROR(store.Assign(tables, parts));
  return store.SetRandomPositions({""}, parts.back());
}

}  // namespace runnel::training
