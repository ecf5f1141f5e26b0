#include "fairtrain/models/av_hubert/unit_model.h"

#include <algorithm>

#include "fairtrain/nn/unit_scores.h"
#include "fairtrain/ops/packing.h"
#include "fairtrain/ops/similarity.h"

namespace fairtrain::av_hubert {

UnitModel::UnitModel(const Blueprint& blueprint, Runtime runtime)
    : AvModel(blueprint, runtime),
      final_width_(options().final_width > 0 ? options().final_width
                                             : blueprint.architecture.transformer.width),
      embeddings_(parameters().root().as_head().add(
          "label_embs_concat", {ops::starts_of(blueprint.symbols).back(), final_width_},
          Init::uniform(0, 1))),
      projection_(nn::Linear::plain(
          parameters().root().child("final_proj").as_head(),
          blueprint.architecture.transformer.width,
          (options().projection_per_set ? std::ssize(blueprint.symbols) : 1) * final_width_)) {}

Lengths UnitModel::labelled_frames(const Batch& batch) const {
  Lengths frames = frames_of(batch);
  const int64_t columns = frames.padded;
  for (int64_t set = 0; set < std::ssize(blueprint().symbols); ++set) {
    const double labelled =
        static_cast<double>(batch.stream(unit_stream(set)).values.size(1)) / labels_per_frame();
    frames.padded = std::clamp<int64_t>(static_cast<int64_t>(labelled), 1, frames.padded);
  }
  // As in HuBERT, the padded row is cut into equal chunks, and each is kept that has any of the
  // clip.
  const int64_t chunk = columns / frames.padded;
  for (int64_t& length : frames.rows)
    length = std::min(frames.padded, (length + chunk - 1) / chunk);
  return frames;
}

std::vector<UnitPrediction> UnitModel::predict_units(const Pass& pass) const {
  std::vector<Choices> all;
  for (const Pass::Part& part : pass.parts) {
    Choices& choices = all.emplace_back(
        Choices::draw_masks(options().masking, frames_of(part.batch),
                            labelled_frames(part.batch).rows, width(), part.key.child("masks")));
    Random chance(part.key.child("modality dropout"));
    if (pass.step.training && chance.uniform() < options().modality_dropout) {
      choices.dropped = chance.uniform() < options().audio_share ? Choices::Stream::kAudio
                                                                 : Choices::Stream::kVideo;
    }
  }
  return predict_units(pass, all);
}

std::vector<UnitPrediction> UnitModel::predict_units(const Pass& pass,
                                                     const std::vector<Choices>& choices) const {
  std::vector<Packed> fused;
  std::vector<UnitPrediction> predictions;
  for (size_t i = 0; i < pass.parts.size(); ++i) {
    const auto [frames, penalty] =
        encoder().fuse(pass.parts[i], choices[i], labelled_frames(pass.parts[i].batch), pass.step,
                       /*penalized=*/true);
    fused.push_back(frames);
    predictions.push_back({.feature_penalty = penalty});
  }
  const std::vector<Packed> encoded = pass.split(encoder().contextualize(fused, choices, pass));
  const auto units = [&] {
    return options().by_cosine ? ops::unit_rows(embeddings_)
                               : embeddings_.to(at::kFloat, false, /*copy=*/true);
  };
  const nn::UnitScorer scorer{
      .project = projection_,
      .units = pass.step.derived.get(embeddings_, units).split_with_sizes(blueprint().symbols),
      .by_cosine = options().by_cosine,
      .temperature = options().temperature,
      .label_of = [this](int64_t frame) {
        return static_cast<int64_t>(static_cast<double>(frame) * labels_per_frame());
      }};
  for (size_t i = 0; i < predictions.size(); ++i) {
    const std::vector<int64_t> masked = choices[i].masked_rows(encoded[i].lengths);
    predictions[i].masked = scorer.score(pass.parts[i].batch, encoded[i], masked);
    predictions[i].unmasked = scorer.score(pass.parts[i].batch, encoded[i],
                                           nn::UnitScorer::other_rows(encoded[i], masked));
  }
  return predictions;
}

ActivationBytes UnitModel::activation_bytes(const BatchShape& batch, Kernels kernels) const {
  return encoder().activation_bytes(batch, kernels) +
         clip_frames(batch).total() *
             nn::UnitScorer::bytes_per_frame(blueprint().symbols, final_width_);
}

}  // namespace fairtrain::av_hubert
