#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace fairtrain::audio {

/// Some consecutive samples, at the file's own rate.
struct Stretch {
  int64_t first;
  int64_t count;
};

/// Cuts a recording into stretches of at most `max_seconds`, at its quietest moments. One that is
/// short enough stays whole. From a longer one, silences of over two seconds are left out, but for
/// a quarter of a second at each end. Holds 5 MB for an hour of audio. Throws UserError.
std::vector<Stretch> cut_at_pauses(const std::filesystem::path& file, double max_seconds);

}  // namespace fairtrain::audio
