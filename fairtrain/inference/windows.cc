#include "fairtrain/inference/windows.h"

#include <algorithm>
#include <cmath>

#include "fairtrain/audio/audio.h"
#include "fairtrain/audio/stream.h"
#include "fairtrain/base/interruption.h"
#include "fairtrain/ops/ctc.h"

namespace fairtrain::inference {
namespace {

namespace fs = std::filesystem;

/// At either end of a window, this part of it only gives context to the rest.
constexpr int64_t kWindowsPerMargin = 8;

}  // namespace

int64_t for_each_window(const AudioInput& input, const fs::path& file, int64_t window_samples,
                        const std::function<void(const Window&)>& visit) {
  audio::Stream stream(file, input.sample_rate);
  const int64_t frames = input.frames(stream.size());
  const int64_t window = std::min(input.frames(window_samples), frames);
  if (window == 0 && frames > 0) {
    throw UserError({.what = "a window is too short for this model to make a frame of it",
                     .fix = "raise --window-seconds"});
  }
  const int64_t margin = window / kWindowsPerMargin;
  for (int64_t done = 0; done < frames;) {
    check_interruption();
    // Windows start on whole frames, so theirs are those that the whole recording would have.
    const int64_t first = std::clamp<int64_t>(done - margin, 0, frames - window);
    const int64_t end = first + window == frames ? frames : first + window - margin;
    const int64_t first_sample = first * input.hop;
    std::vector<float> samples =
        stream.read(first_sample, std::min(window_samples, stream.size() - first_sample));
    // Each window is normalised by itself, as an utterance was in training: loudness drifts over an
    // hour.
    if (input.normalize) audio::normalize(samples);
    visit({std::move(samples), done - first, end - done, static_cast<double>(end) / frames});
    done = end;
  }
  return stream.size();
}

int64_t run_in_windows(const Recognizer& recognizer, const fs::path& file, int64_t window_samples,
                       const std::function<void(const decode::Emissions&, double)>& take) {
  return for_each_window(recognizer.audio_input(), file, window_samples, [&](const Window& window) {
    const Packed scores = recognizer.log_probabilities({&window.samples, 1});
    if (has_nan(scores, 0, scores.lengths.front())) throw output_not_finite(file);
    take(ops::emissions_of(scores.values).slice(window.first_kept, window.kept), window.done);
  });
}

bool has_nan(const Packed& log_probabilities, int64_t first, int64_t frames) {
  const at::Tensor& values = log_probabilities.values;
  const std::span<const float> all(values.data_ptr<float>(), values.numel());
  return std::ranges::any_of(all.subspan(first * values.size(1), frames * values.size(1)),
                             [](float value) { return std::isnan(value); });
}

UserError output_not_finite(const fs::path& file) {
  return UserError({.what = "the model's output for this recording is not finite",
                    .where = file.string(),
                    .fix =
                        "if that holds for every recording, the model's weights are damaged or its "
                        "training diverged: use an earlier checkpoint"});
}

}  // namespace fairtrain::inference
