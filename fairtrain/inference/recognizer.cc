#include "fairtrain/inference/recognizer.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <c10/core/GradMode.h>

#include "fairtrain/models/wav2vec2/convert/model_dictionary.h"
#include "fairtrain/models/wav2vec2/convert/transfer.h"
#include "fairtrain/ops/ctc.h"
#include "fairtrain/tasks/audio/waveforms.h"

namespace fairtrain::inference {

namespace fs = std::filesystem;

Recognizer::Recognizer(const fs::path& model, at::Device device, Heads heads,
                       const fs::path& data_folder)
    : device_(device) {
  configure_libtorch();
  wav2vec2::Pretrained source = wav2vec2::read_pretrained(model);
  const Dictionaries all = wav2vec2::name_symbols(source, data_folder);
  if (heads != Heads::kSecond) heads_.push_back(0);
  if (heads != Heads::kFirst && source.second_head) heads_.push_back(1);
  if (heads_.empty()) {
    throw UserError(
        {"this model has no second output layer", source.source, "leave out --decoder"});
  }
  for (const size_t head : heads_) {
    dictionaries_.push_back(all.find(head == 0 ? kTarget : kSecondTarget)->second);
  }
  post_process_ = source.post_process.value_or("letter");
  auto built = wav2vec2::CtcModel::make(Runtime{device}, wav2vec2::shape_of(source),
                                      wav2vec2::outputs_of(source), {});
  wav2vec2::transfer_weights(source, all, RandomKey(0), *built);
  input_ = built->audio_input();
  input_.drop_silence = source.drop_silence;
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
  if (audible.empty()) {
    int64_t columns = 0;
    for (const text::Dictionary& dictionary : dictionaries_) columns += dictionary.size();
    return {at::empty({0, columns}), lengths};
  }
  batch.streams.emplace(kAudio, tasks::pad_waveforms(audible, device_));
  batch = batch.to(device_);

  const c10::NoGradGuard no_gradients;
  std::array<Packed, 2> logits;
  if (heads_.back() == 0) {
    logits[0] =
        require_capability<FrameClassifier>(*model_, "decoding").classify_frames(Pass::over(batch));
  } else {
    logits = require_capability<TwoWayClassifier>(*model_, "decoding")
                 .classify_both_ways(Pass::over(batch));
  }
  std::vector<at::Tensor> parts;
  for (const size_t head : heads_) parts.push_back(ops::ctc_log_probabilities(logits[head]).values);
  return {at::cat(parts, 1), lengths};
}

}  // namespace fairtrain::inference
