#include "fairtrain/train/state/data_state.h"

#include <numeric>

#include "fairtrain/base/log.h"
#include "fairtrain/core/upload.h"

namespace fairtrain::train {
namespace {

using checkpoint::Node;
using Microbatches = std::vector<data::Microbatch>;

RandomKey digest(RandomKey key, std::span<const int64_t> numbers) {
  for (const int64_t number : numbers) key = key.child(number);
  return key.child(numbers.size());
}

int64_t digest_of(const Microbatches& microbatches) {
  RandomKey key(0);
  for (const data::Microbatch& ids : microbatches) key = digest(key, ids);
  return static_cast<int64_t>(key.bits());
}

std::vector<int64_t> to_vector(const Node& node) {
  const at::Tensor values = node.as<at::Tensor>().to(at::kLong).contiguous();
  return {values.data_ptr<int64_t>(), values.data_ptr<int64_t>() + values.numel()};
}

constexpr uint64_t kWordBits = 64;

/// Bit `id % 64` of word `id / 64` is set for each id of the microbatches.
std::vector<int64_t> to_bitmap(std::span<const data::Microbatch> microbatches, size_t rows) {
  std::vector<uint64_t> words(rows / kWordBits + 1);
  for (const data::Microbatch& ids : microbatches) {
    for (const uint64_t id : ids) words[id / kWordBits] |= uint64_t{1} << (id % kWordBits);
  }
  return {words.begin(), words.end()};
}

std::vector<int64_t> from_bitmap(const std::vector<int64_t>& words) {
  std::vector<int64_t> ids;
  for (uint64_t id = 0; id < words.size() * kWordBits; ++id) {
    const auto word = static_cast<uint64_t>(words[id / kWordBits]);
    if ((word >> (id % kWordBits) & 1U) != 0) ids.push_back(static_cast<int64_t>(id));
  }
  return ids;
}

Microbatches cut_as_stored(const std::vector<int64_t>& ids, const Node& counts) {
  Microbatches microbatches;
  auto next = ids.begin();
  for (const int64_t count : to_vector(counts)) {
    if (count < 1 || count > ids.end() - next) {
      throw UserError({.what = "the stored batches do not match their utterances"});
    }
    microbatches.emplace_back(next, next + count);
    next += count;
  }
  return microbatches;
}

}  // namespace

DataState::DataState(const Subset& subset, int64_t most_listed)
    : subset_(subset),
      most_listed_(most_listed),
      batches_digest_(digest_of(subset.microbatches)),
      lengths_digest_(static_cast<int64_t>(digest(RandomKey(0), subset.dataset->sizes()).bits())) {}

Node DataState::save(const data::Position& position) const {
  Node state = Node::Dict{{"epoch", position.epoch}, {"lengths_digest", lengths_digest_}};
  if (!position.order) return state;
  state.set("batches_done", position.done);

  const auto left = std::span(*position.order).subspan(position.done);
  std::vector<int64_t> ids, counts;
  for (const data::Microbatch& microbatch : left) counts.push_back(std::ssize(microbatch));
  if (!position.replanned && std::reduce(counts.begin(), counts.end()) > most_listed_) {
    state.set("rows_left_bitmap",
              upload(to_bitmap(left, subset_.dataset->sizes().size()), at::kCPU));
    state.set("order_digest", digest_of(*position.order));
    return state;
  }
  for (const data::Microbatch& microbatch : left) {
    ids.insert(ids.end(), microbatch.begin(), microbatch.end());
  }
  state.set("rows_left", upload(ids, at::kCPU));
  state.set("batch_sizes_left", upload(counts, at::kCPU));
  state.set("batches_digest", batches_digest_);
  return state;
}

bool DataState::keep_usable(std::vector<int64_t>& ids) const {
  std::vector<bool> usable(subset_.dataset->sizes().size());
  for (const int64_t id : subset_.ids) usable[id] = true;
  const auto unusable = [&](int64_t id) {
    return id < 0 || id >= std::ssize(usable) || !usable[id];
  };
  return std::erase_if(ids, unusable) == 0;
}

bool DataState::rows_changed(const Node& state) const {
  const Node* stored = state.find("lengths_digest");
  return stored != nullptr && stored->as<int64_t>() != lengths_digest_;
}

data::Position DataState::continue_fairseq(int64_t epoch, int64_t batches_done) const {
  if (!subset_.dataset->plans_as_fairseq() || batches_done < 0) {
    log::notice("fairseq stopped within epoch {}, in an order of its own; the epoch begins again",
                epoch);
    return {.epoch = epoch};
  }
  auto order = std::make_shared<const Microbatches>(subset_.plan(epoch));
  if (batches_done >= std::ssize(*order)) return {.epoch = epoch + 1};
  return {.epoch = epoch, .order = std::move(order), .done = batches_done};
}

data::Position DataState::restore(const Node& state, RandomKey key) const {
  data::Position position{.epoch = state.at("epoch").as<int64_t>()};
  if (position.epoch < 1) throw UserError({.what = "the stored epoch is below 1"});
  if (const Node* done = state.find("fairseq_batches_done"))
    return continue_fairseq(position.epoch, done->as<int64_t>());
  const Node* bitmap = state.find("rows_left_bitmap");
  if (bitmap == nullptr && state.find("rows_left") == nullptr) return position;
  if (rows_changed(state)) return position;
  position.done = std::clamp<int64_t>(state.at("batches_done").as<int64_t>(), 0,
                                      std::ssize(subset_.dataset->sizes()));
  if (bitmap != nullptr) {
    position.order = std::make_shared<const Microbatches>(subset_.plan(position.epoch));
    if (state.at("order_digest").as<int64_t>() == digest_of(*position.order) &&
        position.done < std::ssize(*position.order)) {
      return position;
    }
  }

  std::vector<int64_t> ids =
      bitmap != nullptr ? from_bitmap(to_vector(*bitmap)) : to_vector(state.at("rows_left"));
  const bool all_usable = keep_usable(ids);
  if (ids.empty()) return {.epoch = position.epoch + 1};

  Microbatches left;
  if (bitmap == nullptr && all_usable &&
      state.at("batches_digest").as<int64_t>() == batches_digest_) {
    left = cut_as_stored(ids, state.at("batch_sizes_left"));
  } else {
    EpochRequest rest = subset_.request(position.epoch);
    rest.ids = ids;
    left = subset_.dataset->batch_anew(rest, key);
    Random(key.child("order")).shuffle(std::span(left));
    log::notice(
        "the batches have changed since the checkpoint; the {} {} that epoch {} has "
        "left are batched anew",
        ids.size(), subset_.dataset->unit().rows, position.epoch);
  }

  // Only the number of the finished microbatches matters, so empty ones stand for them.
  left.insert(left.begin(), position.done, {});
  position.order = std::make_shared<const Microbatches>(std::move(left));
  position.replanned = true;
  return position;
}

}  // namespace fairtrain::train
