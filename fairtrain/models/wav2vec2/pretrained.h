#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <ATen/core/Tensor.h>

#include "fairtrain/checkpoint/node.h"
#include "fairtrain/config/value.h"

namespace fairtrain::models {

enum class Family { kWav2Vec2, kHubert };

/// A CTC output layer, with its rows in fairseq's order whatever the source's: the blank first.
struct PretrainedHead {
  at::Tensor weight;  ///< [symbols, width]
  at::Tensor bias;    ///< [symbols]
  /// One per row, beginning "<s>" (the blank), "<pad>", "</s>", "<unk>"; the word boundary is "|".
  /// Empty if the file does not say, as in fairseq's checkpoints of 2020.
  std::vector<std::string> symbols;
};

/// A wav2vec 2.0 or HuBERT model from any source, in fairseq's terms.
struct Pretrained {
  std::string source;  ///< The path, for messages.
  Family family = Family::kWav2Vec2;
  bool from_hugging_face = false;

  /// The encoder's shape, under the keys of fairseq's pre-training `model` group
  /// (`encoder_layers`, `conv_feature_layers`, ...). Absent keys have fairseq's defaults.
  config::Value architecture;

  /// Whether the model expects each waveform normalised, and at which rate, if the source says.
  std::optional<bool> normalize;
  std::optional<int64_t> sample_rate;
  /// How its symbols join into words, as `criterion.post_process`, if the source says.
  std::optional<std::string> post_process;

  /// In fp32, named as in a fairseq pre-training checkpoint ("encoder.layers.0.fc1.weight").
  std::map<std::string, at::Tensor> weights;

  std::optional<PretrainedHead> head;
};

/// Reads a fairseq or fairtrain checkpoint, pre-trained or fine-tuned, or a Hugging Face folder.
/// Throws UserError.
Pretrained read_pretrained(const std::filesystem::path& path);

/// The same for a checkpoint that was already read from `path`.
Pretrained pretrained_from(const checkpoint::Node& content, const std::filesystem::path& path);

}  // namespace fairtrain::models
