#include "fairtrain/nn/encoder_training.h"

namespace fairtrain::nn {

bool declare_recomputing(config::Section& model) {
  return model.incidental().option(
      "checkpoint_activations", false,
      "Run each layer again in the backward pass instead of keeping its activations.");
}

int64_t declare_frozen_updates(config::Section& model) {
  return model.option<int64_t>("freeze_finetune_updates", 0,
                               "Updates at the start in which the encoder does not train.",
                               config::at_least(0));
}

EncoderTraining EncoderTraining::declare(config::Section& model, Stage stage) {
  const bool pre = stage == Stage::kPreTraining;
  const auto chance = [&](std::string_view key, double fallback, std::string_view help) {
    return model.option(key, fallback, help, config::in_range(0, 1));
  };
  const double usual = pre ? 0.1 : 0;
  return {
      .input_dropout = chance("dropout_input", 0, "Dropout on the projected features."),
      .dropouts = {.residual = chance("dropout", usual, "Dropout before each residual sum."),
                   .attention = chance("attention_dropout", usual, "Dropout on attention weights."),
                   .activation =
                       chance("activation_dropout", 0, "Dropout inside the feed-forward blocks."),
                   .layer = chance(pre ? "encoder_layerdrop" : "layerdrop", 0,
                                   "The chance that a layer is skipped.")},
      .front_end_gradient_scale =
          model.option("feature_grad_mult", pre ? 1.0 : 0.0,
                       "Scales the convolutions' gradient; 0 freezes them.", config::at_least(0)),
      .recompute_layers = declare_recomputing(model),
  };
}

void EncoderTraining::scale_gradient(const at::Tensor& features) const {
  if (front_end_gradient_scale == 1 || !features.requires_grad()) return;
  features.register_hook([scale = front_end_gradient_scale](const at::Tensor& gradient) {
    return gradient.mul(scale);
  });
}

}  // namespace fairtrain::nn
