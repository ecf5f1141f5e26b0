#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "fairtrain/capabilities/audio_model.h"
#include "fairtrain/core/catalog.h"
#include "fairtrain/text/dictionary.h"

namespace fairtrain::inference {

/// Reads a checkpoint or a Hugging Face folder, in fp32 unless `half`. For an old checkpoint that
/// has no dictionary, dict.ltr.txt is looked for beside it and then in the request's `data_folder`.
/// Throws UserError.
LoadedModel load_for_inference(const Catalog& catalog, const std::string& model, bool force_cpu,
                               LoadRequest request = {}, bool half = false);

/// A fine-tuned model with its own dictionary. An utterance's result does not
/// depend on the others.
class Recognizer {
 public:
  /// The output layers to use, of a model that has two.
  enum class Heads { kAll, kFirst, kSecond };

  /// `source` names the model in messages. Throws UserError.
  Recognizer(LoadedModel loaded, const std::string& source, Heads heads);

  const AudioInput& audio_input() const { return input_; }
  /// A dictionary for each output layer in use.
  const std::vector<text::Dictionary>& dictionaries() const { return dictionaries_; }
  const std::string& post_process() const { return post_process_; }

  /// The total number of audio samples that a batch should have to keep the device busy.
  int64_t batch_samples() const;

  /// Each symbol's log probability at each frame, on the host, with the dictionaries side by side.
  /// Waveforms come from tasks::read_waveform; one that is too short has no frames.
  Packed log_probabilities(std::span<const std::vector<float>> waveforms) const;

 private:
  at::Device device_;
  std::vector<std::string> heads_;
  std::vector<text::Dictionary> dictionaries_;
  std::string post_process_;
  std::unique_ptr<Model> model_;
  AudioInput input_;
};

}  // namespace fairtrain::inference
