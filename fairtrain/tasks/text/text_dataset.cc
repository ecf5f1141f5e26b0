#include "fairtrain/tasks/text/text_dataset.h"

#include <algorithm>

#include "fairtrain/base/log.h"
#include "fairtrain/capabilities/text_model.h"
#include "fairtrain/data/numpy_random.h"
#include "fairtrain/tasks/pad_rows.h"

namespace fairtrain::tasks {
namespace {

class AlternatingShards : public TextDataset {
 public:
  explicit AlternatingShards(std::vector<std::unique_ptr<TextDataset>> shards)
      : shards_(std::move(shards)) {
    for (const auto& shard : shards_) {
      starts_.push_back(std::ssize(sizes_));
      for (const int64_t id : shard->ids()) ids_.push_back(starts_.back() + id);
      sizes_.insert(sizes_.end(), shard->sizes().begin(), shard->sizes().end());
    }
  }

  std::vector<int64_t> batching_order(int64_t seed, int64_t epoch) const override {
    const int64_t shard = (epoch - 1) % std::ssize(shards_);
    std::vector<int64_t> order = shards_[shard]->batching_order(seed, epoch);
    for (int64_t& id : order) id += starts_[shard];
    return order;
  }

  BatchShape shape(std::span<const int64_t> ids) const override {
    const Located found = locate(ids);
    return found.shard.shape(found.ids);
  }

  Batch collate(std::span<const int64_t> ids, RandomKey key, at::Device device) const override {
    const Located found = locate(ids);
    Batch batch = found.shard.collate(found.ids, key, device);
    for (int64_t& id : batch.ids) id += found.start;
    return batch;
  }

  std::string describe(int64_t id) const override {
    const Located found = locate({&id, 1});
    return found.shard.describe(found.ids.front());
  }

  uint64_t fingerprint() const override {
    RandomKey key(0);
    for (const auto& shard : shards_) key = key.child(shard->fingerprint());
    return key.bits();
  }

 private:
  struct Located {
    const TextDataset& shard;
    int64_t start;
    std::vector<int64_t> ids;  ///< As the shard numbers them.
  };

  /// A batch lies within one epoch, and so within one shard.
  Located locate(std::span<const int64_t> ids) const {
    const auto index = std::ranges::upper_bound(starts_, ids.front()) - starts_.begin() - 1;
    Located found{*shards_[index], starts_[index], {ids.begin(), ids.end()}};
    for (int64_t& id : found.ids) id -= found.start;
    return found;
  }

  std::vector<std::unique_ptr<TextDataset>> shards_;
  std::vector<int64_t> starts_;
};

}  // namespace

Padded pad_tokens(const std::vector<TokenRow>& rows, at::Device device) {
  return pad_rows<int64_t>(std::span(rows), text::Dictionary::kPad, device);
}

WorkUnit TextDataset::unit() const {
  WorkUnit unit = WorkUnit::tokens(std::string(kSourceText));
  unit.rows = "sentences";
  return unit;
}

std::vector<data::Microbatch> TextDataset::plan_epoch(const EpochRequest& request) const {
  std::vector<bool> wanted(sizes_.size());
  for (const int64_t id : request.ids) wanted[id] = true;
  std::vector<int64_t> order = batching_order(request.seed, request.epoch);
  std::erase_if(order, [&](int64_t id) { return !wanted[id]; });
  std::vector<data::Microbatch> batches = data::batch_by_size(order, sizes_, request.limits);
  if (request.shuffled) data::shuffle_as_numpy(batches, request.seed + request.epoch);
  return batches;
}

void TextDataset::keep_rows(std::vector<int64_t> sizes, const std::function<bool(int64_t)>& fits,
                            const LengthRule& rule) {
  sizes_ = std::move(sizes);
  std::vector<int64_t> too_long;
  for (int64_t id = 0; id < std::ssize(sizes_); ++id) (fits(id) ? ids_ : too_long).push_back(id);
  if (sizes_.empty())
    throw UserError({.what = fmt::format("the subset '{}' has no text", rule.subset),
                     .fix = "binarize it again, from a file with some words"});
  if (too_long.empty()) return;
  const std::string what = fmt::format("{} of the {} sentences of '{}' are too long for {}",
                                       too_long.size(), sizes_.size(), rule.subset, rule.limit);
  if (rule.skips && !ids_.empty())
    return log::notice("{}, and are skipped; the first is {}", what, describe(too_long.front()));
  throw UserError(
      {what, describe(too_long.front()),
       fmt::format(
           "{}{}", rule.remedy,
           ids_.empty() ? "" : "; or skip them, with --skip-invalid-size-inputs-valid-test")});
}

std::unique_ptr<TextDataset> alternate_by_epoch(std::vector<std::unique_ptr<TextDataset>> shards) {
  if (shards.size() == 1) return std::move(shards.front());
  return std::make_unique<AlternatingShards>(std::move(shards));
}

}  // namespace fairtrain::tasks
