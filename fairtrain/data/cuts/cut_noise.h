#pragma once

#include <memory>

#include "fairtrain/base/random.h"
#include "fairtrain/data/cuts/cut_list.h"

namespace fairtrain::data {

/// Mixes noise into filter banks as icefall does with MUSAN. Any thread may use it.
class CutNoise {
 public:
  /// Reads the manifest of the noises, and unless `skip_unreadable` tries one. Throws UserError.
  CutNoise(const std::filesystem::path& manifest, bool from_audio, bool skip_unreadable = false);

  /// Half of the time, lays random noises end to end over `frames` frames, 10 to 20 dB below
  /// `speech`, which then has that length. Throws UserError.
  void mix_into(FilterBanks& speech, int64_t frames, RandomKey key) const;

 private:
  /// A noise, or its first `frames` frames.
  FilterBanks read(int64_t row, int64_t frames) const;

  std::unique_ptr<CutList> noises_;
  bool from_audio_;
};

}  // namespace fairtrain::data
