#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "fairtrain/config/section.h"
#include "fairtrain/nn/layer_stack.h"
#include "fairtrain/nn/position_convolution.h"

namespace fairtrain::nn {

struct SpeechTransformerShape {
  int64_t layers;
  int64_t width;
  int64_t hidden_width;
  int64_t heads;
  Activation activation;
  bool norm_first;  ///< Large style: norms before each block, and one after the last layer.
  PositionConvolution::Shape position;  ///< A Conformer has none.
  LayerVariant variant;

  /// `section` holds the keys of fairseq's pre-training `model` group. The defaults are Base's.
  static SpeechTransformerShape declare(config::Section& section);
  /// Also declares the keys of the variants: MMS, Conformer, WavLM and the like.
  static SpeechTransformerShape declare_with_variants(config::Section& section);
  /// The declared keys, spelled one way, as a map. A variant's keys are there only if they apply.
  config::Value to_config() const;

  LayerShape layer() const {
    return {.width = width,
            .hidden_width = hidden_width,
            .heads = heads,
            .activation = activation,
            .norm_first = norm_first || variant.is_conformer(),
            .variant = variant};
  }
  bool has_batch_norm() const {
    return position.batch_norm || variant.kind == LayerVariant::Kind::kConformer;
  }
};

/// The context network of speech encoders: a convolutional positional embedding, then the
/// transformer layers.
class SpeechTransformer {
 public:
  /// The default is the last layer's output alone.
  struct Request {
    std::optional<int64_t> depth;  ///< Run only this many layers, which no closing norm follows.
    std::vector<at::Tensor>* layer_inputs = nullptr;  ///< As in LayerStack::Request.
  };

  /// With `recompute`, a layer keeps only its input, and runs again in the backward pass.
  SpeechTransformer(const Scope& scope, const SpeechTransformerShape& shape,
                    const TransformerDropouts& dropouts, bool recompute);

  Packed operator()(const Packed& frames, const Layout& layout, const Step& step,
                    const Request& request) const;

  /// An estimate of a training pass's peak activation memory, for utterances of these lengths.
  ActivationBytes activation_bytes(const std::vector<int64_t>& frames, Kernels kernels) const;
  /// The part of activation_bytes() that is derived from the weights, and so outlasts the pass.
  int64_t derived_bytes(const std::vector<int64_t>& frames) const;
  OpUses tuned_ops() const;

 private:
  SpeechTransformerShape shape_;
  TransformerDropouts dropouts_;
  std::optional<PositionConvolution> position_;
  std::optional<LayerNorm> norm_;  ///< w2v-BERT has none.
  LayerStack layers_;
};

}  // namespace fairtrain::nn
