#include "fairtrain/train/state/data_state.h"

#include "fairtrain/base/log.h"
#include "fairtrain/core/upload.h"

namespace fairtrain::train {
namespace {

using checkpoint::Node;

RandomKey digest(RandomKey key, std::span<const int64_t> numbers) {
  for (const int64_t number : numbers) key = key.child(number);
  return key.child(numbers.size());
}

std::vector<int64_t> to_vector(const Node& node) {
  const at::Tensor values = node.as<at::Tensor>().to(at::kLong).contiguous();
  return {values.data_ptr<int64_t>(), values.data_ptr<int64_t>() + values.numel()};
}

}  // namespace

DataState::DataState(const Subset& subset) : subset_(subset) {
  RandomKey batches(0);
  for (const data::Microbatch& ids : subset.microbatches) batches = digest(batches, ids);
  batches_digest_ = static_cast<int64_t>(batches.bits());
  lengths_digest_ = static_cast<int64_t>(digest(RandomKey(0), subset.dataset->sizes()).bits());
}

Node DataState::save(const data::Position& position) const {
  Node state = Node::Dict{{"epoch", position.epoch}};
  if (!position.order) return state;
  std::vector<int64_t> ids, counts;
  for (const data::Microbatch& microbatch : std::span(*position.order).subspan(position.done)) {
    ids.insert(ids.end(), microbatch.begin(), microbatch.end());
    counts.push_back(std::ssize(microbatch));
  }
  state.set("batches_done", position.done);
  state.set("rows_left", upload(ids, at::kCPU));
  state.set("batch_sizes_left", upload(counts, at::kCPU));
  state.set("batches_digest", batches_digest_);
  state.set("lengths_digest", lengths_digest_);
  return state;
}

data::Position DataState::restore(const Node& state, RandomKey key) const {
  data::Position position{.epoch = state.at("epoch").as<int64_t>()};
  if (position.epoch < 1) throw UserError({.what = "the stored epoch is below 1"});
  if (state.find("rows_left") == nullptr) return position;
  if (state.at("lengths_digest").as<int64_t>() != lengths_digest_) {
    log::notice("the training manifest has changed since the checkpoint, so epoch {} begins again",
                position.epoch);
    return position;
  }

  // Whatever the file says, only utterances that are in use now are trained on.
  std::vector<bool> usable(subset_.dataset->sizes().size());
  for (const data::Microbatch& microbatch : subset_.microbatches) {
    for (const int64_t id : microbatch) usable[id] = true;
  }
  std::vector<int64_t> ids = to_vector(state.at("rows_left"));
  const bool all_usable = std::erase_if(ids, [&](int64_t id) {
                            return id < 0 || id >= std::ssize(usable) || !usable[id];
                          }) == 0;
  if (ids.empty()) return {.epoch = position.epoch + 1};

  std::vector<data::Microbatch> left;
  if (all_usable && state.at("batches_digest").as<int64_t>() == batches_digest_) {
    auto next = ids.begin();
    for (const int64_t count : to_vector(state.at("batch_sizes_left"))) {
      if (count < 1 || count > ids.end() - next) {
        throw UserError({.what = "the stored batches do not match their utterances"});
      }
      left.emplace_back(next, next + count);
      next += count;
    }
  } else {
    left = data::plan_microbatches(ids, subset_.dataset->sizes(), subset_.limits, key);
    Random(key.child("order")).shuffle(std::span(left));
    log::notice(
        "the batches have changed since the checkpoint; the {} utterances that epoch {} has "
        "left are batched anew",
        ids.size(), position.epoch);
  }

  // The microbatches that are done only count.
  position.done =
      std::clamp<int64_t>(state.at("batches_done").as<int64_t>(), 0, std::ssize(usable));
  left.insert(left.begin(), position.done, {});
  position.order = std::make_shared<const std::vector<data::Microbatch>>(std::move(left));
  return position;
}

}  // namespace fairtrain::train
