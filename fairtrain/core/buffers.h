#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include <ATen/core/Tensor.h>

namespace fairtrain {

/// How a buffer is updated from the training data. Passes report statistics, which are summed over
/// the whole update and all ranks. So the result does not depend on merging, splitting or the
/// number of ranks.
struct BufferRule {
  int64_t statistics = 0;  ///< How many numbers a pass reports; 0 for a constant buffer.
  /// The buffer's next value, from its present one and the update's sums, which are fp64.
  std::function<at::Tensor(const at::Tensor& value, const at::Tensor& sums)> next;
};

/// A model's tensors that are saved but not trained, such as a batch norm's running mean. They keep
/// their own type in every precision, and change only between updates.
class Buffers {
 public:
  /// A module's handle to one buffer.
  class Buffer {
   public:
    const at::Tensor& value() const { return owner_->stored_[index_].value; }
    /// Adds to the update's sums. It counts only in a training pass's first forward computation:
    /// not in validation, and not when a layer is computed again for the backward pass.
    void report(const at::Tensor& statistics) const;

   private:
    friend class Buffers;
    Buffer(Buffers& owner, size_t index) : owner_(&owner), index_(index) {}

    Buffers* owner_;
    size_t index_;
  };

  Buffer add(at::Tensor value, BufferRule rule);
  size_t size() const { return stored_.size(); }
  const at::Tensor& value(size_t index) const { return stored_[index].value; }

  /// Clears the reported statistics, so that a retried update does not count them twice.
  void begin_update();
  /// Runs a training pass's forward computation, and keeps what it reports.
  void record(const std::function<void()>& forward);
  /// Gives each buffer its next value. `sum_over_ranks` is called once, if any buffer has a rule.
  void finish_update(const std::function<void(const at::Tensor&)>& sum_over_ranks);

 private:
  struct Stored {
    at::Tensor value;
    BufferRule rule;
    int64_t first_sum;
  };

  at::Tensor sums_of(const Stored& buffer) const;

  std::vector<Stored> stored_;
  int64_t statistics_ = 0;
  at::Tensor sums_;
  bool recording_ = false;
};

using Buffer = Buffers::Buffer;

}  // namespace fairtrain
