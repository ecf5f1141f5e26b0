#pragma once

#include "fairtrain/capabilities/unit_predictor.h"
#include "fairtrain/models/av_hubert/model.h"

namespace fairtrain::av_hubert {

/// The model that pre-trains, by predicting the units of masked frames.
class UnitModel : public AvModel, public UnitPredictor {
 public:
  UnitModel(const Blueprint& blueprint, Runtime runtime);

  Coverage coverage() const override { return {std::ssize(blueprint().symbols), true, true}; }
  std::vector<UnitPrediction> predict_units(const Pass& pass) const override;
  ActivationBytes activation_bytes(const BatchShape& batch, Kernels kernels) const override;

  /// predict_units(), with given choices for each part.
  std::vector<UnitPrediction> predict_units(const Pass& pass,
                                            const std::vector<Choices>& choices) const;

  /// The frames that remain where the labels end before the clips do.
  Lengths labelled_frames(const Batch& batch) const;

 private:
  const PreTrainingOptions& options() const { return blueprint().options.pre_training; }
  double labels_per_frame() const { return options().label_rate / clip_format().frame_rate; }

  int64_t final_width_;
  at::Tensor embeddings_;
  nn::Linear projection_;
};

}  // namespace fairtrain::av_hubert
