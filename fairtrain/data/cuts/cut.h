#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "fairtrain/audio/kaldi_filter_bank.h"

namespace fairtrain::data {

/// Frames of audio::KaldiFilterBank::kBins numbers, one after the other.
using FilterBanks = std::vector<float>;

inline int64_t frames_in(const FilterBanks& values) {
  return std::ssize(values) / audio::KaldiFilterBank::kBins;
}

/// Filter banks that lhotse has stored.
struct StoredFeatures {
  std::string type;  ///< lhotse's `storage_type`.
  std::filesystem::path path;
  std::string key;
  int64_t first_frame = 0;
};

/// A stretch of a recording.
struct CutAudio {
  std::filesystem::path file;
  std::optional<int64_t> channel;  ///< Nothing for the mean of all.
  double start_seconds = 0;        ///< After the change of speed.
  double speed = 1;
  double gain = 1;
  bool is_whole_file = false;  ///< Then a file that is longer than the cut is an error.
};

/// lhotse's name for an utterance: some audio, which may be a mix, with what is said in it.
struct Cut {
  /// One sound of a cut. It has features, audio or both, or else it is padding.
  struct Track {
    int64_t samples = 0;
    int64_t first_frame = 0;  ///< Its place in the cut.
    std::optional<StoredFeatures> features;
    std::optional<CutAudio> audio;
    /// Why its audio cannot be read, if it names some and has no `audio`.
    std::string audio_obstacle;
    std::optional<float> padding;  ///< The value of every feature.
    std::optional<double> snr;     ///< Decibels below the reference track.
    bool is_reference = false;
  };

  std::string id;
  std::optional<std::string> text;  ///< Nothing if it has no supervision.
  std::string speaker;
  int64_t samples = 0;  ///< Its duration, at the filter bank's sample rate.
  int64_t frames = 0;   ///< Up to the end of its last supervision. A model reads just these.
  bool mixed = false;
  std::vector<Track> tracks;

  /// Reads a line of a manifest: a MonoCut, MultiCut, PaddingCut or MixedCut. Throws UserError.
  static Cut parse(std::string_view json);
};

}  // namespace fairtrain::data
