#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "fairtrain/core/model.h"
#include "fairtrain/text/dictionary.h"

namespace fairtrain::app {

/// A fine-tuned model with its own dictionary, from audio files to words, decoding greedily. It
/// runs in fp32, and an utterance's result does not depend on the others.
class Recognizer {
 public:
  /// Reads a checkpoint or a Hugging Face folder. For an old checkpoint that has no dictionary,
  /// dict.ltr.txt is looked for beside it and then in `data_folder`. Throws UserError.
  Recognizer(const std::filesystem::path& model, at::Device device,
             const std::filesystem::path& data_folder = {});

  const AudioInput& audio_input() const { return input_; }

  /// The samples in all that one call of transcribe() should be given to keep the device busy.
  int64_t batch_samples() const;

  /// Waveforms come from tasks::read_waveform. One that is shorter than a frame has no words.
  std::vector<std::string> transcribe(std::vector<std::vector<float>> waveforms) const;

 private:
  at::Device device_;
  text::Dictionary dictionary_;
  std::string post_process_;
  std::unique_ptr<Model> model_;
  AudioInput input_;
};

}  // namespace fairtrain::app
