#include "fairtrain/models/wav2vec2/encoder.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "fairtrain/base/error.h"
#include "fairtrain/models/wav2vec2/nn/filter_banks.h"
#include "fairtrain/ops/packing.h"

namespace fairtrain::wav2vec2 {
namespace {

Scope trained_if(bool used, const Scope& scope) {
  return used ? scope : scope.frozen_until(Parameters::kNever);
}

/// Adds the mask embedding, and the label embeddings that fairseq lists next to it.
at::Tensor add_embeddings(const Scope& scope, const EncoderShape& shape,
                          const data::MaskOptions& masks) {
  const Init init = Init::uniform(0, 1);
  at::Tensor mask = trained_if(masks.apply && masks.time.probability > 0, scope)
                        .add("mask_emb", {shape.architecture.transformer.width}, init);
  if (!shape.label_embeddings.empty()) {
    trained_if(false, scope).add("label_embs_concat", shape.label_embeddings, init);
  }
  return mask;
}

std::optional<FrontEnd> make_front_end(const Scope& scope, const Architecture& architecture,
                                       const EncoderOptions& options) {
  if (architecture.reads_filter_banks) return std::nullopt;
  return FrontEnd(
      trained_if(options.front_end_gradient_scale > 0, scope.child("feature_extractor")),
      architecture.convolutions, architecture.convolution_norm, architecture.convolution_bias);
}

std::optional<nn::Linear> make_projection(const Scope& scope, const EncoderShape& shape) {
  if (!shape.projects_features) return std::nullopt;
  const int64_t channels = shape.architecture.convolutions.channels();
  return nn::Linear::plain(scope.child("post_extract_proj"), channels,
                           shape.architecture.transformer.width);
}

}  // namespace

EncoderOptions EncoderOptions::declare(const config::Reader& reader, Stage stage) {
  config::Section model = reader.section("model");
  const data::MaskOptions masks = stage == Stage::kPreTraining
                                      ? data::MaskOptions::declare_always(model, 0.65)
                                      : data::MaskOptions::declare(model);
  return {nn::EncoderTraining::declare(model, stage), masks,
          reader.section("common").option(
              "fairseq_padding", false,
              "Reproduce fairseq's results, which depend on how far an utterance is padded.")};
}

Encoder::Encoder(const Scope& scope, const EncoderShape& shape, const EncoderOptions& options)
    : shape_(shape),
      options_(options),
      mask_embedding_(add_embeddings(scope, shape, options.masks)),
      front_end_(make_front_end(scope, shape.architecture, options)),
      feature_norm_(
          shape.architecture.feature_norm
              ? std::optional(nn::LayerNorm::make(scope.child("layer_norm"),
                                                  shape.architecture.convolutions.channels()))
              : std::nullopt),
      projection_(make_projection(scope, shape)),
      transformer_(scope.child("encoder"), shape.architecture.transformer, options.dropouts,
                   options.recompute_layers),
      length_adapter_(scope.child("adapter"), shape.architecture.length_adapter,
                      shape.architecture.transformer, options.dropouts) {
  if (scope.child("feature_extractor").trained_weights().empty())
    options_.front_end_gradient_scale = 0;
  // Filter banks are never computed for padding, and fairseq has no such model to reproduce.
  if (!front_end_) options_.fairseq_padding = false;
}

Encoder::Extents Encoder::extents(const std::vector<int64_t>& lengths, int64_t longest,
                                  const std::vector<int64_t>& most) const {
  const ConvStack& stack = shape_.architecture.convolutions;
  const int64_t row_frames =
      std::min(stack.frames(longest), most.empty() ? INT64_MAX : std::ranges::max(most));
  Extents result;
  for (size_t row = 0; row < lengths.size(); ++row) {
    int64_t frames = stack.frames(lengths[row]);
    FT_CHECK(frames > 0, "{} samples make no frame", lengths[row]);
    if (!most.empty()) frames = std::min(frames, most[row]);
    if (options_.fairseq_padding && shape_.variant == Variant::kHubert) {
      // fairseq's HuBERT cuts the padded row into equal chunks, and keeps each that has any audio.
      const int64_t chunk = longest / row_frames;
      frames = std::min(row_frames, (lengths[row] + chunk - 1) / chunk);
    }
    result.samples.push_back(options_.fairseq_padding ? longest : lengths[row]);
    result.frames.push_back(frames);
  }
  return result;
}

std::vector<int64_t> Encoder::frames_of(const Padded& audio,
                                        const std::vector<int64_t>& most) const {
  return extents(audio.lengths, audio.values.size(1), most).frames;
}

std::pair<Packed, at::Tensor> Encoder::penalized_features(const Padded& audio,
                                                          const std::vector<int64_t>& frames,
                                                          const Step& step) const {
  // fairseq's penalty includes the frames of the padding.
  const std::vector<int64_t> penalized =
      options_.fairseq_padding ? std::vector(frames.size(), std::ranges::max(frames)) : frames;
  Packed x = convolve(audio, penalized, step);
  const at::Tensor penalty = x.values.to(at::kFloat).square().mean();
  if (penalized != frames) {
    x = {ops::take_rows(x.values, ops::runs(ops::starts_of(penalized), frames)), frames};
  }
  return {normalize(x), penalty};
}

Packed Encoder::convolve(const Padded& audio, const std::vector<int64_t>& frames,
                         const Step& step) const {
  if (!front_end_)
    return {paired_filter_banks(audio, frames).to(mask_embedding_.scalar_type()), frames};
  const double scale = options_.front_end_gradient_scale;
  const bool recompute =
      step.training && scale > 0 && (options_.recompute_layers || step.recompute);
  const Extents read = extents(audio.lengths, audio.values.size(1));
  Packed x = (*front_end_)({audio.values, read.samples}, frames, step, recompute);
  step.inspect("the audio", audio.values);
  step.inspect("feature_extractor", x.values);
  options_.scale_gradient(x.values);
  return x;
}

Packed Encoder::normalize(const Packed& convolved) const {
  return {feature_norm_ ? (*feature_norm_)(convolved.values) : convolved.values, convolved.lengths};
}

nn::Masks Encoder::draw_masks(const Pass::Part& part,
                              const std::vector<int64_t>& whole_frames) const {
  return nn::Masks::draw(options_.masks, whole_frames, shape_.architecture.transformer.width,
                         part.key.child("masks"))
      .piece(part.batch.first_row, part.batch.size());
}

Packed Encoder::contextualize(Packed x, const std::vector<nn::Masks>& masks, const Pass& pass,
                              const nn::SpeechTransformer::Request& request) const {
  const Step& step = pass.step;
  const nn::Layout layout(pass, x);
  if (projection_) x.values = ops::linear(x.values, projection_->factored(), step.kernels);
  step.inspect("post_extract_proj", x.values);
  x.values = nn::dropout(x.values, options_.input_dropout, layout.noise().child("input"), step);

  nn::Masks all;
  for (const nn::Masks& of_part : masks) all.append(of_part);
  x.values = all.apply(x, mask_embedding_);
  return transformer_(x, layout, step, request);
}

Packed Encoder::operator()(const Pass& pass, const nn::SpeechTransformer::Request& request) const {
  std::vector<Packed> convolved;
  std::vector<nn::Masks> masks;
  for (const Pass::Part& part : pass.parts) {
    const Padded& audio = part.batch.stream(kAudio);
    convolved.push_back(convolve(audio, frames_of(audio), pass.step));
    if (pass.step.training && options_.masks.apply) {
      masks.push_back(draw_masks(part, frames_of(part.batch.whole().stream(kAudio))));
    }
  }
  Packed features = normalize(concatenate(std::exchange(convolved, {})));
  return length_adapter_(contextualize(std::move(features), masks, pass, request), pass);
}

Packed Encoder::layer_output(const Batch& batch, int64_t depth) const {
  FT_CHECK(depth >= 0 && depth <= shape_.architecture.transformer.layers, "no layer {}", depth);
  const Padded& audio = batch.stream(kAudio);
  return contextualize(normalize(convolve(audio, frames_of(audio), {})), {}, Pass::over(batch),
                       {.depth = depth});
}

OpUses Encoder::tuned_ops() const {
  OpUses uses = front_end_ ? front_end_->tuned_ops(/*trains=*/options_.front_end_gradient_scale > 0)
                           : OpUses();
  if (projection_) {
    uses.push_back(
        {TunedOp::kLinear,
         {shape_.architecture.convolutions.channels(), shape_.architecture.transformer.width}});
  }
  std::ranges::copy(transformer_.tuned_ops(), std::back_inserter(uses));
  std::ranges::copy(length_adapter_.tuned_ops(), std::back_inserter(uses));
  return uses;
}

ActivationBytes Encoder::activation_bytes(const std::vector<int64_t>& lengths, int64_t longest,
                                          Kernels kernels) const {
  const Extents read = extents(lengths, longest);
  const bool front_end_trains = options_.front_end_gradient_scale > 0;
  const auto front_end = [&](bool recompute) {
    if (!front_end_) return int64_t{0};
    return front_end_->activation_bytes(read.samples, front_end_trains,
                                        recompute && front_end_trains, kernels);
  };
  const int64_t features = std::reduce(read.frames.begin(), read.frames.end()) * 2 *
                           shape_.architecture.convolutions.channels() *
                           mask_embedding_.element_size();
  const ActivationBytes transformer = transformer_.activation_bytes(read.frames, kernels) +
                                      length_adapter_.activation_bytes(read.frames, kernels);
  // A front end that is frozen or recomputed holds its memory only while the transformer does not.
  const auto beside = [&](int64_t layers, bool recompute) {
    return front_end_trains && !recompute
               ? front_end(recompute) + layers
               : std::max(front_end(recompute) + transformer_.derived_bytes(read.frames), layers);
  };
  return ActivationBytes{beside(transformer.as_configured, options_.recompute_layers),
                         beside(transformer.if_recomputing, true)} +
         features;
}

}  // namespace fairtrain::wav2vec2
