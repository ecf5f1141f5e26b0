#include "fairtrain/data/update_plan.h"

#include <algorithm>

#include "fairtrain/base/error.h"

namespace fairtrain::data {

int64_t Grouping::microbatches_per_update(int64_t epoch) const {
  return world_size * update_freq[std::min(epoch, std::ssize(update_freq)) - 1];
}

UpdatePlanner::UpdatePlanner(EpochPlans plans, Grouping grouping, Position start)
    : plans_(std::move(plans)), grouping_(std::move(grouping)), position_(std::move(start)) {
  if (!position_.order) begin_epoch();
}

void UpdatePlanner::begin_epoch() {
  position_.order = std::make_shared<const std::vector<Microbatch>>(plans_(position_.epoch));
  const int64_t planned = std::ssize(*position_.order);
  FT_CHECK(planned > 0, "epoch {} has no batch", position_.epoch);
  const int64_t largest = grouping_.world_size * std::ranges::max(grouping_.update_freq);
  if (grouping_.skip_remainder && largest > planned) {
    throw UserError({.what = fmt::format("an update takes {} batches and an epoch has {}, so "
                                         "optimization.skip_remainder_batch would skip them all",
                                         largest, planned),
                     .fix = "turn it off, or lower optimization.update_freq or the batch size"});
  }
}

PlannedUpdate UpdatePlanner::next() {
  const int64_t epoch = position_.epoch;
  if (!position_.order) begin_epoch();
  const std::vector<Microbatch>& order = *position_.order;
  const int64_t size = grouping_.microbatches_per_update(epoch);
  const int64_t end = std::min(position_.done + size, std::ssize(order));
  const int64_t left = std::ssize(order) - end;
  const int64_t updates_left = grouping_.skip_remainder ? left / size : (left + size - 1) / size;
  const int64_t number = (end + size - 1) / size;

  PlannedUpdate update{.epoch = epoch,
                       .number_in_epoch = number,
                       .updates_in_epoch = number + updates_left,
                       .microbatches = {order.begin() + position_.done, order.begin() + end},
                       .full_size = size};
  position_.done = end;
  if (updates_left == 0) position_ = {.epoch = epoch + 1};
  update.after = position_;
  return update;
}

}  // namespace fairtrain::data
