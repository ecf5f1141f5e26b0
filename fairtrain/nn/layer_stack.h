#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fairtrain/nn/transformer_layer.h"

namespace fairtrain::nn {

/// A transformer's layers, with layer drop. Each part of a pass skips layers by its own key, so a
/// layer runs on the rows of just those parts that keep it.
class LayerStack {
 public:
  struct Options {
    LayerShape layer;
    int64_t layers = 0;
    TransformerDropouts dropouts;
    InitStyle style = InitStyle::kBert;
    bool recompute = false;  ///< A layer keeps only its input, and runs again in the backward pass.
    std::string label;       ///< Names the layers in messages, such as "encoder.layers".
  };

  /// Packed rows, and how they divide.
  struct Rows {
    at::Tensor values;
    const Layout& layout;
  };

  struct Request {
    std::optional<int64_t> depth;        ///< Run only this many layers.
    const LayerNorm* closing = nullptr;  ///< A norm to apply after the last layer that runs.
    const Rows* source = nullptr;        ///< What layers with cross-attention attend to.
    /// Receives the input of each layer, also of one that layer drop skips.
    std::vector<at::Tensor>* layer_inputs = nullptr;
  };

  LayerStack() = default;
  /// Adds the layers under `scope`, named by their numbers.
  LayerStack(const Scope& scope, const Options& options);

  at::Tensor operator()(const Rows& x, const Step& step, const Request& request) const;

  /// One step of generation, on a row for each hypothesis. `closing` may be null.
  at::Tensor next_step(const at::Tensor& x, AttentionCache& cache, const Step& step,
                       const LayerNorm* closing) const;

  /// An estimate of a training pass's peak activation memory, over sequences of these lengths.
  ActivationBytes activation_bytes(const std::vector<int64_t>& lengths, Kernels kernels,
                                   const std::vector<int64_t>& source_lengths = {}) const;
  OpUses tuned_ops() const { return layers_.front().tuned_ops(); }

 private:
  /// A layer that runs, and the segments of the layout that go through it.
  struct Stage {
    int64_t layer;
    std::vector<size_t> segments;
  };

  std::vector<Stage> plan(const Layout& layout, const Step& step, int64_t depth) const;

  Options options_{};
  std::vector<TransformerLayer> layers_;
};

}  // namespace fairtrain::nn
