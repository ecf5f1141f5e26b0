#include "fairtrain/app/recognizer.h"

#include <ATen/ops/empty.h>
#include <c10/core/GradMode.h>

#include "fairtrain/app/model_dictionary.h"
#include "fairtrain/models/wav2vec2/transfer.h"
#include "fairtrain/ops/ctc.h"
#include "fairtrain/tasks/waveforms.h"

namespace fairtrain::app {

namespace fs = std::filesystem;

Recognizer::Recognizer(const fs::path& model, at::Device device, const fs::path& data_folder)
    : device_(device) {
  configure_libtorch();
  const models::Pretrained source = models::read_pretrained(model);
  dictionary_ = dictionary_of(source, data_folder);
  post_process_ = source.post_process.value_or("letter");
  const models::CtcShape shape{.encoder = models::shape_of(source),
                               .symbols = dictionary_.size(),
                               .sample_rate = source.sample_rate.value_or(16000),
                               .normalize = source.normalize.value_or(false)};
  auto built = std::make_unique<models::CtcModel>(Runtime{device}, shape, models::CtcOptions{});
  models::transfer_weights(source, dictionary_, RandomKey(0), *built);
  input_ = built->audio_input();
  model_ = std::move(built);
}

int64_t Recognizer::batch_samples() const {
  return (device_.is_cpu() ? 30 : 200) * input_.sample_rate;
}

int64_t Recognizer::frame_samples() const {
  constexpr int64_t kMany = 1'000'000'000;
  return kMany / input_.frames(kMany);
}

Packed Recognizer::log_probabilities(std::span<const std::vector<float>> waveforms) const {
  std::vector<int64_t> lengths;
  Batch batch;
  std::vector<std::vector<float>> audible;
  for (const std::vector<float>& waveform : waveforms) {
    if (lengths.emplace_back(input_.frames(std::ssize(waveform))) == 0) continue;
    batch.ids.push_back(batch.size());
    audible.push_back(waveform);
  }
  if (audible.empty()) return {at::empty({0, dictionary_.size()}), lengths};
  batch.streams.emplace(kAudio, tasks::pad_waveforms(audible, device_));

  const c10::NoGradGuard no_gradients;
  const Packed logits = require_capability<FrameClassifier>(*model_, "transcription")
                            .classify_frames(batch.to(device_), Step{});
  return {ops::ctc_log_probabilities(logits).values, lengths};
}

}  // namespace fairtrain::app
