#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "fairtrain/config/section.h"
#include "fairtrain/data/clips/noise.h"

namespace fairtrain::tasks {

/// Where a corpus of clips lies, which of them to use, and how to cut and alter them. What becomes
/// of their pictures and sound is the model's data::ClipFormat.
struct ClipOptions {
  std::filesystem::path data;
  std::filesystem::path label_folder;
  std::vector<std::string> labels;  ///< The extension of each set.
  double label_rate = 0;            ///< Not positive for transcripts.
  bool for_decoder = false;         ///< Transcripts are words, whose pieces end in the end symbol.
  std::optional<std::string> piece_model;

  std::optional<int64_t> shortest_kept;
  std::optional<int64_t> longest_kept;
  std::optional<int64_t> crop_frames;
  bool pad = false;  ///< Otherwise a batch is cropped to its shortest clip.
  bool random_crop = true;
  bool augments_images = false;
  data::NoiseOptions noise;

  bool skips_bad_clips = false;
  int64_t full_audit_limit = INT64_MAX;

  static ClipOptions declare(const config::Reader& reader);

  bool has_transcripts() const { return label_rate <= 0; }
  /// The name of the stream of the `set`-th labels, and of their dictionary.
  std::string stream_of(size_t set) const;
};

}  // namespace fairtrain::tasks
