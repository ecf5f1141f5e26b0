#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

namespace fairtrain {

/// The stream of fp32 samples, padded with zeros.
inline constexpr std::string_view kAudio = "audio";

/// The audio that a model takes.
struct AudioInput {
  int64_t sample_rate = 16000;
  bool normalize = false;  ///< Each waveform is brought to zero mean and unit variance.
  /// The number of frames for a number of samples; 0 for a clip that is too short.
  std::function<int64_t(int64_t samples)> frames;
  int64_t hop = 1;            ///< The samples from the start of one frame to that of the next.
  int64_t fewest_frames = 1;  ///< The minimum number of frames in a training utterance.
  /// Set for a model with a decoder, whose targets end in the end symbol: the most symbols in one.
  std::optional<int64_t> longest_target;
  bool drop_silence = false;  ///< Silence is cut out, before the waveform is normalised.
};

/// The capability of reading the stream kAudio.
class AudioModel {
 public:
  static constexpr std::string_view kAbility = "read audio";

  virtual ~AudioModel() = default;

  virtual AudioInput audio_input() const = 0;
};

}  // namespace fairtrain
