#include "fairtrain/models/av_hubert/encoder.h"

#include <numeric>

#include <ATen/ops/cat.h>
#include <c10/core/GradMode.h>

#include "fairtrain/ops/linear.h"
#include "fairtrain/ops/packing.h"

namespace fairtrain::av_hubert {

namespace {

at::Tensor add_mask_embedding(const Scope& scope, const EncoderOptions& options) {
  const MaskingOptions& masking = options.masking;
  const bool trains = options.masks && masking.audio.probability > 0 &&
                      (!masking.of_inputs || options.training.front_end_gradient_scale > 0);
  const int64_t width =
      masking.of_inputs ? options.architecture.audio_width : options.architecture.transformer.width;
  return scope.frozen_until(trains ? 0 : Parameters::kNever)
      .add("mask_emb", {width}, Init::uniform(0, 1));
}

/// The first `wanted[i]` rows of each sequence.
Packed first_rows(const Packed& x, const std::vector<int64_t>& wanted) {
  if (x.lengths == wanted) return x;
  return {ops::take_rows(x.values, ops::runs(ops::starts_of(x.lengths), wanted)), wanted};
}

}  // namespace

Encoder::Encoder(const Scope& scope, const EncoderOptions& options)
    : options_(options),
      mask_embedding_(add_mask_embedding(scope, options)),
      audio_(add_branch(scope, /*is_video=*/false, options.architecture.audio_width)),
      resnet_(branch_scope(scope, /*is_video=*/true).child("resnet"), options.architecture,
              options.format),
      video_(add_branch(scope, /*is_video=*/true, options.architecture.resnet_widths.back())),
      norm_(nn::LayerNorm::make(scope.child("layer_norm"), options.architecture.fused_width())),
      projection_(options.architecture.fusion == Architecture::Fusion::kConcat
                      ? std::optional(nn::Linear::plain(scope.child("post_extract_proj"),
                                                        options.architecture.fused_width(),
                                                        options.architecture.transformer.width))
                      : std::nullopt),
      transformer_(scope.child("encoder"), options.architecture.transformer,
                   options.training.dropouts, options.training.recompute_layers) {}

Scope Encoder::branch_scope(const Scope& scope, bool is_video) const {
  const data::Modalities& read = options_.format.modalities;
  const bool trains =
      (is_video ? read.video : read.audio) && options_.training.front_end_gradient_scale > 0;
  return scope.child(is_video ? "feature_extractor_video" : "feature_extractor_audio")
      .frozen_until(trains ? 0 : Parameters::kNever);
}

Encoder::Branch Encoder::add_branch(const Scope& scope, bool is_video, int64_t inputs) const {
  const Scope own = branch_scope(scope, is_video);
  nn::SpeechTransformerShape shape = options_.architecture.transformer;
  shape.layers = options_.architecture.stream_layers;
  Branch branch{.projection = nn::Linear::plain(own.child("proj"), inputs, shape.width),
                .name = is_video ? "feature_extractor_video" : "feature_extractor_audio"};
  if (shape.layers > 0)
    branch.transformer.emplace(own.child("encoder"), shape, options_.training.dropouts,
                               options_.training.recompute_layers);
  return branch;
}

at::Tensor Encoder::through(const Branch& branch, Packed x, const Pass::Part& part,
                            const Step& step) const {
  x.values = branch.projection(x.values);
  if (branch.transformer)
    x = (*branch.transformer)(x, nn::Layout({{part}}, x).child(branch.name), step, {});
  step.inspect(branch.name, x.values);
  options_.training.scale_gradient(x.values);
  return x.values;
}

at::Tensor Encoder::masked_audio(const Padded& audio, const Choices& choices,
                                 const std::vector<int64_t>& computed) const {
  const Packed rows{
      ops::without_padding({audio.values, computed}).to(mask_embedding_.scalar_type()), computed};
  if (choices.audio.empty()) return rows.values;
  // In the original, a clip that is alone in its batch gets zeros.
  return nn::Masks{.frames = choices.audio}.apply(
      rows, computed.size() == 1 ? rows.values.new_zeros({1}) : mask_embedding_);
}

Encoder::Fused Encoder::fuse(const Pass::Part& part, const Choices& choices, const Lengths& kept,
                             const Step& step, bool penalized) const {
  const Batch& batch = part.batch;
  const bool has_video = batch.streams.contains(kVideo);
  // Padding counts in the batch norms' statistics, the penalty and a stream's own layers.
  const bool padding_counts = (step.training && has_video) || penalized || video_.transformer;
  const Lengths frames = frames_of(batch);
  const std::vector<int64_t> computed =
      padding_counts ? std::vector(frames.rows.size(), frames.padded) : frames.rows;

  at::Tensor audio, video;
  if (batch.streams.contains(kAudioRows) && choices.dropped != Choices::Stream::kAudio) {
    audio = through(audio_, {masked_audio(batch.stream(kAudioRows), choices, computed), computed},
                    part, step);
  }
  if (has_video) {
    // A dropped video still moves the batch norms.
    const bool dropped = choices.dropped == Choices::Stream::kVideo;
    const c10::AutoGradMode gradients(c10::GradMode::is_enabled() && !dropped);
    const at::Tensor features =
        resnet_({batch.stream(kVideo), choices.video_sources, computed, part.place}, step,
                options_.training.recompute_layers || step.recompute);
    step.inspect("resnet", features);
    if (!dropped) video = through(video_, {features, computed}, part, step);
  }
  if (!audio.defined()) audio = video.new_zeros(video.sizes());
  if (!video.defined()) video = audio.new_zeros(audio.sizes());
  const Packed joined{projection_ ? at::cat({audio, video}, 1) : audio.add(video), computed};

  Fused fused{first_rows(joined, kept.rows)};
  if (penalized)
    fused.penalty = first_rows(joined, std::vector(computed.size(), kept.padded))
                        .values.to(at::kFloat)
                        .square()
                        .mean();
  return fused;
}

Packed Encoder::contextualize(const std::vector<Packed>& fused, const std::vector<Choices>& choices,
                              const Pass& pass, std::optional<int64_t> depth) const {
  const Step& step = pass.step;
  Packed x = concatenate(fused);
  const nn::Layout layout(pass, x);
  x.values = norm_(x.values);
  if (projection_) x.values = ops::linear(x.values, projection_->affine(), step.kernels);
  step.inspect("post_extract_proj", x.values);
  x.values =
      nn::dropout(x.values, options_.training.input_dropout, layout.noise().child("input"), step);
  nn::Masks masks;
  for (const Choices& of_part : choices) masks.append(of_part.features);
  x.values = masks.apply(x, mask_embedding_);
  x = transformer_(x, layout, step, {.depth = depth});
  step.inspect("encoder", x.values);
  return x;
}

Packed Encoder::operator()(const Pass& pass, std::optional<int64_t> depth) const {
  std::vector<Packed> fused;
  for (const Pass::Part& part : pass.parts) {
    const Lengths frames = frames_of(part.batch);
    const Choices choices =
        pass.step.training && options_.masks
            ? Choices::draw_masks(options_.masking, frames, frames.rows,
                                  options_.architecture.transformer.width, part.key.child("masks"))
            : Choices();
    fused.push_back(fuse(part, choices, frames, pass.step, /*penalized=*/false).frames);
  }
  return contextualize(fused, {}, pass, depth);
}

ActivationBytes Encoder::activation_bytes(const BatchShape& batch, Kernels kernels) const {
  const Lengths& frames = clip_frames(batch);
  const Architecture& shape = options_.architecture;
  const int64_t padded = std::ssize(frames.rows) * frames.padded;
  ActivationBytes bytes =
      transformer_.activation_bytes(frames.rows, kernels) +
      padded * (shape.audio_width + 4 * shape.fused_width()) * mask_embedding_.element_size();
  for (const auto& [stream, branch] :
       {std::pair{kAudioRows, &audio_}, std::pair{kVideo, &video_}}) {
    if (batch.streams.contains(stream) && branch->transformer)
      bytes = bytes + branch->transformer->activation_bytes(
                          std::vector(frames.rows.size(), frames.padded), kernels);
  }
  if (!batch.streams.contains(kVideo)) return bytes;

  // What the ResNet needs only while it runs, it needs while the transformer holds nothing.
  const ResNet::FrameBytes resnet = resnet_.bytes_per_frame();
  const auto beside = [&](int64_t rest, bool recompute) {
    if (options_.training.front_end_gradient_scale == 0)
      return std::max(rest, padded * resnet.stem);
    const int64_t kept = padded * (recompute ? resnet.inputs : resnet.kept);
    return std::max(kept + rest, padded * (resnet.stem + resnet.transient));
  };
  return {beside(bytes.as_configured, options_.training.recompute_layers),
          beside(bytes.if_recomputing, true)};
}

OpUses Encoder::tuned_ops() const {
  OpUses uses = transformer_.tuned_ops();
  if (projection_)
    uses.push_back(
        {TunedOp::kLinear,
         {options_.architecture.fused_width(), options_.architecture.transformer.width}});
  return uses;
}

}  // namespace fairtrain::av_hubert
