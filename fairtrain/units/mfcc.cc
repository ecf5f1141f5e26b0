#include "fairtrain/units/mfcc.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/fft_rfft.h>
#include <ATen/ops/view_as_real.h>

#include "fairtrain/core/upload.h"

namespace fairtrain::units {
namespace {

using std::numbers::pi;

constexpr int64_t kWindow = 400;
constexpr int64_t kTransform = 512;
constexpr int64_t kBands = 23;
constexpr int64_t kCepstra = 13;
constexpr double kLowestHertz = 20;
constexpr double kPreEmphasis = 0.97;
constexpr double kLifter = 22;

at::Tensor tabulate(int64_t rows, int64_t columns, at::Device device,
                    const std::function<double(int64_t, int64_t)>& value) {
  std::vector<float> values;
  for (int64_t i = 0; i < rows * columns; ++i) values.push_back(value(i / columns, i % columns));
  return upload(values, device).view({rows, columns});
}

double povey_window(int64_t /*row*/, int64_t sample) {
  return std::pow(0.5 - 0.5 * std::cos(2 * pi * sample / (kWindow - 1)), 0.85);
}

/// Triangles that are evenly spaced in mels, and overlap by half.
double mel_filter(int64_t frequency, int64_t band) {
  const auto mel = [](double hertz) { return std::log1p(hertz / 700); };
  const double spacing = (mel(Mfcc::kSampleRate / 2.0) - mel(kLowestHertz)) / (kBands + 1);
  const double centre = mel(kLowestHertz) + (band + 1) * spacing;
  const double here = mel(static_cast<double>(frequency) * Mfcc::kSampleRate / kTransform);
  return std::max(0.0, 1 - std::abs(here - centre) / spacing);
}

double liftered_cosine(int64_t band, int64_t cepstrum) {
  return std::sqrt((cepstrum == 0 ? 1.0 : 2.0) / kBands) *
         std::cos(pi / kBands * (band + 0.5) * cepstrum) *
         (1 + kLifter / 2 * std::sin(pi * cepstrum / kLifter));
}

/// The slope over five frames. The first and the last frame repeat beyond the ends.
at::Tensor differences(const at::Tensor& x) {
  const at::Tensor rows = at::arange(x.size(0), x.options().dtype(at::kLong));
  const auto shifted = [&](int64_t by) {
    return x.index_select(0, rows.add(by).clamp(0, x.size(0) - 1));
  };
  return shifted(1).sub(shifted(-1)).add(shifted(2).sub(shifted(-2)), 2).div(10);
}

}  // namespace

Mfcc::Mfcc(at::Device device)
    : window_(tabulate(1, kWindow, device, povey_window)),
      filters_(tabulate(kTransform / 2 + 1, kBands, device, mel_filter)),
      cosines_(tabulate(kBands, kCepstra, device, liftered_cosine)) {}

int64_t Mfcc::frames(int64_t samples) {
  return samples < kWindow ? 0 : 1 + (samples - kWindow) / kHop;
}

at::Tensor Mfcc::operator()(const at::Tensor& waveform) const {
  at::Tensor x = waveform.unfold(0, kWindow, kHop);
  x = x.sub(x.mean(1, /*keepdim=*/true));
  x = x.sub(at::cat({x.narrow(1, 0, 1), x.narrow(1, 0, kWindow - 1)}, 1), kPreEmphasis);
  const at::Tensor powers =
      at::view_as_real(at::fft_rfft(x.mul(window_), kTransform)).square().sum(2);
  const at::Tensor cepstra =
      powers.mm(filters_).clamp_min(std::numeric_limits<float>::epsilon()).log().mm(cosines_);
  const at::Tensor slopes = differences(cepstra);
  return at::cat({cepstra, slopes, differences(slopes)}, 1);
}

}  // namespace fairtrain::units
