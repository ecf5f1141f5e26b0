#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "fairtrain/base/random.h"
#include "fairtrain/core/batch.h"
#include "fairtrain/core/derived_weights.h"
#include "fairtrain/core/kernels.h"

namespace fairtrain {

/// How a forward pass is to run. The defaults suit inference.
struct Step {
  bool training = false;
  int64_t update = 0;           ///< The updates made before this one.
  int64_t update_in_epoch = 0;  ///< The earlier updates of this epoch. Set in training only.
  int64_t microbatches = 1;  ///< The microbatches of a full update, over all ranks. Training only.
  Kernels kernels;
  /// Activation checkpointing: the backward pass recomputes activations, to save memory.
  bool recompute = false;
  DerivedWeights derived;
  /// A hook on layer outputs, set only while searching for the source of a NaN or an infinity.
  std::function<void(std::string_view layer, const at::Tensor& output)> inspector;

  void inspect(std::string_view layer, const at::Tensor& output) const {
    if (inspector) inspector(layer, output);
  }
};

/// What goes through a model at once: one microbatch, a piece of one, or several merged. A part
/// must give the same result, to rounding, whichever parts go with it. So all its randomness comes
/// from its own keys.
struct Pass {
  struct Part {
    Batch batch;
    /// The source of masks and layer drop. It follows from the seed, the update and the
    /// microbatch's place in the update, and never from the rank.
    RandomKey key{0};
    /// The source of dropout, which also differs between the pieces of a split microbatch.
    RandomKey noise{0};
    int64_t place = 0;  ///< The microbatch's place in its update, counted over all ranks.
  };

  std::vector<Part> parts;
  Step step;

  /// A pass over one batch.
  static Pass over(Batch batch, Step step = {}, RandomKey key = RandomKey(0));

  /// Starts a copy of every batch to `device` without waiting for it.
  Pass to(at::Device device) const;

  int64_t utterances() const;
  /// The stream `name` of all parts in turn, padded with zeros to the widest.
  Padded joined(std::string_view name) const;
  /// Splits the packed sequences of all utterances into a view for each part.
  std::vector<Packed> split(const Packed& all) const;
};

/// The sequences of `pieces`, end to end.
Packed concatenate(const std::vector<Packed>& pieces);

}  // namespace fairtrain
