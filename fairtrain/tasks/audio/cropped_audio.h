#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fairtrain/tasks/audio/audio_corpus.h"

namespace fairtrain::tasks {

/// A corpus for pre-training, whose utterances may be cut anywhere.
struct CroppedAudioOptions {
  CorpusOptions corpus;
  std::optional<int64_t> crop_size;
  bool pad = false;  ///< Otherwise a batch is cropped to its shortest utterance.
  bool random_crop = true;

  std::filesystem::path label_folder;
  std::vector<std::string> labels;  ///< The extension of each set of frame labels.
  double label_rate = 0;
};

/// The task whose batches have the stream kAudio, and a unit_stream for each set of labels. Throws
/// UserError.
std::unique_ptr<Task> make_cropped_audio(CroppedAudioOptions options);

}  // namespace fairtrain::tasks
