#include "fairtrain/models/wav2vec2/convert/blank_probe.h"

#include <algorithm>

#include <ATen/ops/zeros.h>
#include <c10/core/GradMode.h>

#include "fairtrain/audio/audio.h"
#include "fairtrain/base/log.h"
#include "fairtrain/models/wav2vec2/convert/transfer.h"

namespace fairtrain::wav2vec2 {
namespace {

/// A row that no target has is trained towards zero, so the true blank wins by far more than this.
constexpr double kClearlyLikelier = 2;

Batch faint_noise(const AudioInput& input) {
  Random random(RandomKey(0));
  std::vector<float> samples(2 * input.sample_rate);
  for (float& sample : samples) sample = static_cast<float>(random.normal(0, 0.01));
  if (input.normalize) audio::normalize(samples);
  const at::Tensor values = at::zeros({1, std::ssize(samples)});
  std::ranges::copy(samples, values.data_ptr<float>());
  Batch batch{.ids = {0}};
  batch.streams.emplace(kAudio, Padded{.values = values, .lengths = {std::ssize(samples)}});
  return batch;
}

/// Each row's mean probability over the frames of faint_noise().
at::Tensor probabilities_in_noise(Pretrained source, const PretrainedHead& head) {
  source.head = head;
  for (int64_t row = 0; row < head.weight.size(0); ++row) {
    source.head->symbols.push_back(std::to_string(row));
  }
  const Dictionaries rows = {
      {std::string(kTarget), text::Dictionary::restore(source.head->symbols)}};
  CtcModel model(Runtime(), shape_of(source), outputs_of(source), CtcOptions());
  transfer_weights(source, rows, RandomKey(0), model);

  const c10::NoGradGuard no_gradients;
  const Batch batch = faint_noise(model.audio_input());
  return model.classify_frames(Pass::over(batch), model.heads()).front().values.softmax(1).mean(0);
}

}  // namespace

int64_t find_blank(Pretrained encoder, const PretrainedHead& head,
                   std::span<const int64_t> candidates) {
  const int64_t stated = candidates.front();
  if (candidates.size() == 1) return stated;
  const std::string source = encoder.source;
  at::Tensor probabilities;
  try {
    probabilities = probabilities_in_noise(std::move(encoder), head);
  } catch (const UserError&) {
    return stated;  // The model cannot run, and whoever loads it is told why.
  }
  const auto probability = [&](int64_t row) { return probabilities[row].item<double>(); };
  const int64_t likeliest = std::ranges::max(candidates, {}, probability);
  if (!(probability(likeliest) > kClearlyLikelier * probability(stated))) {
    log::info(
        "{}: the CTC blank is taken to be the pad token, row {}; no other candidate is clearly "
        "likelier in noise",
        source, stated);
    return stated;
  }
  log::notice(
      "{}: the CTC blank is taken to be row {}, and not the pad token's row {}. In noise the model "
      "gives them the probabilities {:.2g} and {:.2g}",
      source, likeliest, stated, probability(likeliest), probability(stated));
  return likeliest;
}

}  // namespace fairtrain::wav2vec2
