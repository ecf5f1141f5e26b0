#include "fairtrain/models/wav2vec2/nn/filter_banks.h"

#include <cmath>
#include <limits>

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/fft_rfft.h>
#include <ATen/ops/hann_window.h>

namespace fairtrain::wav2vec2 {
namespace {

constexpr int64_t kBankWindow = 400;
constexpr int64_t kBankHop = 160;
constexpr int64_t kBankTransform = 512;
constexpr int64_t kBanks = 80;

/// Triangles, evenly spaced in mel from 20 Hz to 8 kHz: [frequencies, kBanks].
at::Tensor mel_triangles(const at::TensorOptions& options) {
  constexpr double kRate = 16000, kKnee = 700;
  const double lowest = std::log1p(20 / kKnee),
               spacing = (std::log1p(kRate / 2 / kKnee) - lowest) / (kBanks + 1);
  const at::Tensor places = at::arange(kBankTransform / 2 + 1, options)
                                .mul(kRate / kBankTransform / kKnee)
                                .log1p()
                                .sub(lowest)
                                .div(spacing);
  return places.unsqueeze(1)
      .sub(at::arange(1, kBanks + 1, options))
      .abs()
      .neg()
      .add(1)
      .clamp_min(0);
}

}  // namespace

ConvStack filter_bank_frames() { return {{{kBanks, kBankWindow, kBankHop}, {2 * kBanks, 2, 2}}}; }

at::Tensor paired_filter_banks(const Padded& audio, const std::vector<int64_t>& frames) {
  constexpr double kFullScale = 32768, kPreEmphasis = 0.97, kVarianceFloor = 1e-7;
  // In fp32, the empty bands of telephone speech would be mostly rounding.
  const at::TensorOptions options = audio.values.options().dtype(at::kDouble);
  const at::Tensor window = at::hann_window(kBankWindow, /*periodic=*/false, options).pow(0.85),
                   triangles = mel_triangles(options);
  std::vector<at::Tensor> rows;
  for (int64_t i = 0; i < std::ssize(frames); ++i) {
    at::Tensor x = audio.values[i]
                       .narrow(0, 0, audio.lengths[i])
                       .to(at::kDouble)
                       .mul(kFullScale)
                       .unfold(0, kBankWindow, kBankHop);
    x = x.sub(x.mean(1, /*keepdim=*/true));
    x = x.sub(at::cat({x.narrow(1, 0, 1), x.narrow(1, 0, kBankWindow - 1)}, 1), kPreEmphasis)
            .mul(window);
    const at::Tensor logs = at::fft_rfft(x, kBankTransform)
                                .abs()
                                .square()
                                .mm(triangles)
                                .clamp_min(std::numeric_limits<float>::epsilon())
                                .log();
    const at::Tensor normed =
        logs.sub(logs.mean(0))
            .div(logs.var(at::IntArrayRef{0}, /*unbiased=*/true).add(kVarianceFloor).sqrt());
    rows.push_back(
        normed.narrow(0, 0, 2 * frames[i]).reshape({frames[i], 2 * kBanks}).to(at::kFloat));
  }
  return at::cat(rows);
}

}  // namespace fairtrain::wav2vec2
