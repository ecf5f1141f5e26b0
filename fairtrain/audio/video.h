#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

/// Reads the pictures of a video, through FFmpeg. Any thread may call these functions. A missing,
/// cut or damaged file gives a UserError with the reason.
namespace fairtrain::audio {

inline constexpr auto kVideoExtensions =
    std::to_array<std::string_view>({".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv",
                                     ".flv", ".mpg", ".mpeg", ".mts", ".m2ts", ".ogv", ".y4m"});

/// Whether the file's extension is in kVideoExtensions, ignoring case.
bool has_video_extension(const std::filesystem::path& file);

struct VideoHeader {
  int64_t frames = 0;
  int64_t width = 0;
  int64_t height = 0;
  double frames_per_second = 0;

  double seconds() const { return static_cast<double>(frames) / frames_per_second; }
};

/// Counts the frames without decoding them.
VideoHeader probe_video(const std::filesystem::path& file);

struct GreyVideo {
  VideoHeader header;
  std::vector<uint8_t> pixels;  ///< [frames, height, width]
};

/// Every frame, converted to 8-bit RGB by BT.601 and then to grey, as OpenCV does.
GreyVideo load_video(const std::filesystem::path& file);

}  // namespace fairtrain::audio
