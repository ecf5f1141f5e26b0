#pragma once

#include <numeric>

#include "fairtrain/core/task.h"

namespace fairtrain::train {

/// Utterances of equal length that are never read.
class EqualLengths : public Dataset {
 public:
  explicit EqualLengths(int64_t count) : ids_(count), sizes_(count, 1) {
    std::iota(ids_.begin(), ids_.end(), 0);
  }

  const std::vector<int64_t>& ids() const override { return ids_; }
  WorkUnit unit() const override { return WorkUnit::tokens("source"); }
  std::span<const int64_t> sizes() const override { return sizes_; }
  Batch collate(std::span<const int64_t> /*ids*/, RandomKey /*key*/,
                at::Device /*device*/) const override {
    return {};
  }
  std::string describe(int64_t /*id*/) const override { return ""; }
  uint64_t fingerprint() const override { return 0; }

 private:
  std::vector<int64_t> ids_;
  std::vector<int64_t> sizes_;
};

}  // namespace fairtrain::train
