#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <ATen/core/Tensor.h>

#include "fairtrain/checkpoint/model_files.h"
#include "fairtrain/config/value.h"
#include "fairtrain/nn/speech_decoder.h"

namespace fairtrain::wav2vec2 {

enum class Variant { kWav2Vec2, kHubert };

inline std::string_view variant_name(Variant variant) {
  return variant == Variant::kHubert ? "HuBERT" : "wav2vec 2.0";
}

/// The variant's `model._name` in pre-training.
inline std::string pre_training_name(Variant variant) {
  return variant == Variant::kHubert ? "hubert" : "wav2vec2";
}

/// Where a run's config records Pretrained::started_from, as a pre_training_name().
inline constexpr std::string_view kStartedFromKey = "model.w2v_args.started_from";

/// Where a fine-tuned checkpoint keeps each part.
inline constexpr std::string_view kEncoderName = "w2v_encoder.w2v_model";
inline constexpr std::string_view kExtraLayersName = "w2v_encoder.additional_layer";
inline constexpr std::string_view kHeadName = "w2v_encoder.proj";
inline constexpr std::string_view kSecondHeadName = "w2v_encoder.proj2";

/// Where a checkpoint with a decoder keeps its encoder.
inline constexpr std::string_view kSeq2SeqEncoderName = "encoder.w2v_model";
inline constexpr const char* kSeq2SeqModelName = "wav2vec_seq2seq";

/// What follows the encoder of a `wav2vec_seq2seq`.
struct PretrainedDecoder {
  nn::SpeechDecoderOptions options;
  std::map<std::string, at::Tensor> weights;  ///< In fp32, under their whole names.
  std::vector<std::string> symbols;
};

/// A CTC output layer, with its rows in fairseq's order whatever the source's: the blank first.
struct PretrainedHead {
  at::Tensor weight;  ///< [symbols, width]
  at::Tensor bias;    ///< [symbols]
  /// One symbol per row, beginning "<s>" (the blank), "<pad>", "</s>", "<unk>"; the word boundary
  /// is "|". Empty if the file does not say, as in fairseq's checkpoints of 2020.
  std::vector<std::string> symbols;
  std::vector<int64_t> file_order;  ///< As LoadedModel::file_order.
};

inline constexpr const char* kClassifierModelName = "wav2vec_classifier";
inline constexpr const char* kLayerWeightsName = "layer_weights";
/// Where a run's config records PretrainedClassifier::mixes_before_norm, if that is true.
inline constexpr std::string_view kMixesBeforeNormKey = "model.w2v_args.mixes_before_norm";

/// What follows the encoder of a classifier of whole utterances.
struct PretrainedClassifier {
  /// In fp32: the weight and bias of `projector` and of `classifier`, and perhaps
  /// kLayerWeightsName. transformers has the same names.
  std::map<std::string, at::Tensor> weights;
  std::vector<std::string> classes;
  /// A mix of layers takes the last one's output before the encoder's closing norm.
  bool mixes_before_norm = false;

  /// Whether it reads a weighted sum of all layers, and not just the last.
  bool mixes_layers() const { return weights.contains(kLayerWeightsName); }
};

/// A wav2vec 2.0 or HuBERT model from any source, in fairseq's terms.
struct Pretrained {
  std::string source;  ///< The path, for messages.
  Variant variant = Variant::kWav2Vec2;
  /// The variant of the model that its run started from, if that was the other one.
  std::optional<Variant> started_from;
  /// It is a Hugging Face folder, or a resumed run that started from one.
  bool from_hugging_face = false;

  /// The encoder's shape, under the keys of fairseq's pre-training `model` group
  /// (`encoder_layers`, `conv_feature_layers`, ...). Absent keys have fairseq's defaults.
  config::Value architecture;

  /// Whether the model expects each waveform normalised, if the source says.
  std::optional<bool> normalize;
  bool likely_normalized = false;  ///< What to assume if `normalize` is unknown.
  std::optional<int64_t> sample_rate;
  /// How its symbols join into words, as `criterion.post_process`, if the source says.
  std::optional<std::string> post_process;
  bool drop_silence = false;  ///< It was last trained with task.del_silence.

  /// In fp32, named as in a fairseq pre-training checkpoint ("encoder.layers.0.fc1.weight").
  /// K-wav2vec's layers after the encoder keep their whole names.
  std::map<std::string, at::Tensor> weights;

  std::optional<PretrainedHead> head;
  std::optional<PretrainedHead> second_head;
  std::optional<PretrainedDecoder> decoder;
  std::optional<PretrainedClassifier> classifier;
  bool head_lacks_names =
      false;  ///< An output layer was left out, since no file names its symbols.

  bool is_fine_tuned() const { return head || decoder || classifier; }
  bool normalizes() const { return normalize.value_or(likely_normalized); }
  int64_t extra_layers() const;
};

inline constexpr std::string_view kFamilyName = "wav2vec 2.0 and HuBERT";

/// The name of a weight that shows that a model has this additional layer. Transformer layers and
/// Conformer layers both have it.
std::string extra_layer_weight(int64_t layer);

/// Whether the run that wrote a checkpoint cut its model's layers, or gave it new adapters.
bool was_reshaped(const checkpoint::Node& content);

/// See Family::recognizes and Family::files_to_fetch.
bool recognizes(const checkpoint::ModelFiles& files);
std::vector<std::string> files_to_fetch(const checkpoint::ModelFiles& files);

/// Reads a fairseq or fairtrain checkpoint, pre-trained or fine-tuned, or a Hugging Face folder.
/// Throws UserError, also for a model of another family.
Pretrained read_pretrained(const checkpoint::ModelFiles& files);

/// read_pretrained() from a path or from hf://ORG/NAME.
Pretrained read_pretrained(const std::filesystem::path& source);

}  // namespace fairtrain::wav2vec2
