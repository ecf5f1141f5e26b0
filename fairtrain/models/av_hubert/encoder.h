#pragma once

#include <optional>

#include "fairtrain/capabilities/clip_model.h"
#include "fairtrain/core/pass.h"
#include "fairtrain/models/av_hubert/masking.h"
#include "fairtrain/models/av_hubert/resnet.h"
#include "fairtrain/nn/encoder_training.h"
#include "fairtrain/nn/speech_transformer.h"

namespace fairtrain::av_hubert {

/// Everything that decides which tensors an encoder has, and which of them train.
struct EncoderOptions {
  Architecture architecture;
  data::ClipFormat format;
  nn::EncoderTraining training;
  MaskingOptions masking;
  bool masks = false;  ///< Whether the masking is ever applied.
};

/// From video, audio or both to contextual frames.
class Encoder {
 public:
  Encoder(const Scope& scope, const EncoderOptions& options);

  /// A microbatch's streams, joined, before their norm.
  struct Fused {
    Packed frames;
    at::Tensor penalty;  ///< The frames' mean square in fp32, padding included; or undefined.
  };

  /// `kept` has the frames to give of each clip. The penalty covers the first `kept.padded` of all.
  Fused fuse(const Pass::Part& part, const Choices& choices, const Lengths& kept, const Step& step,
             bool penalized) const;

  /// From the fused frames of all parts to the transformer's output, or that of `depth` layers.
  Packed contextualize(const std::vector<Packed>& fused, const std::vector<Choices>& choices,
                       const Pass& pass, std::optional<int64_t> depth = {}) const;

  /// The whole encoder on whole clips, with masks only in training.
  Packed operator()(const Pass& pass, std::optional<int64_t> depth = {}) const;

  /// See Model::activation_bytes.
  ActivationBytes activation_bytes(const BatchShape& batch, Kernels kernels) const;

  OpUses tuned_ops() const;

 private:
  /// What follows the features of one stream.
  struct Branch {
    nn::Linear projection;
    std::optional<nn::SpeechTransformer> transformer;
    std::string name;
  };

  Scope branch_scope(const Scope& scope, bool is_video) const;
  Branch add_branch(const Scope& scope, bool is_video, int64_t inputs) const;
  at::Tensor through(const Branch& branch, Packed x, const Pass::Part& part,
                     const Step& step) const;
  at::Tensor masked_audio(const Padded& audio, const Choices& choices,
                          const std::vector<int64_t>& computed) const;

  EncoderOptions options_;
  at::Tensor mask_embedding_;
  Branch audio_;
  ResNet resnet_;
  Branch video_;
  nn::LayerNorm norm_;
  std::optional<nn::Linear> projection_;
  nn::SpeechTransformer transformer_;
};

/// The lengths of a batch's clips.
inline Lengths frames_of(const Batch& batch) {
  return {clip_frames(batch).lengths, clip_frames(batch).values.size(1)};
}

}  // namespace fairtrain::av_hubert
