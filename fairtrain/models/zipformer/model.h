#pragma once

#include <optional>

#include "fairtrain/capabilities/transducer.h"
#include "fairtrain/core/model.h"
#include "fairtrain/models/zipformer/encoder.h"
#include "fairtrain/models/zipformer/transducer_head.h"

namespace fairtrain::zipformer {

inline constexpr const char* kModelName = "zipformer";

/// icefall's Zipformer: an encoder with a transducer head, a CTC head or both.
class Zipformer : public Model, public Transducer {
 public:
  static constexpr std::string_view kAbility = "align tokens as zipformer does";

  /// Throws UserError if the options do not suit the shape.
  Zipformer(const Shape& shape, Options options, int64_t symbols, Runtime runtime);

  Chunking decoding_chunking() const { return options_.widest_chunking(); }

  /// How one part of a pass runs.
  Run run_of(const Pass::Part& part, const Step& step) const;
  Chunking chunking_of(const Pass::Part& part) const {
    return options_.draw_chunking(part.key.child("chunks"));
  }

  /// [utterances, frames, width]
  Padded encode(const Batch& batch, Chunking chunking, const Run& run) const;
  /// The transducer's decoder and joiner; null for a model with only CTC.
  const TransducerHead* head() const { return head_ ? &*head_ : nullptr; }
  at::Tensor ctc_logits(const at::Tensor& encoded, const Run& run) const;

  ActivationBytes activation_bytes(const BatchShape& batch, Kernels kernels) const override;
  bool couples_utterances() const override {
    return options_.reads_padding || options_.regularisers != Regularisers::Mode::kNone;
  }
  bool gains_from_merging() const override { return false; }
  OpUses tuned_ops() const override;
  void describe(config::Value& config) const override {
    config.put_all("model", shape_.to_config());
  }
  std::optional<checkpoint::Node> translate_run(const checkpoint::Node& content,
                                                const std::filesystem::path& file) const override;

  Format format() const override;
  int64_t output_frames(int64_t filter_banks) const override {
    return Encoder::frames(filter_banks);
  }
  Packed encode(const Batch& batch) const override;
  std::unique_ptr<EncoderStream> begin_stream() const override;
  at::Tensor prepare_frames(const at::Tensor& frames) const override {
    return head()->acoustic(frames);
  }
  at::Tensor join(const at::Tensor& prepared, const at::Tensor& histories) const override;
  at::Tensor ctc_logits(const at::Tensor& frames) const override { return ctc_logits(frames, {}); }

 private:
  Shape shape_;
  Options options_;
  int64_t symbols_;
  Encoder encoder_;
  std::optional<TransducerHead> head_;
  nn::Linear ctc_head_;
};

/// The real frames of [utterances, frames, width].
Packed without_padding(const Padded& x);

}  // namespace fairtrain::zipformer
