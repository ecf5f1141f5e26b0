#pragma once

#include "fairtrain/config/section.h"
#include "fairtrain/nn/blocks.h"

namespace fairtrain::nn {

/// model.checkpoint_activations
bool declare_recomputing(config::Section& model);

/// model.freeze_finetune_updates
int64_t declare_frozen_updates(config::Section& model);

/// How a speech encoder is trained. The defaults suit inference.
struct EncoderTraining {
  double input_dropout = 0;
  TransformerDropouts dropouts;
  double front_end_gradient_scale = 0;
  bool recompute_layers = false;

  /// fairseq gives the two stages their own defaults, and their own names for layer drop.
  enum class Stage { kPreTraining, kFineTuning };
  static EncoderTraining declare(config::Section& model, Stage stage);

  /// Applies `front_end_gradient_scale` to the gradient that will reach `features`.
  void scale_gradient(const at::Tensor& features) const;
};

}  // namespace fairtrain::nn
