#include "fairtrain/models/zipformer/front_end.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/conv2d.h>

#include "fairtrain/models/zipformer/gradient_editors.h"
#include "fairtrain/ops/depthwise.h"
#include "fairtrain/ops/swoosh.h"

namespace fairtrain::zipformer {
namespace {

std::array<nn::Linear, 3> make_convolutions(const Scope& scope,
                                            const std::array<int64_t, 3>& channels) {
  return {make_weights(scope.child("0"), {channels[0], 1, 3, 3}),
          make_weights(scope.child("4"), {channels[1], channels[0], 3, 3}),
          make_weights(scope.child("7"), {channels[2], channels[1], 3, 3})};
}

}  // namespace

FrontEnd::FrontEnd(const Scope& scope, const Shape& shape)
    : name_(name_in(scope)),
      convolutions_(make_convolutions(scope.child("conv"), shape.front_end_channels)),
      depthwise_(make_weights(scope.child("convnext.depthwise_conv"),
                              {shape.front_end_channels[2], 1, 2 * kReach + 1, 2 * kReach + 1})),
      expand_(make_weights(scope.child("convnext.pointwise_conv1"),
                           {3 * shape.front_end_channels[2], shape.front_end_channels[2], 1, 1})),
      contract_(make_weights(scope.child("convnext.pointwise_conv2"),
                             {shape.front_end_channels[2], 3 * shape.front_end_channels[2], 1, 1},
                             0.01)),
      out_(make_weights(scope.child("out"),
                        {shape.stacks.front().width, shape.front_end_channels[2] * kBins[1]})),
      norm_(scope.child("out_norm"), shape.stacks.front().width),
      weights_(scope.trained_weights()) {}

at::Tensor FrontEnd::convolve(const at::Tensor& filter_banks, const Run& run) const {
  constexpr double kFirstGradientShare = 0.2;
  at::Tensor x = filter_banks.unsqueeze(3);
  for (int64_t i = 0; i < std::ssize(convolutions_); ++i) {
    const auto [weight, bias] = convolutions_[i].affine();
    const std::array<int64_t, 2> stride{i == 1 ? 2 : 1, i == 0 ? 1 : 2}, padding{0, i == 0 ? 1 : 0};
    x = at::conv2d(x.permute({0, 3, 1, 2}), weight, bias, at::IntArrayRef(stride),
                   at::IntArrayRef(padding))
            .permute({0, 2, 3, 1})
            .contiguous();
    if (i == 0 && run.chance.training()) x = with_gradient_times(x, kFirstGradientShare);
    x = run.chance.balance(x, fmt::format("{}.conv.{}", name_, i),
                           i == 0 ? schedules().first_convolution : schedules().later_convolution);
    x = ops::swoosh(x, ops::kSwooshR, run.step.kernels);
  }
  run.step.inspect(name_ + ".conv", x);
  return x;
}

at::Tensor FrontEnd::finish(const at::Tensor& x, const at::Tensor& spread, const Run& run) const {
  const Regularisers& chance = run.chance;
  const std::string block = name_ + ".convnext";
  const at::Tensor hidden =
      chance.balance(project(expand_, spread), block + ".hidden", schedules().hidden);
  const at::Tensor branch =
      project(contract_, ops::swoosh(hidden, ops::kSwooshL, run.step.kernels));
  at::Tensor y =
      add_kept(x, branch, chance.keep(block, {x.size(0), 1, 1, 1}, schedules().convnext_skip));
  y = chance.whiten(chance.balance(y, block, schedules().convnext), block,
                    schedules().white_convnext);
  run.step.inspect(block, y);

  y = norm_(chance.whiten(project(out_, y.transpose(2, 3).flatten(2)), name_,
                          schedules().white_front_end),
            run);
  y = masked(y, chance.dropout(name_ + ".dropout", {y.size(0), 1, y.size(2)}, schedules().dropout));
  run.step.inspect(name_, y);
  return y;
}

at::Tensor FrontEnd::operator()(const at::Tensor& filter_banks, const std::vector<int64_t>& lengths,
                                const Run& run) const {
  const at::Tensor x = convolve(filter_banks, run);
  const at::Tensor padding =
      run.reads_padding ? at::Tensor() : padding_of(lengths, x.size(1), x.device());
  const at::Tensor seen =
      padding.defined()
          ? x.mul(padding.logical_not().to(x.scalar_type()).view({x.size(0), -1, 1, 1}))
          : x;
  return finish(x, ops::depthwise_convolution(seen, depthwise_.affine(), {kReach, kReach}), run);
}

at::Tensor FrontEnd::advance(const at::Tensor& filter_banks, int64_t count, at::Tensor& earlier,
                             const Run& run) const {
  const at::Tensor x = convolve(filter_banks, run);
  if (!earlier.defined()) earlier = x.new_zeros({1, kReach, x.size(2), x.size(3)});
  const at::Tensor seen = at::cat({earlier, x}, 1);
  earlier = seen.narrow(1, count, kReach);
  return finish(
      x.narrow(1, 0, count),
      ops::depthwise_convolution(seen, depthwise_.affine(), {.after = count + kReach - x.size(1)}),
      run);
}

}  // namespace fairtrain::zipformer
