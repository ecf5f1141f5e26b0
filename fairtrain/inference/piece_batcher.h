#pragma once

#include <optional>
#include <vector>

#include "fairtrain/inference/recording_pieces.h"
#include "fairtrain/inference/transcriber.h"

namespace fairtrain::inference {

/// A transcriber that cuts recordings into pieces, and gives the model a batch of them at a time.
class PieceBatcher : public Transcriber {
 public:
  void run(const Job& job) const final;

 protected:
  /// A piece's words, with times from 0 to 1; nothing if the model's output is not finite.
  using PieceWords = std::optional<std::vector<decode::TimedWord>>;

  PieceBatcher(const TranscriberFlags& flags, at::Device device);

  at::Device device() const { return device_; }

 private:
  struct Waiting;

  /// Hands the pieces of a recording to `take`, and returns its transcript less their words. Throws
  /// UserError.
  virtual decode::Transcript cut(const Job& job, int64_t item, const TakePiece& take) const = 0;
  /// `batch` is on the device, and has a row for each piece. No gradients are recorded.
  virtual std::vector<PieceWords> transcribe(const Batch& batch,
                                             const std::vector<Piece>& pieces) const = 0;

  void transcribe_waiting(Waiting& waiting) const;

  at::Device device_;
  double batch_seconds_;
};

}  // namespace fairtrain::inference
