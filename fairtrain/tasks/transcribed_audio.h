#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "fairtrain/core/task.h"

namespace fairtrain::tasks {

/// Where a corpus with whole transcripts lies, and which of its utterances to use.
struct TranscribedAudioOptions {
  std::filesystem::path data;
  std::filesystem::path label_folder;
  std::string labels;  ///< The label files' extension, such as "ltr".
  /// A SentencePiece model. With one, the label files hold words.
  std::optional<std::filesystem::path> piece_model;
  bool skip_unreadable = false;
  int64_t full_audit_limit = INT64_MAX;  ///< Of a manifest with more rows, a sample is audited.
  std::optional<int64_t> shortest_kept;
  std::optional<int64_t> longest_kept;
  /// Where fairseq would crop. Longer audio is counted in a notice, and stays whole.
  std::optional<int64_t> crop_size;
};

/// The task whose batches have the streams kAudio and kTarget. Throws UserError.
std::unique_ptr<Task> make_transcribed_audio(TranscribedAudioOptions options);

}  // namespace fairtrain::tasks
