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

/// A pass's rows, of which some segments lie together for the next layer while the others rest.
class ActiveRows {
 public:
  ActiveRows(const at::Tensor& x, const Layout& whole)
      : state{.values = x},
        layout(whole),
        whole_(whole),
        active_(all_segments(whole)),
        resting_(active_.size()) {}

  /// Makes `state` and `layout` those of these segments. Copies rows only if they were others.
  void activate(const std::vector<size_t>& segments) {
    if (segments == active_) return;
    std::vector<int64_t> rows;
    for (const size_t segment : active_) rows.push_back(whole_.segments()[segment].rows());
    const std::vector<at::Tensor> pieces = state.values.split_with_sizes(rows);
    for (size_t i = 0; i < active_.size(); ++i) resting_[active_[i]] = pieces[i];

    std::vector<at::Tensor> chosen;
    for (const size_t segment : segments) chosen.push_back(std::move(resting_[segment]));
    state = {.values = chosen.size() == 1 ? chosen.front() : at::cat(chosen)};
    layout = whole_.only(segments);
    active_ = segments;
  }

  TransformerLayer::State state;
  Layout layout;

 private:
  const Layout& whole_;
  std::vector<size_t> active_;
  std::vector<at::Tensor> resting_;  ///< By segment; undefined for the active ones.
};

}  // namespace

LayerStack::LayerStack(const Scope& scope, const TransformerShape& shape,
                       const TransformerDropouts& dropouts, bool recompute)
    : layer_drop_(dropouts.layer) {
  for (int64_t i = 0; i < shape.layers; ++i) {
    layers_.emplace_back(scope.child(std::to_string(i)), shape, dropouts,
                         TransformerLayer::InitStyle::kBert, recompute);
  }
}

std::vector<LayerStack::Stage> LayerStack::plan(const Layout& layout, const Step& step,
                                                int64_t depth) const {
  std::vector<Stage> stages;
  for (int64_t layer = 0; layer < depth; ++layer) stages.push_back({.layer = layer});
  for (const size_t segment : all_segments(layout)) {
    Random chance(layout.segments()[segment].key.child("layer drop"));
    for (Stage& stage : stages) {
      if (!step.training || chance.uniform() >= layer_drop_) stage.segments.push_back(segment);
    }
  }
  std::erase_if(stages, [](const Stage& stage) { return stage.segments.empty(); });
  return stages;
}

at::Tensor LayerStack::operator()(const at::Tensor& x, const Layout& layout, const Step& step,
                                  int64_t depth, const LayerNorm* closing) const {
  const std::vector<Stage> stages = plan(layout, step, depth);
  const std::vector<size_t> all = all_segments(layout);
  // The norm that the very rows of a stage meet next, if there is one.
  const auto norm_after = [&](size_t place) -> const LayerNorm* {
    const std::vector<size_t>& own = stages[place].segments;
    if (place + 1 == stages.size()) return own == all ? closing : nullptr;
    const Stage& next = stages[place + 1];
    return own == next.segments ? &layers_[next.layer].first_norm() : nullptr;
  };

  ActiveRows rows(x, layout);
  for (size_t place = 0; place < stages.size(); ++place) {
    const int64_t layer = stages[place].layer;
    rows.activate(stages[place].segments);
    rows.state = layers_[layer](rows.state, rows.layout.boundaries(),
                                rows.layout.noise().child(layer), step, norm_after(place));
    step.inspect(fmt::format("encoder.layers.{}", layer), rows.state.values);
  }
  rows.activate(all);
  if (closing == nullptr) return rows.state.values;
  return rows.state.normed.defined() ? rows.state.normed : (*closing)(rows.state.values);
}

}  // namespace fairtrain::nn
