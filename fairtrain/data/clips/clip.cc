#include "fairtrain/data/clips/clip.h"

#include <algorithm>

#include "fairtrain/base/pulse.h"
#include "fairtrain/data/clips/noise.h"

namespace fairtrain::data {

Clip Clip::cut(int64_t first, int64_t count) const {
  const auto part = [&]<class T>(const std::vector<T>& all) {
    const int64_t width = std::ssize(all) / frames;
    return std::vector<T>(all.begin() + first * width, all.begin() + (first + count) * width);
  };
  return {count, part(video), part(audio)};
}

Framing Framing::centred(const audio::VideoHeader& video, int64_t size) {
  return {(video.height - size) / 2, (video.width - size) / 2};
}

Framing Framing::random(const audio::VideoHeader& video, int64_t size, RandomKey key) {
  Random chance(key);
  return {chance.below(video.height - size + 1), chance.below(video.width - size + 1),
          chance.uniform() < 0.5};
}

std::vector<uint8_t> Framing::apply(const audio::GreyVideo& video, int64_t size) const {
  const audio::VideoHeader& header = video.header;
  std::vector<uint8_t> pixels(header.frames * size * size);
  uint8_t* next = pixels.data();
  for (int64_t frame = 0; frame < header.frames; ++frame) {
    for (int64_t y = top; y < top + size; ++y) {
      const uint8_t* row = video.pixels.data() + (frame * header.height + y) * header.width + left;
      next = mirrored ? std::reverse_copy(row, row + size, next) : std::copy(row, row + size, next);
    }
  }
  return pixels;
}

std::vector<float> audio_rows(std::span<const float> samples, const ClipFormat& format,
                              std::optional<int64_t> rows) {
  std::vector<float> values = audio::LogFilterBank::of(samples);
  const int64_t width = format.audio_width();
  values.resize(rows.value_or((std::ssize(values) + width - 1) / width) * width);
  for (size_t first = 0; format.normalize && first < values.size(); first += width)
    audio::normalize(std::span(values).subspan(first, width));
  return values;
}

Clip read_clip(const ClipFiles& files, const ClipFormat& format, const ClipChanges& changes) {
  Clip clip;
  if (format.modalities.video) {
    const audio::GreyVideo video = audio::load_video(files.video);
    require_format(video.header, format, files.video);
    const Framing framing = changes.framing
                                ? Framing::random(video.header, format.crop_size, *changes.framing)
                                : Framing::centred(video.header, format.crop_size);
    clip = {video.header.frames, framing.apply(video, format.crop_size)};
  }
  if (format.modalities.audio) {
    std::vector<float> samples =
        to_integer_scale(audio::load(files.required_audio(), audio::LogFilterBank::kSampleRate));
    if (changes.sound) changes.sound(samples);
    clip.audio = audio_rows(samples, format,
                            format.modalities.video ? std::optional(clip.frames) : std::nullopt);
    clip.frames = std::ssize(clip.audio) / format.audio_width();
  }
  pulse::beat();
  return clip;
}

}  // namespace fairtrain::data
