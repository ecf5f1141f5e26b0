#include "fairtrain/models/zipformer/layer.h"

#include "fairtrain/ops/swoosh.h"

namespace fairtrain::zipformer {

FeedForward::FeedForward(const Scope& scope, int64_t width, int64_t hidden_width,
                         const Balancer* balancer)
    : name_(name_in(scope)),
      in_(make_weights(scope.child("in_proj"), {hidden_width, width})),
      out_(make_weights(scope.child("out_proj"), {width, hidden_width}, 0.1)),
      balancer_(balancer) {}

at::Tensor FeedForward::operator()(const at::Tensor& x, const Run& run) const {
  const Regularisers& chance = run.chance;
  const at::Tensor hidden = chance.balance(project(in_, x), name_ + ".hidden", schedules().hidden);
  const at::Tensor factors =
      chance.dropout(name_ + ".dropout", {x.size(0), hidden.size(2)}, schedules().dropout);
  const at::Tensor y =
      chance.whiten(project(out_, ops::swoosh(hidden, ops::kSwooshL, run.step.kernels, factors)),
                    name_, schedules().white_module);
  return balancer_ != nullptr ? chance.balance(y, name_, *balancer_) : y;
}

Layer::Layer(const Scope& scope, const Shape& shape, int64_t stack, int64_t index)
    : Layer(scope, shape, shape.stacks[stack], layer_skip(shape, stack, index)) {}

Layer::Layer(const Scope& scope, const Shape& shape, const StackShape& own, Ramp skip)
    : name_(scope.prefix()),
      skip_(std::move(skip)),
      unused_(scope.add("bypass_scale", {own.width}, Init::constant(0.5))),
      bypass_(scope.child("bypass"), own.width),
      middle_bypass_(scope.child("bypass_mid"), own.width),
      attention_weights_(scope.child("self_attn_weights"), own, shape.position_width),
      attentions_{{{scope.child("self_attn1"), own}, {scope.child("self_attn2"), own}}},
      feed_forwards_{
          {{scope.child("feed_forward1"), own.width, FeedForward::hidden_widths(own)[0], nullptr},
           {scope.child("feed_forward2"), own.width, FeedForward::hidden_widths(own)[1],
            &schedules().second_feed_forward},
           {scope.child("feed_forward3"), own.width, FeedForward::hidden_widths(own)[2],
            &schedules().third_feed_forward}}},
      nonlinear_attention_(scope.child("nonlin_attention"), own.width),
      convolutions_{{{scope.child("conv_module1"), own, shape.causal},
                     {scope.child("conv_module2"), own, shape.causal}}},
      norm_(scope.child("norm"), own.width),
      weights_(scope.trained_weights()) {}

at::Tensor Layer::operator()(const at::Tensor& input, const StackFrames& frames, const Run& run,
                             LayerMemory* memory) const {
  const Regularisers& chance = run.chance;
  const bool streams = memory != nullptr;
  const auto keep = [&](const std::string& module, const Ramp& rate) {
    return chance.keep(name_ + module, {input.size(0), 1, 1}, rate);
  };
  const auto shown = [&](const std::string& module, const at::Tensor& output) {
    run.step.inspect(name_ + module, output);
    return output;
  };
  const at::Tensor weights =
      shown("self_attn_weights",
            attention_weights_(input, frames, run, streams ? &memory->keys : nullptr));
  const at::Tensor attends = keep("attention", schedules().module_skip);

  at::Tensor x = input.add(shown("feed_forward1", feed_forwards_[0](input, run)));
  x = add_kept(
      x,
      shown("nonlin_attention", nonlinear_attention_(x, weights, frames, run,
                                                     streams ? &memory->gated_values : nullptr)),
      attends);
  for (size_t half = 0; half < 2; ++half) {
    const std::string convolution = fmt::format("conv_module{}", half + 1),
                      feed_forward = fmt::format("feed_forward{}", half + 2);
    x = add_kept(x,
                 shown(fmt::format("self_attn{}", half + 1),
                       attentions_[half](x, weights, frames, run,
                                         streams ? &memory->values[half] : nullptr)),
                 attends);
    x = add_kept(x,
                 shown(convolution,
                       convolutions_[half](x, frames, run,
                                           streams ? &memory->convolution_inputs[half] : nullptr)),
                 keep(convolution, schedules().module_skip));
    x = add_kept(x, shown(feed_forward, feed_forwards_[half + 1](x, run)),
                 keep(feed_forward, schedules().feed_forward_skip));
    if (half == 0) x = shown("bypass_mid", middle_bypass_(input, x, run));
  }
  x = shown("norm", norm_(chance.balance(x, name_ + "norm", schedules().before_norm), run));
  x = shown("bypass", bypass_(input, x, run, keep("bypass", skip_)));
  return chance.whiten(chance.balance(x, name_, schedules().layer), name_, schedules().white_layer);
}

}  // namespace fairtrain::zipformer
