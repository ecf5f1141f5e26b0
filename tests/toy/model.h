#pragma once

#include <cstdint>
#include <string_view>

#include "fairtrain/config/section.h"
#include "fairtrain/core/model.h"
#include "fairtrain/nn/layer_stack.h"

namespace fairtrain::toy {

struct ReverserOptions {
  int64_t width;
  int64_t layers;
  double dropout;
  double layer_drop;
  bool recompute;

  static ReverserOptions declare(const config::Reader& reader);
};

/// An encoder and a decoder. Its output layer is tied to its embedding, its table of positions is
/// frozen, and a buffer follows the mean of the encoder's output. Its parameters are not yet
/// allocated.
class Reverser : public Model {
 public:
  static constexpr std::string_view kAbility = "reverse sentences";
  static constexpr int64_t kLongest = 64;

  Reverser(Runtime runtime, const ReverserOptions& options, int64_t symbols);

  Packed encode(const Pass& pass) const;
  /// The logits for each of `targets`, given those before it.
  Packed decode(const Pass& pass, const Packed& encoded, const Padded& targets) const;

  ActivationBytes activation_bytes(const BatchShape& batch, Kernels kernels) const override;
  OpUses tuned_ops() const override;
  void describe(config::Value& /*config*/) const override {}

 private:
  Packed embed(const Padded& symbols) const;

  at::Tensor embedding_;
  at::Tensor positions_;
  nn::LayerStack encoder_;
  Buffer encoded_mean_;
  nn::LayerStack decoder_;
  nn::LayerNorm closing_norm_;
  nn::Linear output_;
};

}  // namespace fairtrain::toy
