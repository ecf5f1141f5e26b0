#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "fairtrain/config/section.h"
#include "fairtrain/nn/layers.h"

namespace fairtrain::transformer {

enum class Kind { kTransformer, kBart, kRoberta };

/// The encoder or the decoder.
struct StackShape {
  int64_t layers = 6;
  int64_t width = 512;
  int64_t hidden_width = 2048;
  int64_t heads = 8;
  bool norm_first = false;
  bool learned_positions = false;
  double layer_drop = 0;
  int64_t max_positions = 0;  ///< 0 until it is known.
  /// Whether a stack with `norm_first` ends in a norm. Those of early fairseq versions do not.
  bool may_end_in_norm = true;

  bool ends_in_norm() const { return norm_first && may_end_in_norm; }
};

/// A text model's options, with those that were not set filled in from its architecture. The
/// defaults are those of the architecture `transformer`.
struct Shape {
  std::string architecture;
  Kind kind = Kind::kTransformer;
  StackShape encoder;
  StackShape decoder;  ///< RoBERTa has none.
  std::string activation = "relu";
  std::string pooler_activation = "tanh";
  bool no_scale_embedding = false;
  bool layernorm_embedding = false;
  bool no_positions = false;
  bool share_all_embeddings = false;
  bool share_output =
      false;  ///< The output layer's weight is the embedding of the decoder, or of RoBERTa.
  double dropout = 0.1;
  double attention_dropout = 0;
  double activation_dropout = 0;
  double pooler_dropout = 0;
  bool recompute = false;

  bool has_decoder() const { return kind != Kind::kRoberta; }
};

/// One of fairseq's named architectures.
struct Architecture {
  std::string help;
  Shape shape;
  bool decoder_follows_encoder;  ///< Its widths are the encoder's, unless they are set.
};

const std::vector<Architecture>& architectures();
/// The architecture of that name, or null.
const Architecture* find_architecture(std::string_view name);

/// Declares the group `model` for an architecture.
Shape declare_shape(const config::Reader& reader, const Architecture& architecture);
/// The options that give `shape`, under fairseq's flat names, as a map.
config::Value options_of(const Shape& shape);

/// `name` is a value of model.activation_fn.
nn::Activation activation_named(std::string_view name);

}  // namespace fairtrain::transformer
