#include "fairtrain/models/zipformer/blocks.h"

#include <algorithm>
#include <cmath>

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/where.h>
#include <c10/util/accumulate.h>

#include "fairtrain/core/upload.h"
#include "fairtrain/ops/product.h"

namespace fairtrain::zipformer {

nn::Linear make_weights(const Scope& scope, const std::vector<int64_t>& shape,
                        std::optional<double> scale, bool has_bias) {
  const double plain = 1 / std::sqrt(c10::multiply_integers(shape) / shape.front());
  const double of_weight = plain * scale.value_or(1), of_bias = scale ? 0.1 * *scale : plain;
  nn::Linear layer{
      .weight = scope.add("weight", shape, Init::uniform(-of_weight, of_weight)),
      .bias = has_bias ? scope.add("bias", {shape.front()}, Init::uniform(-of_bias, of_bias))
                       : at::Tensor()};
  if (shape.size() == 2) layer.allow_update(scope, shape[1], shape[0]);
  return layer;
}

at::Tensor project(const nn::Linear& layer, const at::Tensor& x) {
  const auto [weight, bias] = layer.affine();
  std::vector<int64_t> shape = x.sizes().vec();
  shape.back() = weight.size(0);
  return ops::plain_linear(x.flatten(0, -2), {weight.flatten(1), bias}).view(shape);
}

at::Tensor padding_of(const std::vector<int64_t>& lengths, int64_t frames, at::Device device) {
  if (std::ranges::min(lengths) >= frames) return {};
  const at::Tensor ends = upload(lengths, device);
  return at::arange(frames, ends.options()).ge(ends.unsqueeze(1));
}

BiasNorm::BiasNorm(const Scope& scope, int64_t channels)
    : name_(name_in(scope)),
      log_scale_(scope.add("log_scale", {}, Init::constant(1))),
      bias_(scope.add("bias", {channels}, Init::normal(1e-4))) {}

at::Tensor BiasNorm::operator()(const at::Tensor& x, const Run& run) const {
  constexpr double kLargestLog = 1.5;
  const at::Tensor square = x.sub(bias_).to(at::kFloat).square().mean(-1, /*keepdim=*/true);
  const at::Tensor scale = square.log()
                               .mul(-0.5)
                               .add(run.chance.limit(log_scale_, name_, -kLargestLog, kLargestLog))
                               .exp();
  return x.mul(scale.to(x.scalar_type()));
}

Bypass::Bypass(const Scope& scope, int64_t channels)
    : name_(name_in(scope)), scale_(scope.add("bypass_scale", {channels}, Init::constant(0.5))) {}

at::Tensor Bypass::operator()(const at::Tensor& input, const at::Tensor& output, const Run& run,
                              const at::Tensor& kept) const {
  return input.addcmul(output.sub(input),
                       masked(run.chance.limit(scale_, name_, schedules().lowest_bypass, 1), kept));
}

Downsample::Downsample(const Scope& scope, int64_t factor)
    : factor_(factor), bias_(scope.add("bias", {factor}, Init::constant(0))) {}

Padded Downsample::operator()(const Padded& x, const Run& run) const {
  const auto groups_in = [&](int64_t frames) { return (frames + factor_ - 1) / factor_; };
  const int64_t utterances = x.values.size(0), frames = x.values.size(1),
                filled = groups_in(frames) * factor_;
  at::Tensor values = x.values;
  if (filled > frames)
    values =
        at::cat({values, values.narrow(1, frames - 1, 1).expand({-1, filled - frames, -1})}, 1);
  if (!run.reads_padding && std::ranges::min(x.lengths) < frames) {
    std::vector<int64_t> last_rows;
    for (int64_t i = 0; i < utterances; ++i) last_rows.push_back(i * frames + x.lengths[i] - 1);
    const at::Tensor last =
        x.values.flatten(0, 1).index_select(0, upload(last_rows, values.device()));
    values = at::where(padding_of(x.lengths, filled, values.device()).unsqueeze(2),
                       last.unsqueeze(1), values);
  }
  const at::Tensor shares = run.step.derived.get(bias_, [this] { return bias_.softmax(0); });
  Padded shorter{values.unflatten(1, {-1, factor_}).mul(shares.unsqueeze(1)).sum(2), x.lengths};
  std::ranges::transform(x.lengths, shorter.lengths.begin(), groups_in);
  return shorter;
}

}  // namespace fairtrain::zipformer
