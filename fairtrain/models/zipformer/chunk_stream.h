#pragma once

#include "fairtrain/capabilities/transducer.h"
#include "fairtrain/models/zipformer/encoder.h"

namespace fairtrain::zipformer {

/// Collects filter banks, and hands them to a causal encoder a chunk at a time.
class ChunkStream : public EncoderStream {
 public:
  /// `encoder` must outlive it.
  ChunkStream(const Encoder& encoder, Chunking chunking, int64_t width, Runtime runtime)
      : encoder_(encoder), chunking_(chunking), width_(width), runtime_(runtime) {}

  at::Tensor advance(const at::Tensor& filter_banks, bool last) override;

  const StreamState& state() const { return state_; }

 private:
  const Encoder& encoder_;
  Chunking chunking_;
  int64_t width_;
  Runtime runtime_;
  at::Tensor waiting_;
  StreamState state_;
};

}  // namespace fairtrain::zipformer
