#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "fairtrain/nn/transformer_layer.h"

namespace fairtrain::nn {

/// A transformer's layers, with layer drop. Each part of a pass skips layers by its own key, so a
/// layer runs on the rows of just those parts that keep it.
class LayerStack {
 public:
  LayerStack() = default;
  /// Adds the layers under `scope`, named by their numbers.
  LayerStack(const Scope& scope, const TransformerShape& shape, const TransformerDropouts& dropouts,
             bool recompute);

  /// The output of the first `depth` layers, after the `closing` norm if there is one.
  at::Tensor operator()(const at::Tensor& x, const Layout& layout, const Step& step, int64_t depth,
                        const LayerNorm* closing) const;

  const std::vector<TransformerLayer>& layers() const { return layers_; }

 private:
  /// A layer that runs, and the segments of the layout that go through it.
  struct Stage {
    int64_t layer;
    std::vector<size_t> segments;
  };

  std::vector<Stage> plan(const Layout& layout, const Step& step, int64_t depth) const;

  double layer_drop_ = 0;
  std::vector<TransformerLayer> layers_;
};

}  // namespace fairtrain::nn
