#pragma once

#include <ostream>

#include <fmt/format.h>

#include "tests/stand_in/tiny_runs.h"

/// The tiny models that several tests of whole runs share.
namespace fairtrain::stand_in {

struct TinyModel {
  std::string name;
  bool large_style;
  int64_t alphabets;  ///< None if it pre-trains.
  Overrides particulars;

  /// Pre-training and fine-tuning keep the encoder's options in different places.
  std::string encoder(std::string_view option) const {
    return fmt::format("model.{}{}", alphabets > 0 ? "w2v_args.model." : "", option);
  }
  std::string layer_drop(double chance) const {
    return fmt::format("model.{}layerdrop={}", alphabets > 0 ? "" : "encoder_", chance);
  }

  Overrides overrides() const {
    Overrides all = {"model._name=" + name, layer_drop(0.3)};
    for (const char* option :
         {"conv_feature_layers='[(16,10,5),(16,3,2),(16,2,2)]'", "encoder_layers=3",
          "encoder_embed_dim=32", "encoder_ffn_embed_dim=48", "encoder_attention_heads=2",
          "conv_pos=16", "conv_pos_groups=4"}) {
      all.push_back(encoder(option));
    }
    for (const char* option :
         {"extractor_mode=layer_norm", "conv_bias=true", "layer_norm_first=true"}) {
      if (large_style) all.push_back(encoder(option));
    }
    if (alphabets > 0) all = all + Overrides{"model.apply_mask=true", "task.labels=ltr"};
    return all + particulars;
  }
};

inline std::ostream& operator<<(std::ostream& out, const TinyModel& model) {
  return out << model.name << (model.large_style ? "_large" : "");
}

inline const Overrides kCtc = {"task._name=audio_finetuning", "criterion._name=ctc"};
inline const Overrides kContrastive = {
    "task._name=audio_pretraining",    "criterion._name=wav2vec",     "criterion.infonce=true",
    "criterion.loss_weights=[0.1,10]", "model.quantize_targets=true", "model.latent_vars=10",
    "model.num_negatives=5",           "model.feature_grad_mult=0.1"};
inline const TinyModel kBaseCtc{"wav2vec_ctc", false, 1, kCtc};
inline const TinyModel kLargeCtc{"wav2vec_ctc", true, 1, kCtc};
inline const std::vector<TinyModel> kTinyModels = {
    kBaseCtc,
    kLargeCtc,
    {"hubert_ctc",
     false,
     1,
     {"task._name=hubert_pretraining", "task.fine_tuning=true", "task.labels=[ltr]",
      "criterion._name=ctc", "model.feature_grad_mult=0.5"}},
    {"wav2vec_ctc2", false, 2, {"task._name=audio_multitraining", "criterion._name=multi_ctc"}},
    {"wav2vec_ctc3", true, 1, kCtc + Overrides{"model.freeze_finetune_updates=1"}},
    {"wav2vec_seq2seq",
     false,
     1,
     {"task._name=audio_finetuning", "task.autoregressive=true", "criterion._name=cross_entropy",
      "model.decoder_layers=1", "model.decoder_embed_dim=16", "model.decoder_ffn_embed_dim=24",
      "model.decoder_attention_heads=2"}},
    {"wav2vec2", false, 0, kContrastive},
    {"wav2vec2", true, 0, kContrastive + Overrides{"task.enable_padding=true"}},
    {"hubert",
     false,
     0,
     {"task._name=hubert_pretraining", "task.labels=[km]", "task.label_rate=800",
      "criterion._name=hubert", "criterion.loss_weights=[10]"}},
};

inline const TinyModel kClassifier{"wav2vec_classifier",
                                   true,
                                   1,
                                   {"task._name=audio_classification", "task.labels=label",
                                    "criterion._name=sentence_prediction"}};

inline const std::vector<std::string> kClipModels = {"av_hubert", "av_hubert_seq2seq",
                                                     "av_hubert_ctc"};

}  // namespace fairtrain::stand_in
