#pragma once

#include <array>
#include <vector>

#include "fairtrain/config/section.h"

namespace fairtrain::zipformer {

struct StackShape {
  int64_t layers;
  int64_t downsampling;  ///< How many 50 Hz frames make one frame of this stack.
  int64_t width;
  int64_t unmasked_width;  ///< The channels that the feature masks never zero.
  int64_t feedforward_width;
  int64_t heads;
  int64_t query_width;  ///< This and the next two are for one head.
  int64_t value_width;
  int64_t position_query_width;
  int64_t kernel;
};

/// All that decides a model's tensors, under icefall's names.
struct Shape {
  std::array<int64_t, 3> front_end_channels{};
  std::vector<StackShape> stacks;
  int64_t position_width = 0;
  int64_t decoder_width = 0;
  int64_t joiner_width = 0;
  int64_t context = 0;
  bool causal = false;
  bool has_transducer = false;
  bool has_ctc = false;

  static Shape declare(config::Section& model);
  /// From a group `model`, which may have other options too. Throws UserError.
  static Shape of(const config::Value& group);
  /// Every option of declare(), with a value for each stack.
  config::Value to_config() const;

  /// The width of the encoder's output.
  int64_t width() const;
};

}  // namespace fairtrain::zipformer
