// The hook that feeds a dataset to the steps, and keeps its position in a variable.

#include <optional>

#include "runnel/core/base/errors.h"
#include "runnel/training/supervisor/hooks/hooks.h"

namespace runnel::training {
namespace {

// It stays one item ahead, so that the job stops before a step for which there is none.
class Feeder : public Hook {
 public:
  Feeder(data::Dataset dataset, std::vector<Output> placeholders)
      : dataset_(std::move(dataset)), placeholders_(std::move(placeholders)) {}

  Status Begin(const Scope& scope) override {
    position_ = Variable(scope, "input_position", int64_t{0});
    advance_ = position_.AssignAdd(scope, int64_t{1});
    return dataset_.status();
  }

  Status AfterCreateSession(ManagedSession& session) override {
    RUNNEL_ASSIGN_OR_RETURN(const Tensor position, session.raw().Fetch(position_));
    RUNNEL_ASSIGN_OR_RETURN(
        data::Iterator items,
        dataset_.Iterate(session.has_own_variables() ? *position.scalar<int64_t>() : 0));
    items_ = std::make_unique<data::Iterator>(std::move(items));
    return AfterRun(session, {});
  }

  Status BeforeRun(ManagedSession& session, RunExtras& extras) override {
    RUNNEL_RETURN_IF_ERROR(has_next_.status());
    if (!*has_next_) return OutOfRange("the dataset has ended");
    if (next_.size() != placeholders_.size()) {
      return InvalidArgument("the dataset's items have ", next_.size(),
                             " components, but there are ", placeholders_.size(), " placeholders");
    }
    for (size_t i = 0; i < next_.size(); ++i) extras.feeds.push_back({placeholders_[i], next_[i]});
    if (session.has_own_variables()) extras.targets.emplace_back(advance_);
    return OkStatus();
  }

  // A bad item fails the step that needs it, and not this one.
  Status AfterRun(ManagedSession& session, std::span<const Tensor> /*fetched*/) override {
    has_next_ = items_->Next(next_);
    if (has_next_.ok() && !*has_next_) session.RequestStop();
    return OkStatus();
  }

  Status End(ManagedSession& /*session*/) override {
    items_.reset();
    next_.clear();
    return OkStatus();
  }

 private:
  const data::Dataset dataset_;
  const std::vector<Output> placeholders_;
  Variable position_;
  Operation advance_;
  std::unique_ptr<data::Iterator> items_;
  StatusOr<bool> has_next_ = false;
  data::Item next_;
};

}  // namespace

std::shared_ptr<Hook> FeedHook(const data::Dataset& dataset,
                               const std::vector<Output>& placeholders) {
  return std::make_shared<Feeder>(dataset, placeholders);
}

}  // namespace runnel::training
