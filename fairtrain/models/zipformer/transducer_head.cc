#include "fairtrain/models/zipformer/transducer_head.h"

#include <algorithm>

#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/embedding.h>

namespace fairtrain::zipformer {
namespace {

/// The channels that the decoder's convolution mixes with each other.
constexpr int64_t kMixedChannels = 4;
constexpr double kHeadScale = 0.25;

}  // namespace

TransducerHead::TransducerHead(const Scope& root, const Shape& shape, int64_t symbols)
    : context_(shape.context),
      embeddings_(
          root.add("decoder.embedding.weight", {symbols, shape.decoder_width}, Init::normal(1))),
      mixer_(context_ > 1 ? make_weights(root.child("decoder.conv"),
                                         {shape.decoder_width, kMixedChannels, context_}, {},
                                         /*has_bias=*/false)
                                .weight
                          : at::Tensor()),
      acoustic_(make_weights(root.child("joiner.encoder_proj"), {shape.joiner_width, shape.width()},
                             kHeadScale)),
      language_(make_weights(root.child("joiner.decoder_proj"),
                             {shape.joiner_width, shape.decoder_width}, kHeadScale)),
      output_(make_weights(root.child("joiner.output_linear"), {symbols, shape.joiner_width})),
      simple_acoustic_(
          make_weights(root.child("simple_am_proj"), {symbols, shape.width()}, kHeadScale)),
      simple_language_(
          make_weights(root.child("simple_lm_proj"), {symbols, shape.decoder_width}, kHeadScale)) {}

at::Tensor TransducerHead::mix(const at::Tensor& embeddings, const Run& run) const {
  if (context_ == 1) return embeddings;
  const int64_t width = embeddings.size(2), groups = width / kMixedChannels;
  const at::Tensor windows = embeddings.unfold(1, context_, 1)
                                 .reshape({-1, groups, kMixedChannels * context_})
                                 .transpose(0, 1);
  const at::Tensor mixed = windows.bmm(mixer_.view({groups, kMixedChannels, -1}).transpose(1, 2));
  return run.chance.balance(mixed.transpose(0, 1).reshape({embeddings.size(0), -1, width}).relu(),
                            "decoder.conv", schedules().decoder);
}

at::Tensor TransducerHead::decode(const Padded& targets, const Run& run) const {
  const at::Tensor tokens =
      at::constant_pad_nd(targets.values.narrow(1, 0, std::ranges::max(targets.lengths)), {1, 0});
  const at::Tensor embedded = run.chance.balance(at::embedding(embeddings_, tokens),
                                                 "decoder.embedding", schedules().decoder);
  return mix(at::constant_pad_nd(embedded, {0, 0, context_ - 1, 0}), run);
}

at::Tensor TransducerHead::decode_histories(const at::Tensor& histories) const {
  return mix(at::embedding(embeddings_, histories.clamp_min(0))
                 .masked_fill(histories.lt(0).unsqueeze(2), 0),
             {})
      .squeeze(1);
}

}  // namespace fairtrain::zipformer
