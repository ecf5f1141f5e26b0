#include "fairtrain/nn/attention_cache.h"

#include <cmath>

#include <ATen/ops/cat.h>
#include <ATen/ops/full.h>
#include <ATen/ops/scaled_dot_product_attention.h>

#include "fairtrain/core/upload.h"
#include "fairtrain/ops/packing.h"

namespace fairtrain::nn {

AttentionCache::AttentionCache(Packed source, int64_t beam)
    : source_(std::move(source)),
      beam_(beam),
      ancestry_(source_.values.new_empty({std::ssize(source_.lengths), beam, 0})),
      only_itself_(at::full({beam, beam}, -INFINITY, source_.values.options())),
      source_mask_(ops::padding_scores(source_.lengths, source_.values.options())) {
  only_itself_.diagonal().zero_();
}

void AttentionCache::advance(const std::vector<int64_t>& parents) {
  const at::Tensor inherited =
      steps_ == 0 ? ancestry_
                  : ops::take_rows(ancestry_.flatten(0, 1), parents).view(ancestry_.sizes());
  ancestry_ = at::cat({inherited, only_itself_.expand({ancestry_.size(0), beam_, beam_})}, 2);
  ++steps_;
}

void AttentionCache::keep(const std::vector<int64_t>& sentences) {
  std::vector<int64_t> from, to;
  for (int64_t place = 0; place < std::ssize(sentences); ++place) {
    if (sentences[place] == place) continue;
    from.push_back(sentences[place]);
    to.push_back(place);
  }
  const at::Tensor sources = upload(from, ancestry_.device()),
                   places = upload(to, ancestry_.device());
  const auto compact = [&](at::Tensor& all) {
    if (!from.empty()) all.index_copy_(0, places, all.index_select(0, sources));
    all = all.narrow(0, 0, std::ssize(sentences));
  };
  for (auto& [layer, stored] : own_) compact(stored);
  for (auto& [layer, stored] : of_source_) compact(stored);
  compact(ancestry_);
  compact(source_mask_);
}

at::Tensor AttentionCache::attend(const at::Tensor& queries, const at::Tensor& stored,
                                  const at::Tensor& mask) const {
  const at::Tensor by_head = queries.unflatten(0, {-1, beam_}).transpose(1, 2);
  return at::scaled_dot_product_attention(by_head, stored.select(1, 0), stored.select(1, 1), mask)
      .transpose(1, 2)
      .reshape({queries.size(0), -1});
}

at::Tensor AttentionCache::attend_to_own(int64_t layer, const at::Tensor& kvq) {
  constexpr int64_t kFirstSteps = 16;
  const int64_t used = (steps_ - 1) * beam_;
  at::Tensor& stored = own_[layer];
  if (!stored.defined() || stored.size(3) == used) {
    const at::Tensor larger =
        kvq.new_empty({ancestry_.size(0), 2, kvq.size(2),
                       used + used / 2 / beam_ * beam_ + kFirstSteps * beam_, kvq.size(3)});
    if (stored.defined()) larger.narrow(3, 0, used).copy_(stored);
    stored = larger;
  }
  stored.narrow(3, used, beam_)
      .copy_(kvq.narrow(1, 0, 2).unflatten(0, {-1, beam_}).permute({0, 2, 3, 1, 4}));
  return attend(kvq.select(1, 2), stored.narrow(3, 0, used + beam_), ancestry_.unsqueeze(1));
}

at::Tensor AttentionCache::attend_to_source(int64_t layer, const at::Tensor& queries,
                                            const Projection& project) {
  at::Tensor& stored = of_source_[layer];
  if (!stored.defined()) {
    stored = ops::pad_rows({project(source_.values), source_.lengths})
                 .permute({0, 2, 3, 1, 4})
                 .contiguous();
  }
  return attend(queries, stored, source_mask_);
}

}  // namespace fairtrain::nn
