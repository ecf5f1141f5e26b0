#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "fairtrain/decode/ctc/emissions.h"

namespace fairtrain::decode {

/// A recording's emissions in little memory: each frame's 64 likeliest symbols. The others count as
/// likely as the last of those.
class SparseEmissions {
 public:
  void append(const Emissions& emissions);

  int64_t frames() const { return kept_ == 0 ? 0 : std::ssize(entries_) / kept_; }
  int64_t symbols() const { return symbols_; }
  int64_t likeliest(int64_t frame) const { return entries_[frame * kept_].symbol; }
  float log_probability(int64_t frame, int64_t symbol) const;

  /// Writes a frame's log probabilities to the first symbols() places of `row`.
  void expand(int64_t frame, std::span<float> row) const;

 private:
  struct Entry {
    int32_t symbol;
    float log_probability;
  };

  int64_t symbols_ = 0;
  int64_t kept_ = 0;
  std::vector<Entry> entries_;  ///< For each frame, the likeliest first.
};

struct TrellisOptions {
  /// Speech that the text lacks may lie in a gap. It costs this much to begin, in nats, so that the
  /// text's words do not scatter over it. Infinity gives CTC's plain forced alignment.
  float other_speech_cost = 12;
  /// A frame of such speech costs at most this much more than the frame's likeliest symbol.
  float other_frame_cost = 2;
  /// The states that are searched, around the best so far. Each symbol has two.
  int64_t band = 8192;
};

/// Forced alignment in time proportional to the frames. For each frame it gives the index of its
/// symbol in `symbols`, or -1 for a blank. `gaps[i]` says whether there is a gap before symbol i,
/// and has one more entry for the end. Throws UserError if the frames are too few.
std::vector<int64_t> align_frames(const SparseEmissions& emissions,
                                  std::span<const int64_t> symbols, const std::vector<bool>& gaps,
                                  const TrellisOptions& options);

}  // namespace fairtrain::decode
