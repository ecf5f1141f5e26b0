#include "fairtrain/inference/recognizer.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <c10/core/GradMode.h>

#include "fairtrain/capabilities/frame_classifier.h"
#include "fairtrain/core/memory.h"
#include "fairtrain/inference/device.h"
#include "fairtrain/ops/ctc.h"
#include "fairtrain/tasks/audio/waveforms.h"

namespace fairtrain::inference {

namespace fs = std::filesystem;

LoadedModel load_for_inference(const Catalog& catalog, const std::string& model, bool force_cpu,
                               LoadRequest request, bool half) {
  configure_libtorch();
  install_host_allocator();
  request.runtime = choose_runtime(force_cpu, half);
  return catalog.find_model(model).load(request);
}

Recognizer::Recognizer(LoadedModel loaded, const std::string& source, Heads heads)
    : device_(loaded.model->parameters().runtime().device) {
  model_ = std::move(loaded.model);
  post_process_ = loaded.post_process;
  input_ = require_capability<AudioModel>(*model_, "transcribing").audio_input();
  heads_ = require_capability<FrameClassifier>(*model_, "transcribing").heads();
  if (heads == Heads::kFirst) heads_.resize(1);
  if (heads == Heads::kSecond) heads_.erase(heads_.begin());
  if (heads_.empty()) {
    throw UserError({"this model has no second output layer", source, "leave out --decoder"});
  }
  for (const std::string& head : heads_) dictionaries_.push_back(loaded.dictionaries.at(head));
}

int64_t Recognizer::batch_samples() const {
  return (device_.is_cpu() ? 30 : 200) * input_.sample_rate;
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
  const auto& classifier = require_capability<FrameClassifier>(*model_, "transcribing");
  std::vector<at::Tensor> parts;
  for (const Packed& logits : classifier.classify_frames(Pass::over(batch), heads_)) {
    parts.push_back(ops::ctc_log_probabilities(logits).values);
  }
  return {at::cat(parts, 1), lengths};
}

}  // namespace fairtrain::inference
