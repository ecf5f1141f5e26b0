#include "fairtrain/audio/resampler.h"

#include <soxr.h>

#include "fairtrain/base/error.h"

namespace fairtrain::audio {

Resampler::Resampler(int64_t from_rate, int64_t to_rate) : state_(nullptr, soxr_delete) {
  if (from_rate == to_rate) return;
  const soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
  state_.reset(soxr_create(from_rate, to_rate, 1, nullptr, nullptr, &quality, nullptr));
  if (!state_) throw UserError({.what = fmt::format("cannot resample from {} Hz", from_rate)});
}

void Resampler::append(std::span<const float> block, std::vector<float>& samples) {
  if (!state_) {
    samples.insert(samples.end(), block.begin(), block.end());
    return;
  }
  std::vector<float> resampled(size_t{1} << 14U);
  size_t taken = 0, made = 0;
  do {
    size_t used = 0;
    const soxr_error_t error =
        soxr_process(state_.get(), block.empty() ? nullptr : block.data() + taken,
                     block.size() - taken, &used, resampled.data(), resampled.size(), &made);
    if (error != nullptr)
      throw UserError({.what = fmt::format("cannot resample the audio: {}", error)});
    samples.insert(samples.end(), resampled.begin(), resampled.begin() + made);
    taken += used;
  } while (block.empty() ? made > 0 : taken < block.size());
}

}  // namespace fairtrain::audio
