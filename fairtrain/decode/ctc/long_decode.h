#pragma once

#include <cstdint>
#include <vector>

#include "fairtrain/decode/ctc/decoder.h"

namespace fairtrain::decode {

/// Decodes one recording of any length from frames that arrive in order. Whenever more than
/// `most_frames` are buffered, those up to the longest pause between words are decoded as a
/// sentence.
class LongDecode {
 public:
  LongDecode(const Decoder& decoder, int64_t most_frames)
      : decoder_(decoder), most_frames_(most_frames) {}

  void append(const Emissions& emissions);

  /// All the words, with frames counted from the start of the recording.
  std::vector<Word> finish();

 private:
  Emissions waiting() const { return {values_, decoder_.columns()}; }
  int64_t find_pause() const;
  void decode(int64_t frames);

  const Decoder& decoder_;
  int64_t most_frames_;
  std::vector<float> values_;
  int64_t frames_done_ = 0;
  std::vector<Word> words_;
};

}  // namespace fairtrain::decode
