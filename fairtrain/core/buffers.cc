#include "fairtrain/core/buffers.h"

#include <c10/util/ScopeExit.h>

namespace fairtrain {

void Buffer::report(const at::Tensor& statistics) const {
  if (!owner_->recording_) return;
  owner_->sums_of(owner_->stored_[index_]).add_(statistics.detach().flatten());
}

Buffer Buffers::add(at::Tensor value, BufferRule rule) {
  stored_.push_back({std::move(value), std::move(rule), statistics_});
  statistics_ += stored_.back().rule.statistics;
  return {*this, stored_.size() - 1};
}

at::Tensor Buffers::sums_of(const Stored& buffer) const {
  return sums_.narrow(0, buffer.first_sum, buffer.rule.statistics);
}

void Buffers::begin_update() {
  if (statistics_ > 0) sums_ = stored_.front().value.new_zeros({statistics_}, at::kDouble);
}

void Buffers::record(const std::function<void()>& forward) {
  recording_ = true;
  const auto stop = c10::make_scope_exit([this] { recording_ = false; });
  forward();
}

void Buffers::finish_update(const std::function<void(const at::Tensor&)>& sum_over_ranks) {
  if (statistics_ == 0) return;
  sum_over_ranks(sums_);
  for (const Stored& buffer : stored_) {
    if (buffer.rule.statistics == 0) continue;
    buffer.value.copy_(buffer.rule.next(buffer.value, sums_of(buffer)));
  }
}

}  // namespace fairtrain
