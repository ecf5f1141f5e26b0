#pragma once

#include <optional>
#include <vector>

#include "fairtrain/models/zipformer/front_end.h"
#include "fairtrain/models/zipformer/layer.h"

namespace fairtrain::zipformer {

/// What an encoder remembers of a stream.
struct StreamState {
  int64_t frames = 0;    ///< At 50 Hz.
  at::Tensor front_end;  ///< As FrontEnd::advance() keeps it.
  std::vector<std::vector<LayerMemory>> stacks;
};

/// The front end, and the stacks of layers at their several frame rates. Results are [utterances,
/// frames, Shape::width()], at 25 Hz.
class Encoder {
 public:
  static int64_t frames(int64_t filter_banks) { return (FrontEnd::frames(filter_banks) + 1) / 2; }

  Encoder(const Scope& root, const Shape& shape);

  Padded operator()(const Padded& filter_banks, Chunking chunking, const Run& run) const;

  /// A stream's next chunk, of `count` 50 Hz frames. `filter_banks` is as for FrontEnd::advance().
  at::Tensor advance(const at::Tensor& filter_banks, int64_t count, Chunking chunking,
                     StreamState& state) const;

 private:
  struct Stack {
    std::optional<Downsample> downsample;  ///< A stack at 50 Hz has neither this nor `bypass`.
    std::vector<Layer> layers;
    std::optional<Bypass> bypass;
  };

  static std::vector<Stack> make_stacks(const Scope& scope, const Shape& shape);
  Padded run_stacks(Padded x, Chunking chunking, const Run& run, StreamState* state) const;
  at::Tensor run_stack(int64_t index, const Padded& input, const at::Tensor& mask,
                       Chunking chunking, const Run& run, StreamState* state) const;

  Shape shape_;
  FrontEnd front_end_;
  std::vector<Stack> stacks_;
  Downsample downsample_;
};

}  // namespace fairtrain::zipformer
