#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "fairtrain/data/negatives.h"
#include "fairtrain/models/wav2vec2/contrastive_predictor.h"
#include "fairtrain/models/wav2vec2/nn/quantizer.h"
#include "fairtrain/models/wav2vec2/pre_training.h"

namespace fairtrain::wav2vec2 {

struct ContrastiveOptions {
  /// The Gumbel softmax's temperature falls by `decay` at each update.
  struct Annealing {
    double start;
    double end;
    double decay;
  };

  PreTrainingOptions shared;
  double target_dropout;
  data::NegativeCounts negatives;
  bool negatives_from_everywhere;  ///< Unmasked frames are candidates too.
  bool quantized;
  QuantizerShape quantizer;  ///< Without `inputs`; 0 `outputs` stand for the final width.
  Annealing temperature;

  static ContrastiveOptions declare(const config::Reader& reader);

  /// Adopts the sizes of the source's quantiser and projections, if it has them. Logs any change.
  void take_sizes_of(const Pretrained& source);
};

/// The wav2vec 2.0 pre-training model. Its parameters are not yet allocated.
class ContrastiveModel : public PreTrainingModel, public ContrastivePredictor {
 public:
  /// A microbatch's random choices, except dropout and layer drop.
  struct Choices {
    nn::Masks masks;
    std::vector<int64_t> picks;  ///< Targets and negatives, from data::draw_negatives.
    at::Tensor gumbel_noise;     ///< Undefined outside training.
  };

  /// Throws UserError.
  ContrastiveModel(Runtime runtime, const ModelShape& shape, const ContrastiveOptions& options);

  int64_t negatives() const override { return options_.negatives.total(); }
  std::optional<CodebookShape> codebook() const override;
  void describe(config::Value& config) const override;
  std::vector<Contrast> contrast(const Pass& pass) const override;
  ActivationBytes activation_bytes(const BatchShape& batch, Kernels kernels) const override;

  /// contrast(), with given choices for each part.
  std::vector<Contrast> contrast(const Pass& pass, const std::vector<Choices>& choices) const;

 private:
  /// What predictions are compared with.
  struct Targets {
    at::Tensor values;
    at::Tensor identities;  ///< An id for each target; equal targets share one.
    std::optional<CodebookUse> codebook;
  };

  /// How many of each utterance's frames are targets or negatives.
  std::vector<int64_t> candidates_of(const nn::Masks& masks,
                                     const std::vector<int64_t>& frames) const;
  Choices draw_choices(const Pass::Part& part, const Step& step) const;
  Targets make_targets(const at::Tensor& features, const at::Tensor& gumbel_noise,
                       const Pass::Part& part, const Step& step) const;
  Contrast contrast_part(const Encoded& encoded, const Choices& choices, const Pass::Part& part,
                         const Step& step) const;

  ContrastiveOptions options_;
  std::optional<Quantizer> quantizer_;
  nn::Linear target_projection_;
};

}  // namespace fairtrain::wav2vec2
