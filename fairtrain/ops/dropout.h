#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include <ATen/core/Tensor.h>

#include "fairtrain/base/random.h"

namespace fairtrain::ops {

/// Where the dropout masks of packed rows come from. Each microbatch in a pass is a source with a
/// key of its own, so that merging microbatches changes no mask.
class Noise {
 public:
  struct Source {
    int64_t rows;
    RandomKey key;
  };

  /// Empty noise, valid only for a dropout of probability 0.
  Noise() : Noise(std::vector<Source>()) {}
  explicit Noise(std::vector<Source> sources);
  Noise(int64_t rows, RandomKey key) : Noise(std::vector<Source>{{rows, key}}) {}

  /// Independent noise for the same rows.
  Noise child(std::string_view name) const;
  Noise child(uint64_t index) const;

  /// The rows of each source.
  std::vector<int64_t> rows() const;
  /// The key of one source's masks.
  RandomKey key(size_t source) const;

  /// For our kernels: an int64 seed for each row, uploaded once for this object and its children.
  const at::Tensor& row_seeds(at::Device device) const;
  /// For our kernels: what tells this noise from others with the same row_seeds().
  uint64_t salt() const { return salt_.bits(); }

 private:
  struct Shared {
    std::vector<Source> sources;
    at::Tensor row_seeds;
  };

  std::shared_ptr<Shared> shared_;
  RandomKey salt_{0};
};

struct Dropout {
  double probability = 0;
  Noise noise;
};

/// The reference dropout, on [rows, ...]: LibTorch's on a GPU, and host_dropout() on a CPU.
at::Tensor dropout(const at::Tensor& x, const Dropout& dropout);

/// Whether our kernels can drop with this probability. Their mask cannot drop everything.
bool can_fuse_dropout(double probability);

/// What our kernels' dropout multiplies rows of `width` by, as fp32 on the host. Their masks are
/// not those of dropout(), so this is how a tuned op is compared with its reference.
at::Tensor fused_dropout_factors(const Dropout& dropout, int64_t width);

}  // namespace fairtrain::ops
