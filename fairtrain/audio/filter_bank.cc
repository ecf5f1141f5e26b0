#include "fairtrain/audio/filter_bank.h"

#include <array>
#include <cmath>
#include <complex>
#include <limits>

#include <unsupported/Eigen/FFT>

namespace fairtrain::audio {
namespace {

constexpr int64_t kTransformSize = 512;
constexpr double kPreEmphasis = 0.97;

using FilterEdges = std::array<int64_t, LogFilterBank::kFilters + 2>;

/// The bins at which the triangular filters begin, peak and end. They are evenly spaced in mel.
FilterEdges filter_edges() {
  constexpr double kRate = LogFilterBank::kSampleRate;
  const double highest_mel = 2595 * std::log10(1 + kRate / 2 / 700);
  FilterEdges edges{};
  for (size_t i = 0; i < edges.size(); ++i) {
    const double mel = highest_mel * static_cast<double>(i) / (edges.size() - 1);
    edges[i] =
        static_cast<int64_t>((kTransformSize + 1) * 700 * (std::pow(10, mel / 2595) - 1) / kRate);
  }
  return edges;
}

double filter_energy(const std::vector<std::complex<double>>& spectrum, int64_t begin, int64_t peak,
                     int64_t end) {
  double energy = 0;
  for (int64_t bin = begin; bin < end; ++bin) {
    const double weight =
        bin < peak ? 1.0 * (bin - begin) / (peak - begin) : 1.0 * (end - bin) / (end - peak);
    const std::complex<double> value = spectrum[bin];
    energy += weight * (value.real() * value.real() + value.imag() * value.imag());
  }
  return energy / kTransformSize;
}

}  // namespace

std::vector<float> LogFilterBank::of(std::span<const float> samples) {
  static const FilterEdges edges = filter_edges();
  Eigen::FFT<double> transform;
  transform.SetFlag(Eigen::FFT<double>::HalfSpectrum);
  std::vector<double> frame(kTransformSize);
  std::vector<std::complex<double>> spectrum;
  std::vector<float> logs;
  for (int64_t index = 0; index < frames(std::ssize(samples)); ++index) {
    for (int64_t i = 0, place = index * kHop; i < kWindow; ++i, ++place) {
      frame[i] = place >= std::ssize(samples)
                     ? 0
                     : samples[place] - (place > 0 ? kPreEmphasis * samples[place - 1] : 0);
    }
    transform.fwd(spectrum, frame);
    for (int64_t filter = 0; filter < kFilters; ++filter) {
      const double energy =
          filter_energy(spectrum, edges[filter], edges[filter + 1], edges[filter + 2]);
      logs.push_back(static_cast<float>(
          std::log(energy > 0 ? energy : std::numeric_limits<double>::epsilon())));
    }
  }
  return logs;
}

}  // namespace fairtrain::audio
