#pragma once

#include <filesystem>
#include <map>
#include <optional>

#include "fairtrain/audio/audio.h"
#include "fairtrain/audio/video.h"
#include "fairtrain/data/clips/clip_format.h"
#include "fairtrain/data/manifest.h"

/// Finds a clip's files, and checks them by their headers. Everything here may throw UserError.
namespace fairtrain::data {

struct ClipFiles {
  std::filesystem::path video;
  std::filesystem::path audio;  ///< Empty if the clip has no sound.

  /// In a manifest of audio files, both are that file.
  static ClipFiles in(const Manifest& manifest, int64_t row) {
    return {manifest.video_path(row), manifest.audio_path(row)};
  }

  /// The clip that `file` is a part of. The other part has the same name: beside it, or in a
  /// folder `audio` in place of `video`. Failing that, a video's sound is its own track.
  static ClipFiles around(const std::filesystem::path& file);

  /// The audio's path. Throws if the clip has no sound.
  const std::filesystem::path& required_audio() const;
};

/// The headers of the streams that a format reads.
struct ClipHeaders {
  /// Streams that differ in length by more than this do not belong together.
  static constexpr double kSlackSeconds = 0.25;

  std::optional<audio::VideoHeader> video;
  std::optional<audio::Header> sound;

  /// With `decode` the files are read to their ends.
  static ClipHeaders read(const ClipFiles& files, const ClipFormat& format, bool decode = false);

  /// What is wrong if the sound does not last these `seconds`; otherwise empty.
  std::string compare_sound(double seconds) const;
  /// What is wrong if the pictures are too large for a mouth; otherwise empty.
  std::string doubt_framing(const ClipFormat& format) const;
};

/// Finds the videos that are not of a corpus's usual size.
class PictureSizes {
 public:
  void count(const ClipHeaders& clip);

  /// What is wrong if the clip's video has another size than most; otherwise empty.
  std::string compare(const ClipHeaders& clip) const;

 private:
  using Size = std::pair<int64_t, int64_t>;

  std::map<Size, int64_t> counts_;
  Size usual_;
};

inline constexpr const char* kCropMouths =
    "crop each video to the mouth first, at 96x96 pixels; fairtrain does not find the mouth";

/// Throws if the video is too small for the format's crop, or has another frame rate.
void require_format(const audio::VideoHeader& header, const ClipFormat& format,
                    const std::filesystem::path& file);

}  // namespace fairtrain::data
