#include "fairtrain/models/av_hubert/options.h"

#include "fairtrain/data/frame_labels.h"

namespace fairtrain::av_hubert {

namespace {

PreTrainingOptions declare_pre_training(const config::Reader& reader) {
  config::Section model = reader.section("model");
  const config::Range chance = config::in_range(0, 1);
  const PreTrainingOptions options{
      .masking = MaskingOptions::declare(model),
      .modality_dropout = model.option("modality_dropout", 0.0,
                                       "The chance that a batch loses one of its streams.", chance),
      .audio_share = model.option("audio_dropout", 0.0,
                                  "The chance that the lost stream is the audio.", chance),
      .label_rate = data::declare_label_rate(reader),
      .final_width = model.option<int64_t>(
          "final_dim", 0, "The width of predictions and targets; 0 for the transformer's.",
          config::at_least(0)),
      .projection_per_set =
          model.option("untie_final_proj", false, "Give each set of labels its own projection."),
      .by_cosine = model.choice("sim_type", "cosine", {"cosine", "dot"},
                                "How a prediction is compared with a unit.") == "cosine",
      .temperature =
          model.option("logit_temp", 0.1, "Divides the similarities.", config::at_least(1e-6)),
  };
  model.require(
      options.masking.video.probability + options.masking.audio.probability > 0, "mask_prob_audio",
      "both streams' mask probabilities are 0, which leaves pre-training nothing to predict",
      "set model.mask_prob_audio=0.8, for example");
  model.require(!model.is_set("resnet_weights"), "resnet_weights",
                "fairtrain lacks model.resnet_weights, as AV-HuBERT itself fails on it",
                "remove it; model.w2v_path starts from a whole model");
  model.accept_without_effect({"resnet_weights",
                               "input_modality",
                               "wav_input",
                               "extractor_mode",
                               "conv_feature_layers",
                               "conv_bias",
                               "latent_temp",
                               "dropout_features",
                               "skip_masked",
                               "skip_nomask",
                               "target_glu",
                               "decoder_embed_dim",
                               "decoder_ffn_embed_dim",
                               "decoder_layers",
                               "decoder_layerdrop",
                               "decoder_attention_heads",
                               "decoder_learned_pos",
                               "decoder_normalize_before",
                               "no_token_positional_embeddings",
                               "decoder_dropout",
                               "decoder_attention_dropout",
                               "decoder_activation_dropout",
                               "max_target_positions",
                               "share_decoder_input_output_embed",
                               "no_scale_embedding"});
  return options;
}

}  // namespace

std::string name_of(Kind kind) {
  return kind == Kind::kPreTraining ? "av_hubert"
         : kind == Kind::kCtc       ? "av_hubert_ctc"
                                    : "av_hubert_seq2seq";
}

std::string encoder_prefix(Kind kind) {
  return kind == Kind::kPreTraining ? ""
         : kind == Kind::kCtc       ? "w2v_encoder.w2v_model."
                                    : "encoder.w2v_model.";
}

ModelOptions ModelOptions::declare(const config::Reader& reader, Kind kind) {
  using Stage = nn::EncoderTraining::Stage;
  config::Section model = reader.section("model");
  ModelOptions options{
      .kind = kind,
      .training = nn::EncoderTraining::declare(
          model, kind == Kind::kPreTraining ? Stage::kPreTraining : Stage::kFineTuning)};
  // Padding always counts here as it does in the original.
  reader.section("common").accept_without_effect({"fairseq_padding"});
  if (kind == Kind::kPreTraining) {
    options.pre_training = declare_pre_training(reader);
    return options;
  }
  options.frozen_updates = nn::declare_frozen_updates(model);
  if (kind == Kind::kCtc) {
    options.apply_mask =
        model.option("apply_mask", false,
                     "Mask the inputs while training, with the pre-trained model's settings.");
    options.final_dropout = model.option("final_dropout", 0.0, "Dropout before the output layer.",
                                         config::in_range(0, 1));
  } else {
    options.decoder = nn::SpeechDecoderOptions::declare(model);
    options.decoder.scales_embedding = !model.option(
        "no_scale_embedding", true,
        "Do not multiply the decoder's embeddings by the square root of their width.");
    options.validation = criteria::ValidationWer::declare(reader);
  }
  model.accept_without_effect(
      {"apply_mask", "final_dropout", "mask_length", "mask_prob", "mask_selection", "mask_other",
       "no_mask_overlap", "mask_channel_length", "mask_channel_prob", "mask_channel_selection",
       "mask_channel_other", "no_mask_channel_overlap", "normalize", "data"});
  return options;
}

}  // namespace fairtrain::av_hubert
