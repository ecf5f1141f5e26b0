#pragma once

#include <memory>
#include <string_view>

#include "fairtrain/core/batch.h"

namespace fairtrain {

/// The stream of fp32 filter banks, [utterances, frames, audio::KaldiFilterBank::kBins].
inline constexpr std::string_view kFilterBanks = "filter_banks";

/// An encoder's state within one recording. It gives what Transducer::encode() would for the whole
/// recording, and its memory does not grow.
class EncoderStream {
 public:
  virtual ~EncoderStream() = default;

  /// Takes the next filter banks, [frames, bins], and returns the output frames that they complete,
  /// [frames, width]. With `last` it returns all that are left.
  virtual at::Tensor advance(const at::Tensor& filter_banks, bool last) = 0;
};

/// The capability of turning the stream kFilterBanks into symbols, at most one for each output
/// frame. The blank is symbol 0. Call every function without gradients.
class Transducer {
 public:
  static constexpr std::string_view kAbility = "read filter banks, as zipformer does";

  struct Format {
    int64_t context = 0;  ///< The symbols that a prediction depends on; 0 if there is only CTC.
    bool has_ctc = false;
    int64_t fewest_frames = 1;  ///< The filter banks that give one output frame.
    int64_t tail_frames = 0;    ///< The silent frames to append before decoding.
    double frame_seconds = 0;   ///< From one output frame to the next.
  };

  virtual ~Transducer() = default;

  virtual Format format() const = 0;
  virtual int64_t output_frames(int64_t filter_banks) const = 0;

  virtual Packed encode(const Batch& batch) const = 0;
  /// Starts streaming one recording. Null if the encoder is not causal.
  virtual std::unique_ptr<EncoderStream> begin_stream() const = 0;

  /// Turns the encoder's output frames, [frames, width], into the input of join().
  virtual at::Tensor prepare_frames(const at::Tensor& frames) const = 0;
  /// The next symbol's logits for each row of prepared frames. `histories` is [rows, context], with
  /// -1 before the start.
  virtual at::Tensor join(const at::Tensor& prepared, const at::Tensor& histories) const = 0;
  /// The CTC head's logits for the encoder's output frames: [frames, symbols].
  virtual at::Tensor ctc_logits(const at::Tensor& frames) const = 0;
};

}  // namespace fairtrain
