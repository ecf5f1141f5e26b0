#include "fairtrain/inference/recording_pieces.h"

#include <cmath>

#include "fairtrain/audio/pauses.h"
#include "fairtrain/audio/silence.h"
#include "fairtrain/audio/stream.h"
#include "fairtrain/base/interruption.h"
#include "fairtrain/base/log.h"
#include "fairtrain/tasks/audio/waveforms.h"
#include "fairtrain/tasks/clips/clip_batch.h"

namespace fairtrain::inference {

double cut_audio(const std::filesystem::path& file, const AudioInput& input, double most_seconds,
                 const TakePiece& take) {
  const auto rate = static_cast<double>(input.sample_rate);
  const double scale = rate / static_cast<double>(audio::probe(file).sample_rate);
  audio::Stream stream(file, input.sample_rate);
  for (const audio::Stretch& stretch : audio::cut_at_pauses(file, most_seconds)) {
    check_interruption();
    const int64_t first = std::min<int64_t>(std::llround(stretch.first * scale), stream.size());
    const int64_t count =
        std::min<int64_t>(std::llround(stretch.count * scale), stream.size() - first);
    std::vector<float> samples = stream.read(first, count);
    if (input.drop_silence) audio::drop_silence(samples);
    if (input.normalize) audio::normalize(samples);
    const int64_t frames = input.frames(std::ssize(samples));
    if (frames > 0)
      take({{{0}, {{std::string(kAudio), tasks::pad_waveforms({&samples, 1}, at::kCPU)}}},
            frames,
            first / rate,
            count / rate});
  }
  return stream.size() / rate;
}

double cut_clip(const data::ClipFiles& files, const data::ClipFormat& format, double most_seconds,
                const TakePiece& take) {
  const data::ClipHeaders headers = data::ClipHeaders::read(files, format);
  if (const std::string doubt = headers.doubt_framing(format); !doubt.empty())
    throw UserError({doubt, files.video.string(), data::kCropMouths});
  if (const std::string other =
          headers.video ? headers.compare_sound(headers.video->seconds()) : "";
      !other.empty()) {
    log::notice("{}: {}", files.audio.string(), other);
  }
  const data::Clip clip = data::read_clip(files, format);
  const double rate = format.rows_per_second();
  const auto count = static_cast<int64_t>(std::ceil(clip.frames / rate / most_seconds));
  for (int64_t i = 0; i < count; ++i) {
    check_interruption();
    const int64_t first = i * clip.frames / count, frames = (i + 1) * clip.frames / count - first;
    const data::Clip part = clip.cut(first, frames);
    if (frames > 0)
      take({tasks::pad_clips({0}, {&part, 1}, format, at::kCPU), frames, first / rate,
            frames / rate});
  }
  return clip.frames / rate;
}

}  // namespace fairtrain::inference
