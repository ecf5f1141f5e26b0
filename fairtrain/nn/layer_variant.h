#pragma once

#include <cstdint>

#include "fairtrain/config/section.h"

namespace fairtrain::nn {

/// How a speech encoder's layers differ from plain transformer layers. By default they do not.
struct LayerVariant {
  enum class Kind {
    kTransformer,
    kAdapted,    ///< MMS: a narrow feed-forward block, the adapter, ends each layer.
    kConformer,  ///< Half a feed-forward block, attention, a convolution, the other half, a norm.
    kCausalConformer,  ///< w2v-BERT: the convolution looks only back, and has a layer norm.
  };
  /// What attention knows of positions.
  enum class Positions {
    kNone,      ///< The encoder adds them to its input.
    kRelative,  ///< Transformer-XL's sinusoids of the distance.
    kRotary,
    kRelativeKey,   ///< A learned key for each distance, up to a limit.
    kGatedBuckets,  ///< WavLM: a learned score for each range of distances, gated by the query.
  };

  Kind kind = Kind::kTransformer;
  Positions positions = Positions::kNone;
  int64_t adapter_width = 0;
  int64_t depthwise_kernel = 0;
  int64_t rotary_base = 0;
  int64_t keys_before = 0;
  int64_t keys_after = 0;
  int64_t buckets = 0;
  int64_t farthest_bucket = 0;

  /// `section` is fairseq's pre-training `model` group.
  static LayerVariant declare(config::Section& section);
  /// Just the keys that apply to this variant, as a map. Plain layers have none.
  config::Value to_config() const;

  bool is_conformer() const { return kind == Kind::kConformer || kind == Kind::kCausalConformer; }
  /// Whether attention adds a score for each pair of frames.
  bool scores_pairs() const {
    return positions != Positions::kNone && positions != Positions::kRotary;
  }
};

}  // namespace fairtrain::nn
