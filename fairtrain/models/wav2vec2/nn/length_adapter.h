#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "fairtrain/config/section.h"
#include "fairtrain/nn/speech_transformer.h"

namespace fairtrain::wav2vec2 {

/// The key of LengthAdapterShape::layers.
inline constexpr const char* kLengthAdapterKey = "length_adapter_layers";

/// The sizes of what transformers' `add_adapter` puts after an encoder.
struct LengthAdapterShape {
  int64_t layers = 0;  ///< 0 for no adapter.
  int64_t kernel = 3;
  int64_t stride = 2;
  /// In w2v-BERT each layer also has attention and a feed-forward block.
  bool attends = false;

  static LengthAdapterShape declare(config::Section& section, const nn::LayerVariant& encoder);
  /// The declared keys as a map, which is empty without an adapter.
  config::Value to_config() const;

  /// The frames of zeros that a convolution sees at either end.
  int64_t padding() const { return attends ? stride / 2 : 1; }
  /// The frames that one layer makes of `frames`; possibly 0.
  int64_t after_layer(int64_t frames) const;
  int64_t after_all(int64_t frames) const;
  /// The encoder's frames from one output frame to the next.
  int64_t hop() const;
};

/// Lowers the frame rate of an encoder's output, by gated and strided convolutions. Layer drop does
/// not apply, since a skipped layer would change the rate.
class LengthAdapter {
 public:
  LengthAdapter(const Scope& scope, const LengthAdapterShape& shape,
                const nn::SpeechTransformerShape& encoder, const nn::TransformerDropouts& dropouts);

  Packed operator()(Packed frames, const Pass& pass) const;

  /// An estimate of the bytes kept for the backward pass, for inputs of these lengths.
  int64_t activation_bytes(std::vector<int64_t> frames, Kernels kernels) const;
  OpUses tuned_ops() const;

 private:
  /// The weights are [2 * width, width, kernel] and [2 * width].
  using Convolution = ops::Affine;

  struct Layer {
    Convolution main;
    // The rest is for a layer that attends, in which `main` makes the residual.
    nn::LayerNorm main_norm;
    Convolution for_attention;
    std::optional<nn::TransformerLayer> blocks;
  };

  /// For each frame that a layer makes, the rows that it reads. Padding is the row after the last.
  std::vector<int64_t> window_rows(const std::vector<int64_t>& lengths) const;
  at::Tensor convolve(const at::Tensor& x, const at::Tensor& rows,
                      const Convolution& weights) const;

  LengthAdapterShape shape_;
  int64_t width_;
  std::vector<Layer> layers_;
};

}  // namespace fairtrain::wav2vec2
