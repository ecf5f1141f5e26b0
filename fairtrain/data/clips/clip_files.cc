#include "fairtrain/data/clips/clip_files.h"

#include <algorithm>
#include <cmath>
#include <span>

#include <fmt/format.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"

namespace fairtrain::data {
namespace {

namespace fs = std::filesystem;

/// A file with the stem of `file` and one of `extensions`: beside it, or where the last folder
/// called `own` is called `other`.
std::optional<fs::path> find_twin(const fs::path& file, const std::string& own,
                                  const std::string& other,
                                  std::span<const std::string_view> extensions) {
  std::vector<fs::path> places = {file};
  std::string moved = fs::absolute(file).lexically_normal();
  if (const size_t at = moved.rfind('/' + own + '/'); at != std::string::npos)
    places.emplace_back(moved.replace(at + 1, own.size(), other));
  for (fs::path& place : places) {
    for (const std::string_view extension : extensions) {
      if (is_file(place.replace_extension(extension))) return place;
    }
  }
  return std::nullopt;
}

}  // namespace

ClipFiles ClipFiles::around(const fs::path& file) {
  if (!audio::has_video_extension(file))
    return {find_twin(file, "audio", "video", audio::kVideoExtensions).value_or(file), file};
  constexpr auto kSounds = std::to_array<std::string_view>({".wav", ".flac"});
  return {file, find_twin(file, "video", "audio", kSounds).value_or(file)};
}

const fs::path& ClipFiles::required_audio() const {
  if (!audio.empty()) return audio;
  throw UserError({"the clip has no audio file", video.string(),
                   "read only the video, with modalities=[video]"});
}

void require_format(const audio::VideoHeader& header, const ClipFormat& format,
                    const fs::path& file) {
  if (std::min(header.width, header.height) < format.crop_size) {
    throw UserError({fmt::format("the video is {}x{} pixels, and a crop needs {}x{}", header.width,
                                 header.height, format.crop_size, format.crop_size),
                     file.string(), "scale it to the size of the others, usually 96x96"});
  }
  // This lets 29.97 pass for 30, but not 24 for 25.
  if (std::abs(header.frames_per_second - format.frame_rate) > 0.02 * format.frame_rate) {
    throw UserError({fmt::format("the video has another frame rate: {:.4g} frames a second, not {}",
                                 header.frames_per_second, format.frame_rate),
                     file.string(),
                     fmt::format("convert it, for example with ffmpeg -r {}", format.frame_rate)});
  }
}

ClipHeaders ClipHeaders::read(const ClipFiles& files, const ClipFormat& format, bool decode) {
  ClipHeaders headers;
  if (format.modalities.video) {
    headers.video = audio::probe_video(files.video);
    require_format(*headers.video, format, files.video);
    // A whole picture of any length could fill the memory, and is reported by its size.
    if (decode && headers.doubt_framing(format).empty())
      headers.video = audio::load_video(files.video).header;
  }
  if (format.modalities.audio) {
    headers.sound = audio::probe(files.required_audio());
    if (decode) audio::load(files.audio, headers.sound->sample_rate);
  }
  return headers;
}

std::string ClipHeaders::compare_sound(double seconds) const {
  if (!sound) return "";
  const double own = static_cast<double>(sound->samples) / static_cast<double>(sound->sample_rate);
  if (std::abs(own - seconds) <= kSlackSeconds) return "";
  return fmt::format("the audio has another length than the video: {:.2f} s against {:.2f} s", own,
                     seconds);
}

std::string ClipHeaders::doubt_framing(const ClipFormat& format) const {
  if (!video ||
      std::max(video->width, video->height) <=
          ClipFormat::kMostCropsPerSide * std::max(format.crop_size, ClipFormat().crop_size))
    return "";
  return fmt::format("the video is {}x{} pixels, of which a model sees only the middle {}x{}",
                     video->width, video->height, format.crop_size, format.crop_size);
}

void PictureSizes::count(const ClipHeaders& clip) {
  if (!clip.video) return;
  const Size size(clip.video->width, clip.video->height);
  if (const int64_t count = ++counts_[size]; count > counts_[usual_]) usual_ = size;
}

std::string PictureSizes::compare(const ClipHeaders& clip) const {
  if (!clip.video || Size(clip.video->width, clip.video->height) == usual_) return "";
  return fmt::format("the video is {}x{} pixels, and most are {}x{}", clip.video->width,
                     clip.video->height, usual_.first, usual_.second);
}

}  // namespace fairtrain::data
