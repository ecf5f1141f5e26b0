#pragma once

#include <cstdint>
#include <vector>

#include "fairtrain/capabilities/unit_predictor.h"
#include "fairtrain/models/wav2vec2/pre_training.h"
#include "fairtrain/nn/unit_scores.h"

namespace fairtrain::wav2vec2 {

struct UnitOptions {
  PreTrainingOptions shared;
  double label_rate;  ///< Labels per second.
  bool projection_per_set;
  bool skip_masked;
  bool skip_unmasked;

  static UnitOptions declare(const config::Reader& reader);
};

/// The HuBERT pre-training model. Its parameters are not yet allocated.
class UnitModel : public PreTrainingModel, public UnitPredictor {
 public:
  UnitModel(Runtime runtime, const ModelShape& shape, const UnitOptions& options,
            std::vector<int64_t> unit_counts);

  Coverage coverage() const override;
  std::vector<UnitPrediction> predict_units(const Pass& pass) const override;
  ActivationBytes activation_bytes(const BatchShape& batch, Kernels kernels) const override;

  /// How many frames of each row are not padding, and have labels.
  std::vector<int64_t> labelled_frames(const Batch& batch) const;
  /// predict_units(), with given masks for each part.
  std::vector<UnitPrediction> predict_units(const Pass& pass,
                                            const std::vector<nn::Masks>& masks) const;

 private:
  /// Weights that depend on the units may be replaced, since each HuBERT iteration has new units.
  bool replaceable(std::string_view name) const override;

  UnitPrediction predict_part(const Batch& batch, const Encoded& encoded, const nn::Masks& masks,
                              const Step& step) const;
  UnitOptions options_;
  std::vector<int64_t> unit_counts_;
  double sample_rate_;
  double hop_;
  at::Tensor embeddings_;
};

}  // namespace fairtrain::wav2vec2
