#include "fairtrain/models/wav2vec2/unit_model.h"

#include <algorithm>
#include <numeric>

#include "fairtrain/data/frame_labels.h"
#include "fairtrain/ops/packing.h"
#include "fairtrain/ops/similarity.h"

namespace fairtrain::wav2vec2 {

UnitOptions UnitOptions::declare(const config::Reader& reader) {
  config::Section model = reader.section("model");
  const double rate = data::declare_label_rate(reader);
  return {
      .shared = PreTrainingOptions::declare(reader),
      .label_rate = rate,
      .projection_per_set =
          model.option("untie_final_proj", false, "Give each set of labels its own projection."),
      .skip_masked = model.option("skip_masked", false, "Do not score the masked frames."),
      .skip_unmasked = model.option("skip_nomask", false, "Do not score the unmasked frames."),
  };
}

UnitModel::UnitModel(Runtime runtime, const ModelShape& shape, const UnitOptions& options,
                     std::vector<int64_t> unit_counts)
    : PreTrainingModel(runtime, shape, options.shared),
      options_(options),
      unit_counts_(std::move(unit_counts)),
      sample_rate_(shape.sample_rate),
      hop_(shape.encoder.architecture.convolutions.hop()) {
  const Scope root = parameters().root().as_head();
  embeddings_ = root.add("label_embs_concat", {ops::starts_of(unit_counts_).back(), final_width()},
                         Init::uniform(0, 1));
  add_projection(options.projection_per_set ? std::ssize(unit_counts_) : 1);
}

bool UnitModel::replaceable(std::string_view name) const {
  return name == "label_embs_concat" || name.starts_with("final_proj.");
}

UnitPredictor::Coverage UnitModel::coverage() const {
  return {std::ssize(unit_counts_), !options_.skip_masked, !options_.skip_unmasked};
}

std::vector<int64_t> UnitModel::labelled_frames(const Batch& batch) const {
  std::vector<int64_t> most(batch.size(), INT64_MAX);
  for (int64_t set = 0; set < std::ssize(unit_counts_); ++set) {
    const std::vector<int64_t>& labels = batch.stream(unit_stream(set)).lengths;
    for (size_t row = 0; row < most.size(); ++row) {
      const double frames = labels[row] * sample_rate_ / (options_.label_rate * hop_);
      most[row] = std::clamp<int64_t>(static_cast<int64_t>(frames), 1, most[row]);
    }
  }
  return encoder().frames_of(batch.stream(kAudio), most);
}

std::vector<UnitPrediction> UnitModel::predict_units(const Pass& pass) const {
  std::vector<nn::Masks> masks;
  for (const Pass::Part& part : pass.parts) {
    masks.push_back(encoder().draw_masks(part, labelled_frames(part.batch)));
  }
  return predict_units(pass, masks);
}

std::vector<UnitPrediction> UnitModel::predict_units(const Pass& pass,
                                                     const std::vector<nn::Masks>& masks) const {
  std::vector<std::vector<int64_t>> frames;
  for (const Pass::Part& part : pass.parts) frames.push_back(labelled_frames(part.batch));
  const std::vector<Encoded> encoded = encode(pass, frames, masks);

  std::vector<UnitPrediction> predictions;
  for (size_t i = 0; i < pass.parts.size(); ++i) {
    predictions.push_back(predict_part(pass.parts[i].batch, encoded[i], masks[i], pass.step));
  }
  return predictions;
}

UnitPrediction UnitModel::predict_part(const Batch& batch, const Encoded& encoded,
                                       const nn::Masks& masks, const Step& step) const {
  const Packed& outputs = encoded.outputs;
  const std::vector<int64_t> masked = masks.packed_rows(outputs.lengths);
  const nn::UnitScorer scorer{
      .project = [this](const at::Tensor& frames) { return predict(frames); },
      .units = step.derived.get(embeddings_, [&] { return ops::unit_rows(gate(embeddings_)); })
                   .split_with_sizes(unit_counts_),
      .temperature = options_.shared.logit_temperature,
      .label_of =
          [this](int64_t frame) {
            return static_cast<int64_t>(frame * hop_ * options_.label_rate / sample_rate_);
          }};
  UnitPrediction prediction{.feature_penalty = encoded.feature_penalty};
  if (!options_.skip_masked) prediction.masked = scorer.score(batch, outputs, masked);
  if (!options_.skip_unmasked)
    prediction.unmasked = scorer.score(batch, outputs, nn::UnitScorer::other_rows(outputs, masked));
  return prediction;
}

ActivationBytes UnitModel::activation_bytes(const BatchShape& batch, Kernels kernels) const {
  const auto& [lengths, longest] = batch.stream(kAudio);
  return encoder().activation_bytes(lengths, longest, kernels) +
         frames_in(lengths) * nn::UnitScorer::bytes_per_frame(unit_counts_, final_width());
}

}  // namespace fairtrain::wav2vec2
