#include "fairtrain/models/zipformer/regularisers.h"

#include <c10/util/accumulate.h>

#include "fairtrain/core/upload.h"
#include "fairtrain/models/zipformer/gradient_editors.h"

namespace fairtrain::zipformer {

Dice dice_of(RandomKey key) {
  return [key](const std::string& name, int64_t count, double probability) {
    Random random(key.child(name));
    std::vector<float> kept(count);
    for (float& value : kept) value = random.uniform() < probability ? 0 : 1;
    return kept;
  };
}

at::Tensor Regularisers::mask(const std::string& name, at::IntArrayRef shape, const Ramp& rate,
                              bool rescales) const {
  const double probability = mode_ == Mode::kAll ? rate.at(count_) : 0;
  if (probability == 0) return {};
  std::vector<float> kept = dice_(name, c10::multiply_integers(shape), probability);
  if (rescales) {
    for (float& value : kept) value /= static_cast<float>(1 - probability);
  }
  return upload(kept, runtime_.device).to(runtime_.dtype).view(shape);
}

bool Regularisers::skips(const std::string& name, const Ramp& rate) const {
  return mode_ == Mode::kAll && dice_(name, 1, rate.at(count_)).front() == 0;
}

bool Regularisers::edits(const std::string& name, double probability) const {
  return mode_ == Mode::kEditors || skips(name, probability);
}

at::Tensor Regularisers::balance(const at::Tensor& x, const std::string& name,
                                 const Balancer& balancer) const {
  if (!edits(name + " balancer", balancer.probability.at(count_))) return x;
  return balanced(x, {balancer.min_positive.at(count_), balancer.max_positive.at(count_),
                      balancer.min_abs.at(count_), balancer.max_abs.at(count_)});
}

at::Tensor Regularisers::whiten(const at::Tensor& x, const std::string& name,
                                const Whitener& whitener, int64_t groups) const {
  // icefall runs a whitener ten times less often after a run that found the metric within its
  // limit. Its checkpoints lose that state, and such a run changes no gradient, so we keep one
  // probability.
  constexpr double kProbability = 0.25;
  return edits(name + " whitener", kProbability)
             ? whitened(x, groups, whitener.limit.at(count_), whitener.scale)
             : x;
}

at::Tensor Regularisers::limit(const at::Tensor& weight, const std::string& name,
                               const Ramp& lowest, double highest) const {
  constexpr double kProbability = 0.6;
  return edits(name + " limit", kProbability) ? kept_within(weight, lowest.at(count_), highest)
                                              : weight;
}

at::Tensor Regularisers::penalize(const at::Tensor& scores, const std::string& name) const {
  constexpr double kProbability = 0.1;
  return edits(name + " penalty", kProbability) ? with_score_penalty(scores) : scores;
}

}  // namespace fairtrain::zipformer
