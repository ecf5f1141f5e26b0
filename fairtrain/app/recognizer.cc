#include "fairtrain/app/recognizer.h"

#include <ATen/ops/empty.h>
#include <c10/core/GradMode.h>

#include "fairtrain/base/log.h"
#include "fairtrain/models/wav2vec2/transfer.h"
#include "fairtrain/ops/ctc.h"
#include "fairtrain/tasks/waveforms.h"

namespace fairtrain::app {
namespace {

namespace fs = std::filesystem;

text::Dictionary dictionary_of(const models::Pretrained& source, const fs::path& data_folder) {
  if (!source.head) {
    throw UserError({.what = "this model has no output layer, so it cannot transcribe",
                     .where = source.source,
                     .fix = "fine-tune it first, with fairtrain-train and model.w2v_path"});
  }
  if (!source.head->symbols.empty()) return text::Dictionary::restore(source.head->symbols);

  const int64_t outputs = source.head->weight.size(0);
  for (const fs::path& folder : {fs::absolute(source.source).parent_path(), data_folder}) {
    const fs::path file = folder / "dict.ltr.txt";
    if (folder.empty() || !fs::exists(file)) continue;
    text::Dictionary dictionary = text::Dictionary::read(file);
    if (dictionary.size() != outputs) continue;
    log::notice("the model has no dictionary of its own; using {}", file.string());
    return dictionary;
  }
  throw UserError({.what = fmt::format("this model does not name its {} output symbols", outputs),
                   .where = source.source,
                   .fix = "put the dict.ltr.txt that it was trained with in the same folder"});
}

}  // namespace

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
