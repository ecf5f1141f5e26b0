#include "fairtrain/nn/layer_stack.h"

#include <numeric>

#include <ATen/ops/cat.h>
#include <fmt/format.h>

namespace fairtrain::nn {
namespace {

std::vector<size_t> all_segments(const Layout& layout) {
  std::vector<size_t> all(layout.segments().size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

/// A pass's rows, with the segments that run the next layer packed together and those that skip it
/// set aside.
class ActiveRows {
 public:
  ActiveRows(const at::Tensor& x, const Layout& whole)
      : state{.values = x},
        layout(whole),
        whole_(whole),
        active_(all_segments(whole)),
        resting_(active_.size()) {}

  /// Makes `state` and `layout` those of these segments. Copies rows only if the active segments
  /// change.
  void activate(const std::vector<size_t>& segments) {
    if (segments == active_) return;
    resting_ = by_segment();
    std::vector<at::Tensor> chosen;
    for (const size_t segment : segments) chosen.push_back(std::move(resting_[segment]));
    state = {.values = chosen.size() == 1 ? chosen.front() : at::cat(chosen)};
    layout = whole_.only(segments);
    active_ = segments;
  }

  /// The rows of all segments, active or not.
  at::Tensor all_rows() const {
    return active_.size() == resting_.size() ? state.values : at::cat(by_segment());
  }

  TransformerLayer::State state;
  Layout layout;

 private:
  std::vector<at::Tensor> by_segment() const {
    std::vector<int64_t> rows;
    for (const size_t segment : active_) rows.push_back(whole_.segments()[segment].rows());
    const std::vector<at::Tensor> pieces = state.values.split_with_sizes(rows);
    std::vector<at::Tensor> all = resting_;
    for (size_t i = 0; i < active_.size(); ++i) all[active_[i]] = pieces[i];
    return all;
  }

  const Layout& whole_;
  std::vector<size_t> active_;
  std::vector<at::Tensor> resting_;  ///< By segment; undefined for the active ones.
};

}  // namespace

LayerStack::LayerStack(const Scope& scope, const Options& options) : options_(options) {
  for (int64_t i = 0; i < options.layers; ++i) {
    layers_.emplace_back(scope.child(std::to_string(i)), options.layer, options.dropouts,
                         options.style, options.recompute);
  }
}

std::vector<LayerStack::Stage> LayerStack::plan(const Layout& layout, const Step& step,
                                                int64_t depth) const {
  std::vector<Stage> stages;
  for (int64_t layer = 0; layer < depth; ++layer) stages.push_back({.layer = layer});
  for (const size_t segment : all_segments(layout)) {
    Random chance(layout.segments()[segment].key.child("layer drop"));
    for (Stage& stage : stages) {
      if (!step.training || chance.uniform() >= options_.dropouts.layer) {
        stage.segments.push_back(segment);
      }
    }
  }
  std::erase_if(stages, [](const Stage& stage) { return stage.segments.empty(); });
  return stages;
}

at::Tensor LayerStack::operator()(const Rows& x, const Step& step, const Request& request) const {
  const LayerNorm* closing = request.closing;
  const int64_t depth = request.depth.value_or(options_.layers);
  const std::vector<Stage> stages = plan(x.layout, step, depth);
  const std::vector<size_t> all = all_segments(x.layout);
  // The norm that comes after a stage, if it takes just the same rows.
  const auto norm_after = [&](size_t place) -> const LayerNorm* {
    const std::vector<size_t>& own = stages[place].segments;
    if (place + 1 == stages.size()) return own == all ? closing : nullptr;
    const Stage& next = stages[place + 1];
    return own == next.segments ? &layers_[next.layer].first_norm() : nullptr;
  };

  ActiveRows rows(x.values, x.layout);
  const auto record_inputs = [&](int64_t layers) {
    if (request.layer_inputs != nullptr) request.layer_inputs->resize(layers, rows.all_rows());
  };
  std::optional<ActiveRows> source;
  if (request.source != nullptr) source.emplace(request.source->values, request.source->layout);
  for (size_t place = 0; place < stages.size(); ++place) {
    const int64_t layer = stages[place].layer;
    record_inputs(layer + 1);
    rows.activate(stages[place].segments);
    LayerContext context{.boundaries = rows.layout.boundaries(),
                         .noise = rows.layout.noise().child(layer),
                         .places = rows.layout.places()};
    if (source) {
      source->activate(stages[place].segments);
      context.source = Source{source->state.values, source->layout.boundaries()};
    }
    rows.state = layers_[layer](rows.state, context, step, norm_after(place));
    step.inspect(fmt::format("{}.{}", options_.label, layer), rows.state.values);
  }
  rows.activate(all);
  record_inputs(depth);
  if (closing == nullptr) return rows.state.values;
  return rows.state.normed.defined() ? rows.state.normed : (*closing)(rows.state.values);
}

at::Tensor LayerStack::next_step(const at::Tensor& x, AttentionCache& cache, const Step& step,
                                 const LayerNorm* closing) const {
  LayerContext context{.boundaries = {{x.size(0)}, x.device()}, .cache = &cache};
  TransformerLayer::State state{.values = x};
  for (; context.layer < options_.layers; ++context.layer)
    state = layers_[context.layer](state, context, step);
  return closing == nullptr ? state.values : (*closing)(state.values);
}

ActivationBytes LayerStack::activation_bytes(const std::vector<int64_t>& lengths, Kernels kernels,
                                             const std::vector<int64_t>& source_lengths) const {
  const auto [layer, input] = layers_.front().kept_bytes(lengths, kernels, source_lengths);
  // Below the lowest weight that trains, a layer's activations pass at once.
  const int64_t keeping =
      std::max<int64_t>(std::ranges::count_if(layers_, &TransformerLayer::has_gradients), 1);
  const int64_t recomputing = layer + keeping * input;
  // A layer's gradients on their way back, and those of its weights before they are added up.
  const int64_t width = options_.layer.width, hidden = options_.layer.hidden_width;
  const int64_t rows = std::reduce(lengths.begin(), lengths.end());
  const int64_t in_flight = (rows * 2 * (hidden + width) + 2 * width * (hidden + 2 * width)) *
                            layers_.front().first_norm().gain.element_size();
  return ActivationBytes{options_.recompute ? recomputing : keeping * layer, recomputing} +
         in_flight;
}

}  // namespace fairtrain::nn
