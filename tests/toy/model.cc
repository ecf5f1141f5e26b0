#include "tests/toy/model.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>

#include "fairtrain/ops/packing.h"
#include "fairtrain/text/dictionary.h"
#include "tests/toy/family.h"

namespace fairtrain::toy {
namespace {

Init sinusoids() {
  return {[](const at::Tensor& values, const at::Generator& /*generator*/) {
    const at::Tensor rates = at::arange(1, values.size(1) + 1, at::kFloat).div(10);
    values.copy_(at::arange(values.size(0), at::kFloat).outer(rates).sin());
  }};
}

/// A pass reports the sum of its rows, and then their number.
BufferRule running_mean(int64_t width) {
  return {width + 1, [width](const at::Tensor& mean, const at::Tensor& sums) {
            return mean.lerp(sums.narrow(0, 0, width).div(sums[width]).to(at::kFloat), 0.1);
          }};
}

nn::LayerStack make_stack(const Scope& root, const std::string& name,
                          const ReverserOptions& options) {
  const bool decodes = name == "decoder";
  const double dropout = options.dropout;
  return {root.child(name).child("layers"),
          {.layer = {.width = options.width,
                     .hidden_width = 2 * options.width,
                     .heads = 2,
                     .activation = nn::Activation::kGelu,
                     .norm_first = decodes,
                     .causal = decodes,
                     .source_width = decodes ? options.width : 0},
           .layers = options.layers,
           .dropouts = {dropout, dropout, dropout, options.layer_drop},
           .style = nn::InitStyle::kPlain,
           .recompute = options.recompute,
           .label = name + ".layers"}};
}

}  // namespace

ReverserOptions ReverserOptions::declare(const config::Reader& reader) {
  config::Section model = reader.section("model");
  const config::Range chance = config::in_range(0, 1);
  return {
      .width = model.option<int64_t>("width", 32, "The width of each layer.", config::at_least(2)),
      .layers =
          model.option<int64_t>("layers", 2, "The layers of each stack.", config::at_least(1)),
      .dropout = model.option("dropout", 0.0, "Every dropout.", chance),
      .layer_drop = model.option("layerdrop", 0.0, "The chance that a layer is skipped.", chance),
      .recompute = model.incidental().option("checkpoint_activations", false, "Recompute layers.")};
}

Reverser::Reverser(Runtime runtime, const ReverserOptions& options, int64_t symbols)
    : Model(runtime),
      embedding_(parameters()
                     .root()
                     .in_group({.rate_scale = 0.5})
                     .add("embedding.weight", {symbols, options.width}, Init::normal(0.3))),
      positions_(parameters()
                     .root()
                     .frozen_until(Parameters::kNever)
                     .add("positions", {kLongest, options.width}, sinusoids())),
      encoder_(make_stack(parameters().root(), "encoder", options)),
      encoded_mean_(parameters().root().buffer("encoder.running_mean", {options.width}, at::kFloat,
                                               Init::constant(0), running_mean(options.width))),
      decoder_(make_stack(parameters().root(), "decoder", options)),
      closing_norm_(
          nn::LayerNorm::make(parameters().root().child("decoder.layer_norm"), options.width)),
      output_{.weight = parameters().root().tie("output_projection.weight", embedding_)} {}

Packed Reverser::embed(const Padded& symbols) const {
  const std::vector<int64_t> zeros(symbols.lengths.size());
  return {embedding_.index_select(0, ops::without_padding(symbols))
              .add(ops::take_rows(positions_, ops::runs(zeros, symbols.lengths))),
          symbols.lengths};
}

Packed Reverser::encode(const Pass& pass) const {
  const Packed embedded = embed(pass.joined(kSource));
  const nn::Layout layout(pass, embedded);
  const at::Tensor x = encoder_({embedded.values, layout}, pass.step, {});
  const at::Tensor sums = x.detach().sum(0, /*keepdim=*/false, at::kFloat);
  encoded_mean_.report(at::cat({sums, sums.new_full({1}, x.size(0))}));
  return {x.sub(encoded_mean_.value().to(x.scalar_type())), embedded.lengths};
}

Packed Reverser::decode(const Pass& pass, const Packed& encoded, const Padded& targets) const {
  const at::Tensor previous = targets.values.roll(1, 1);
  previous.select(1, 0).fill_(text::Dictionary::kEnd);
  const Packed embedded = embed({previous, targets.lengths});
  const nn::Layout layout(pass, embedded), source_layout(pass, encoded);
  const nn::LayerStack::Rows source{encoded.values, source_layout};
  return {output_(decoder_({embedded.values, layout}, pass.step,
                           {.closing = &closing_norm_, .source = &source})),
          targets.lengths};
}

ActivationBytes Reverser::activation_bytes(const BatchShape& batch, Kernels kernels) const {
  const std::vector<int64_t>& sources = batch.stream(kSource).rows;
  return encoder_.activation_bytes(sources, kernels) +
         decoder_.activation_bytes(batch.stream(kTarget).rows, kernels, sources);
}

OpUses Reverser::tuned_ops() const {
  OpUses uses = encoder_.tuned_ops();
  std::ranges::copy(decoder_.tuned_ops(), std::back_inserter(uses));
  return uses;
}

}  // namespace fairtrain::toy
