#include <algorithm>

#include <fmt/format.h>

#include "fairtrain/models/transformer/shape.h"

namespace fairtrain::transformer {
namespace {

StackShape sized(StackShape stack, int64_t layers, int64_t width, int64_t hidden_width,
                 int64_t heads) {
  stack.layers = layers;
  stack.width = width;
  stack.hidden_width = hidden_width;
  stack.heads = heads;
  return stack;
}

Shape sized(Shape shape, int64_t layers, int64_t width, int64_t hidden_width, int64_t heads) {
  shape.encoder = shape.decoder = sized(shape.encoder, layers, width, hidden_width, heads);
  return shape;
}

std::string help_for(const Shape& shape) {
  const StackShape& stack = shape.encoder;
  const char* kind = shape.kind == Kind::kTransformer ? "A transformer"
                     : shape.kind == Kind::kBart      ? "BART"
                                                      : "RoBERTa";
  std::string help = fmt::format(
      "{} of {} layers, {} wide ({} inside), with {} heads, {}dropout {}", kind,
      shape.has_decoder() ? fmt::format("{0} + {0}", stack.layers) : std::to_string(stack.layers),
      stack.width, stack.hidden_width, stack.heads, stack.norm_first ? "norms first, " : "",
      shape.dropout);
  if (shape.attention_dropout > 0)
    help += fmt::format(", attention_dropout {}", shape.attention_dropout);
  if (shape.activation_dropout > 0)
    help += fmt::format(", activation_dropout {}", shape.activation_dropout);
  return help + '.';
}

std::vector<Architecture> make_architectures() {
  std::vector<Architecture> all;
  const auto add = [&](const char* name, Shape shape, bool decoder_follows_encoder) {
    shape.architecture = name;
    all.push_back({help_for(shape), shape, decoder_follows_encoder});
  };
  add("transformer", {}, true);
  add("transformer_tiny", sized(Shape(), 2, 64, 64, 2), true);
  add("transformer_iwslt_de_en", sized(Shape(), 6, 512, 1024, 4), false);
  add("transformer_wmt_en_de", {}, true);
  Shape big = sized(Shape(), 6, 1024, 4096, 16);
  add("transformer_vaswani_wmt_en_fr_big", big, false);
  big.dropout = 0.3;
  add("transformer_vaswani_wmt_en_de_big", big, false);
  big.attention_dropout = 0.1;
  add("transformer_wmt_en_de_big", big, false);
  big.activation_dropout = 0.1;
  big.encoder.norm_first = big.decoder.norm_first = true;
  add("transformer_wmt_en_de_big_t2t", big, false);

  const Shape bart{.kind = Kind::kBart,
                   .encoder = {.learned_positions = true},
                   .activation = "gelu",
                   .no_scale_embedding = true,
                   .layernorm_embedding = true,
                   .share_all_embeddings = true,
                   .share_output = true};
  add("bart_base", sized(bart, 6, 768, 3072, 12), true);
  add("bart_large", sized(bart, 12, 1024, 4096, 16), true);

  Shape roberta = sized(bart, 12, 768, 3072, 12);
  roberta.kind = Kind::kRoberta;
  roberta.share_all_embeddings = false;
  roberta.attention_dropout = 0.1;
  add("roberta", roberta, false);
  add("roberta_base", roberta, false);
  add("roberta_large", sized(roberta, 24, 1024, 4096, 16), false);
  roberta.layernorm_embedding = false;
  roberta.encoder.norm_first = true;
  add("roberta_prenorm", roberta, false);
  return all;
}

}  // namespace

const std::vector<Architecture>& architectures() {
  static const std::vector<Architecture> all = make_architectures();
  return all;
}

const Architecture* find_architecture(std::string_view name) {
  const auto found = std::ranges::find_if(
      architectures(), [&](const Architecture& known) { return known.shape.architecture == name; });
  return found == architectures().end() ? nullptr : &*found;
}

}  // namespace fairtrain::transformer
