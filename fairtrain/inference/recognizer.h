#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "fairtrain/core/model.h"
#include "fairtrain/text/dictionary.h"

namespace fairtrain::inference {

/// A fine-tuned model with its own dictionary. It runs in fp32, and an utterance's result does not
/// depend on the others.
class Recognizer {
 public:
  /// The output layers to listen to, of a model that has two.
  enum class Heads { kAll, kFirst, kSecond };

  /// Reads a checkpoint or a Hugging Face folder. For an old checkpoint that has no dictionary,
  /// dict.ltr.txt is looked for beside it and then in `data_folder`. Throws UserError.
  Recognizer(const std::filesystem::path& model, at::Device device, Heads heads,
             const std::filesystem::path& data_folder);

  const AudioInput& audio_input() const { return input_; }
  /// One for each output layer in use.
  const std::vector<text::Dictionary>& dictionaries() const { return dictionaries_; }
  const std::string& post_process() const { return post_process_; }

  /// From the start of one frame to that of the next.
  int64_t frame_samples() const;

  /// The samples in all that a batch should have to keep the device busy.
  int64_t batch_samples() const;

  /// Every symbol's at every frame, on the host, with the dictionaries side by side. Waveforms come
  /// from tasks::read_waveform; one that is too short has no frames.
  Packed log_probabilities(std::span<const std::vector<float>> waveforms) const;

 private:
  at::Device device_;
  std::vector<size_t> heads_;
  std::vector<text::Dictionary> dictionaries_;
  std::string post_process_;
  std::unique_ptr<Model> model_;
  AudioInput input_;
};

}  // namespace fairtrain::inference
