#include "fairtrain/audio/kaldi_filter_bank.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <limits>
#include <numbers>
#include <numeric>

#include <unsupported/Eigen/FFT>

namespace fairtrain::audio {
namespace {

constexpr int64_t kWindow = 400;
constexpr int64_t kTransformSize = 512;
/// A frame's window begins so many samples before its hop does.
constexpr int64_t kLead = (kWindow - KaldiFilterBank::kHop) / 2;

struct Tables {
  struct Filter {
    int64_t first_bin = 0;
    std::vector<double> weights;
  };

  std::array<double, kWindow> window{};
  std::array<Filter, KaldiFilterBank::kBins> filters;

  Tables() {
    for (int64_t i = 0; i < kWindow; ++i)
      window[i] = std::pow(0.5 - 0.5 * std::cos(2 * std::numbers::pi * i / (kWindow - 1)), 0.85);

    // Triangles, evenly spaced in mel from 20 Hz to 7600 Hz.
    const auto mel = [](double hertz) { return 1127 * std::log1p(hertz / 700); };
    const double spacing = (mel(7600) - mel(20)) / (KaldiFilterBank::kBins + 1);
    for (int64_t index = 0; index < KaldiFilterBank::kBins; ++index) {
      Filter& filter = filters[index];
      for (int64_t bin = 0; bin < kTransformSize / 2; ++bin) {
        const double place =
            (mel(1.0 * bin * KaldiFilterBank::kSampleRate / kTransformSize) - mel(20)) / spacing;
        const double weight = 1 - std::abs(place - (index + 1));
        if (weight <= 0) continue;
        if (filter.weights.empty()) filter.first_bin = bin;
        filter.weights.push_back(weight);
      }
    }
  }
};

/// Appends the logs of the energies in `frame`, whose first kWindow samples it overwrites.
void append_frame(std::vector<double>& frame, std::vector<float>& logs) {
  constexpr double kPreEmphasis = 0.97;
  static const Tables tables;
  thread_local Eigen::FFT<double> transform({}, Eigen::FFT<double>::HalfSpectrum);
  thread_local std::vector<std::complex<double>> spectrum;

  const double mean = std::reduce(frame.begin(), frame.begin() + kWindow) / kWindow;
  for (int64_t i = kWindow - 1; i >= 0; --i) {
    frame[i] = (frame[i] - mean - kPreEmphasis * (frame[std::max<int64_t>(i - 1, 0)] - mean)) *
               tables.window[i];
  }
  transform.fwd(spectrum, frame);
  for (const Tables::Filter& filter : tables.filters) {
    double energy = 0;
    for (size_t i = 0; i < filter.weights.size(); ++i) {
      const std::complex<double> value = spectrum[filter.first_bin + i];
      energy += filter.weights[i] * (value.real() * value.real() + value.imag() * value.imag());
    }
    logs.push_back(
        std::log(std::max(static_cast<float>(energy), std::numeric_limits<float>::epsilon())));
  }
}

}  // namespace

std::vector<float> KaldiFilterBank::advance(std::span<const float> samples, bool last) {
  held_.insert(held_.end(), samples.begin(), samples.end());
  const int64_t known = first_held_ + std::ssize(held_);
  std::vector<double> frame(kTransformSize);
  std::vector<float> logs;
  for (; last ? frames_done_ < frames(known) : frames_done_ * kHop - kLead + kWindow <= known;
       ++frames_done_) {
    for (int64_t i = 0; i < kWindow; ++i) {
      // Beyond either end the signal is mirrored.
      int64_t place = frames_done_ * kHop - kLead + i;
      while (place < 0 || place >= known) place = place < 0 ? -place - 1 : 2 * known - 1 - place;
      frame[i] = held_[place - first_held_];
    }
    append_frame(frame, logs);
  }
  const int64_t unneeded = std::max<int64_t>(frames_done_ * kHop - kWindow - first_held_, 0);
  held_.erase(held_.begin(), held_.begin() + unneeded);
  first_held_ += unneeded;
  return logs;
}

}  // namespace fairtrain::audio
