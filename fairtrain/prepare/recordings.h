#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>

#include "fairtrain/prepare/corpus.h"
#include "fairtrain/prepare/progress.h"

namespace fairtrain::prepare {

/// The frames that wav2vec 2.0 and HuBERT make of a recording: 25 ms long, every 20 ms.
int64_t usual_frames(const audio::Header& header);

/// Where audio is written that no file holds as a whole.
struct Copies {
  std::filesystem::path folder;
  int64_t sample_rate = 0;  ///< If set, recordings at any other rate are copied at this one.
};

/// Replaces each utterance that is longer than `max_seconds` by its pieces, cut at pauses.
void cut_recordings(Corpus& corpus, double max_seconds);

/// Decodes every utterance, advancing `progress` for each, and fills in its header. Omits those
/// that are unreadable, silent or shorter than a frame. A segment gets a file of its own.
void decode_recordings(Corpus& corpus, Progress& progress, const Copies& copies = {});

}  // namespace fairtrain::prepare
