#include "fairtrain/models/wav2vec2/contrastive_model.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include <ATen/ops/arange.h>
#include <fmt/ranges.h>

#include "fairtrain/base/log.h"
#include "fairtrain/core/upload.h"
#include "fairtrain/ops/packing.h"
#include "fairtrain/ops/similarity.h"

namespace fairtrain::wav2vec2 {
namespace {

using config::at_least;

ContrastiveOptions::Annealing declare_annealing(config::Section& model) {
  const auto values = model.option<std::vector<double>>(
      "latent_temp", {2, 0.5, 0.999995},
      "The Gumbel softmax's temperature: its start, its floor, and its factor per update.",
      at_least(1e-6));
  model.require(values.size() == 3, "latent_temp", "model.latent_temp must have three numbers",
                "write it like [2, 0.5, 0.999995]");
  if (values.size() != 3) return {};
  return {values[0], values[1], values[2]};
}

/// A hash of each row. Different rows almost never get the same hash.
at::Tensor identities_of(const at::Tensor& rows) {
  const at::Tensor exact = rows.detach().to(at::kDouble);
  return exact.mul(at::arange(1, rows.size(1) + 1, exact.options()).sin()).sum(1);
}

std::vector<int64_t> counts_of(const nn::Masks& masks) {
  std::vector<int64_t> counts;
  for (const std::vector<int64_t>& row : masks.frames) counts.push_back(std::ssize(row));
  return counts;
}

}  // namespace

ContrastiveOptions ContrastiveOptions::declare(const config::Reader& reader) {
  config::Section model = reader.section("model");
  const auto count = [&](std::string_view key, int64_t fallback, double least,
                         std::string_view help) {
    return model.option<int64_t>(key, fallback, help, at_least(least));
  };
  ContrastiveOptions options{
      .shared = PreTrainingOptions::declare(reader),
      .target_dropout =
          model.option("dropout_features", 0.0, "Dropout on the features that become targets.",
                       config::in_range(0, 1)),
      .negatives = {.own_utterance =
                        count("num_negatives", 100, 0, "Distractors from the same utterance."),
                    .whole_batch =
                        count("cross_sample_negatives", 0, 0, "Distractors from the whole batch.")},
      .negatives_from_everywhere = model.option("negatives_from_everywhere", false,
                                                "Draw distractors from unmasked frames too."),
      .quantized = model.option("quantize_targets", false, "Quantise the targets."),
      .quantizer = {.codebook = {.groups = count("latent_groups", 2, 1, "The codebook's groups."),
                                 .codes = count("latent_vars", 320, 2, "Codes in each group.")},
                    .outputs = count("latent_dim", 0, 0,
                                     "A quantised target's width; 0 for that of final_dim."),
                    .depth = count("quantizer_depth", 1, 1, "Layers that score the codes."),
                    .hidden_factor = count("quantizer_factor", 3, 1,
                                           "Their width, over that of the convolutions.")},
      .temperature = declare_annealing(model),
  };
  model.require(options.negatives.total() > 0, "num_negatives",
                "with no negatives there is nothing to tell a target from",
                "set model.num_negatives=100, for example");
  return options;
}

void ContrastiveOptions::take_sizes_of(const Pretrained& source) {
  const auto vectors = source.weights.find("quantizer.vars");
  const auto projection = source.weights.find("project_q.weight");
  if (!quantized || vectors == source.weights.end() || projection == source.weights.end()) return;
  // [1, groups * codes, width / groups] and [final width, width]
  const at::IntArrayRef stored = vectors->second.sizes(), projected = projection->second.sizes();
  if (stored.size() != 3 || projected.size() != 2 || stored[2] < 1 || projected[1] < stored[2]) {
    return;  // Loading the weights names the odd tensor.
  }
  std::vector<std::string> changes;
  const auto take = [&](std::string_view key, int64_t& option, int64_t zero_means, int64_t size) {
    if ((option > 0 ? option : zero_means) == size) return;
    option = size;
    changes.push_back(fmt::format("model.{}={}", key, size));
  };
  const int64_t groups = projected[1] / stored[2];
  take("final_dim", shared.final_width, Architecture::read(source.architecture).transformer.width,
       projected[0]);
  take("latent_dim", quantizer.outputs, projected[0], projected[1]);
  take("latent_groups", quantizer.codebook.groups, 0, groups);
  take("latent_vars", quantizer.codebook.codes, 0, stored[1] / groups);
  if (changes.empty()) return;
  log::notice("using {}, the sizes of the model's own quantiser", fmt::join(changes, ", "));
}

ContrastiveModel::ContrastiveModel(Runtime runtime, const ModelShape& shape,
                                   const ContrastiveOptions& options)
    : PreTrainingModel(runtime, shape, options.shared), options_(options) {
  int64_t target_width = shape.encoder.architecture.convolutions.channels();
  if (options.quantized) {
    QuantizerShape sizes = options.quantizer;
    sizes.inputs = target_width;
    target_width = sizes.outputs = sizes.outputs > 0 ? sizes.outputs : final_width();
    if (sizes.outputs % sizes.codebook.groups != 0) {
      throw UserError({.what = fmt::format("model.latent_groups is {}, which does not divide a "
                                           "quantised target's width, {}",
                                           sizes.codebook.groups, sizes.outputs),
                       .fix = "change it, or model.latent_dim"});
    }
    quantizer_.emplace(parameters().root().child("quantizer").as_head(), sizes);
  }
  target_projection_ = nn::Linear::plain(parameters().root().child("project_q").as_head(),
                                         target_width, final_width());
  add_projection(1);
}

void ContrastiveModel::describe(config::Value& config) const {
  PreTrainingModel::describe(config);
  config.set("model.final_dim", config::Value(options_.shared.final_width));
  config.set("model.latent_dim", config::Value(options_.quantizer.outputs));
  config.set("model.latent_groups", config::Value(options_.quantizer.codebook.groups));
  config.set("model.latent_vars", config::Value(options_.quantizer.codebook.codes));
}

std::optional<CodebookShape> ContrastiveModel::codebook() const {
  return quantizer_ ? std::optional(options_.quantizer.codebook) : std::nullopt;
}

std::vector<int64_t> ContrastiveModel::candidates_of(const nn::Masks& masks,
                                                     const std::vector<int64_t>& frames) const {
  return options_.negatives_from_everywhere ? frames : counts_of(masks);
}

ContrastiveModel::Choices ContrastiveModel::draw_choices(const Pass::Part& part,
                                                         const Step& step) const {
  const std::vector<int64_t> frames = encoder().frames_of(part.batch.stream(kAudio));
  Choices choices{.masks = encoder().draw_masks(part, frames)};
  const std::vector<int64_t> candidates = candidates_of(choices.masks, frames);
  std::vector<int64_t> targets = choices.masks.packed_rows(frames);
  if (!options_.negatives_from_everywhere) std::iota(targets.begin(), targets.end(), 0);
  choices.picks =
      data::draw_negatives(targets, candidates, options_.negatives, part.key.child("negatives"));
  if (quantizer_ && step.training) {
    seed_device(parameters().runtime().device, part.noise.child("codes"));
    choices.gumbel_noise = quantizer_->draw_noise(ops::starts_of(candidates).back());
  }
  return choices;
}

std::vector<Contrast> ContrastiveModel::contrast(const Pass& pass) const {
  std::vector<Choices> choices;
  for (const Pass::Part& part : pass.parts) choices.push_back(draw_choices(part, pass.step));
  return contrast(pass, choices);
}

std::vector<Contrast> ContrastiveModel::contrast(const Pass& pass,
                                                 const std::vector<Choices>& choices) const {
  std::vector<std::vector<int64_t>> frames;
  std::vector<nn::Masks> masks;
  for (size_t i = 0; i < pass.parts.size(); ++i) {
    frames.push_back(encoder().frames_of(pass.parts[i].batch.stream(kAudio)));
    masks.push_back(choices[i].masks);
  }
  const std::vector<Encoded> encoded = encode(pass, frames, masks);

  std::vector<Contrast> contrasts;
  for (size_t i = 0; i < pass.parts.size(); ++i) {
    contrasts.push_back(contrast_part(encoded[i], choices[i], pass.parts[i], pass.step));
  }
  return contrasts;
}

ContrastiveModel::Targets ContrastiveModel::make_targets(const at::Tensor& features,
                                                         const at::Tensor& gumbel_noise,
                                                         const Pass::Part& part,
                                                         const Step& step) const {
  const ops::Noise noise(features.size(0), part.noise.child("targets"));
  const at::Tensor x = nn::dropout(features, options_.target_dropout, noise, step);
  if (!quantizer_) return {gate(target_projection_(x)), identities_of(x)};
  const auto& [start, end, decay] = options_.temperature;
  const auto [values, codes, use] =
      (*quantizer_)(x, gumbel_noise, std::max(start * std::pow(decay, step.update), end));
  step.inspect("quantizer", values);
  return {gate(target_projection_(values)), identities_of(codes), use};
}

Contrast ContrastiveModel::contrast_part(const Encoded& encoded, const Choices& choices,
                                         const Pass::Part& part, const Step& step) const {
  const Packed& features = encoded.features;
  const std::vector<int64_t>& frames = features.lengths;
  const std::vector<int64_t> masked = choices.masks.packed_rows(frames);
  const Targets targets =
      make_targets(options_.negatives_from_everywhere ? features.values
                                                      : ops::take_rows(features.values, masked),
                   choices.gumbel_noise, part, step);

  Packed predictions{predict(ops::take_rows(encoded.outputs.values, masked)),
                     counts_of(choices.masks)};
  Packed candidates{targets.values, candidates_of(choices.masks, frames)};
  if (options_.negatives.whole_batch > 0) {
    for (Packed* rows : {&predictions, &candidates}) rows->lengths = {rows->values.size(0)};
  }
  const at::Device device = features.values.device();
  const at::Tensor picks =
      upload(choices.picks, device).view({std::ssize(masked), 1 + negatives()});
  const at::Tensor firsts = ops::take_rows(upload(ops::starts_of(candidates.lengths), device),
                                           ops::owners(predictions.lengths));
  const at::Tensor logits =
      to_logits(ops::picked_similarities(predictions, candidates, picks.sub(firsts.unsqueeze(1))));
  step.inspect("final_proj", logits);

  const at::Tensor picked = targets.identities.take(picks);
  const at::Tensor same = picked.eq(picked.narrow(1, 0, 1));
  same.narrow(1, 0, 1).zero_();
  return {.logits = logits.masked_fill(same, -std::numeric_limits<float>::infinity()),
          .feature_penalty = encoded.feature_penalty,
          .codebook = targets.codebook};
}

ActivationBytes ContrastiveModel::activation_bytes(const BatchShape& batch, Kernels kernels) const {
  const auto& [lengths, longest] = batch.stream(kAudio);
  // For each candidate, in fp32: its similarities and their gradient, its picks with their logits,
  // the quantiser's softmaxes, and a few vectors.
  const auto& time = options_.shared.encoder.masks.time;
  // Spans that may overlap cover fewer frames than model.mask_prob says.
  const double masked = time.no_overlap ? time.probability : 1 - std::exp(-time.probability);
  const double share = options_.negatives_from_everywhere ? 1 : masked;
  const double candidates = share * frames_in(lengths);
  const double compared = options_.negatives.whole_batch > 0 ? candidates : frames_in({longest});
  const CodebookShape codes = codebook().value_or(CodebookShape{});
  const double floats =
      2 * compared + 10 * negatives() + 6 * codes.groups * codes.codes + 8 * final_width();
  return encoder().activation_bytes(lengths, longest, kernels) +
         std::llround(candidates * floats * sizeof(float));
}

}  // namespace fairtrain::wav2vec2
