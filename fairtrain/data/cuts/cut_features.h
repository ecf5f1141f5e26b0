#pragma once

#include <span>

#include "fairtrain/data/cuts/cut.h"

namespace fairtrain::data {

/// All frames of a cut. Stored features are used where it has them, unless `from_audio`. Any thread
/// may call it. Throws UserError.
FilterBanks read_filter_banks(const Cut& cut, bool from_audio);

/// Adds up sounds by the energies that their filter banks stand for, as lhotse does.
class FilterBankMix {
 public:
  /// The sum of the energies in `sound`.
  static double energy_of(const FilterBanks& sound);

  explicit FilterBankMix(int64_t frames) : energies_(frames * audio::KaldiFilterBank::kBins) {}

  /// Adds `sound` from `first_frame` on, as far as the mix goes. With an `snr`, it is so many
  /// decibels below a sound of `reference_energy`.
  void add(const FilterBanks& sound, int64_t first_frame, std::optional<double> snr = {},
           double reference_energy = 0);

  FilterBanks result() const;

 private:
  std::vector<float> energies_;
};

}  // namespace fairtrain::data
