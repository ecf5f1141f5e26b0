#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "fairtrain/tasks/audio/audio_corpus.h"

namespace fairtrain::tasks {

/// Where a corpus with whole transcripts lies, and which of its utterances to use.
struct TranscribedAudioOptions {
  CorpusOptions corpus;
  std::filesystem::path label_folder;
  std::string labels;  ///< The label files' extension, such as "ltr".
  /// Also read the stream kSecondTarget, from files whose names begin with "add_".
  bool two_alphabets = false;
  /// A SentencePiece model. With one, the label files hold words.
  std::optional<std::filesystem::path> piece_model;
  /// Where fairseq would crop. Longer audio is counted in a notice, and stays whole.
  std::optional<int64_t> crop_size;
};

/// The task whose batches have the streams kAudio and kTarget, and perhaps kSecondTarget. Throws
/// UserError.
std::unique_ptr<Task> make_transcribed_audio(TranscribedAudioOptions options);

}  // namespace fairtrain::tasks
