#include "fairtrain/models/wav2vec2/convert/hugging_face_folder.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <utility>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/hub/model_folder.h"
#include "fairtrain/hub/settings.h"
#include "fairtrain/models/wav2vec2/convert/pretrained_shape.h"
#include "fairtrain/text/unicode.h"

namespace fairtrain::wav2vec2 {
namespace {

namespace fs = std::filesystem;
using hub::Settings;

[[noreturn]] void refuse_setting(const Settings& config, std::string_view feature,
                                 const std::string& key) {
  refuse_model(fmt::format("{} ({}={})", feature, key, config.values()[key].dump()),
               config.file().string());
}

// Here and below, an absent key has transformers' default.
void check_restrictions(const Settings& config) {
  const auto require = [&](const std::string& key, auto supported, std::string_view feature) {
    if (config.get(key, supported) != supported) refuse_setting(config, feature, key);
  };
  require("add_adapter", false, "adapters");
  require("adapter_attn_dim", int64_t{0}, "adapters");
  require("feat_proj_layer_norm", true, "no norm before its feature projection");
  require("conv_pos_batch_norm", false, "batch norm in its positional convolution");
  require("feat_extract_activation", std::string("gelu"), "convolutions without GELU");
  require("layer_norm_eps", 1e-5, "an unusual epsilon in its norms");
}

std::string activation(const Settings& config) {
  std::string name = config.text("hidden_act", "gelu");
  if (name == "gelu" || name == "relu" || name == "tanh" || name == "linear") return name;
  if (name == "gelu_python") return "gelu";
  if (name == "gelu_new" || name == "gelu_fast" || name == "gelu_pytorch_tanh") {
    return "gelu_accurate";
  }
  refuse_setting(config, "an unusual activation", "hidden_act");
}

std::string conv_layers(const Settings& config) {
  using Sizes = std::vector<int64_t>;
  const Sizes channels = config.get("conv_dim", Sizes(7, 512));
  const Sizes kernels = config.get("conv_kernel", Sizes{10, 3, 3, 3, 3, 2, 2});
  const Sizes strides = config.get("conv_stride", Sizes{5, 2, 2, 2, 2, 2, 2});
  if (channels.empty() || kernels.size() != channels.size() || strides.size() != channels.size()) {
    config.fail("conv_dim, conv_kernel and conv_stride must each have one entry per layer");
  }
  std::vector<StoredConvLayer> layers(channels.size());
  for (size_t i = 0; i < layers.size(); ++i) layers[i] = {channels[i], kernels[i], strides[i]};
  return conv_layers_text(layers);
}

bool has_conv_layer_norm(const Settings& config) {
  const std::string norm = config.text("feat_extract_norm", "group");
  if (norm != "group" && norm != "layer")
    refuse_setting(config, "an unusual norm", "feat_extract_norm");
  return norm == "layer";
}

config::Value architecture(const Settings& config, const std::string& origin) {
  config::Value shape(config::Value::Map(), origin);
  const auto set = [&](std::string_view key, config::Value::Data value) {
    shape.set(key, config::Value(std::move(value), origin));
  };
  set("extractor_mode", std::string(has_conv_layer_norm(config) ? "layer_norm" : "default"));
  set("conv_feature_layers", conv_layers(config));
  set("conv_bias", config.get("conv_bias", false));
  set("encoder_layers", config.get<int64_t>("num_hidden_layers", 12));
  set("encoder_embed_dim", config.get<int64_t>("hidden_size", 768));
  set("encoder_ffn_embed_dim", config.get<int64_t>("intermediate_size", 3072));
  set("encoder_attention_heads", config.get<int64_t>("num_attention_heads", 12));
  set("activation_fn", activation(config));
  set("layer_norm_first", config.get("do_stable_layer_norm", false));
  set("conv_pos", config.get<int64_t>("num_conv_pos_embeddings", 128));
  set("conv_pos_groups", config.get<int64_t>("num_conv_pos_embedding_groups", 16));
  return shape;
}

/// transformers 5 nests the feature extractor's settings in the processor's file.
Settings feature_extractor(const fs::path& folder) {
  const Settings processor(side_file(folder, "processor_config.json"));
  for (const char* key : {"feature_extractor", "audio_processor"}) {
    if (processor.has(key)) return processor.part(key);
  }
  return Settings(side_file(folder, "preprocessor_config.json"));
}

/// The tokenizer's name for each row of the output layer, and the rows of its special tokens.
class Vocabulary {
 public:
  Vocabulary(const fs::path& folder, int64_t rows)
      : tokenizer_(side_file(folder, "tokenizer_config.json")),
        specials_(side_file(folder, "special_tokens_map.json")),
        symbols_(rows) {
    const Settings vocabulary(side_file(folder, "vocab.json"));
    const std::string language = tokenizer_.text("target_lang");
    add_all(language.empty() ? vocabulary : vocabulary.part(language));
    add_all(Settings(side_file(folder, "added_tokens.json")));
    const Settings added = tokenizer_.part("added_tokens_decoder");
    for (int64_t row = 0; row < rows; ++row) {
      if (symbols_[row].empty()) symbols_[row] = added.part(std::to_string(row)).text("content");
    }
  }

  /// Empty for a row that no token has.
  const std::string& symbol(int64_t row) const { return symbols_[row]; }

  std::optional<int64_t> find(const std::string& symbol) const {
    const auto found = std::ranges::find(symbols_, symbol);
    if (symbol.empty() || found == symbols_.end()) return std::nullopt;
    return found - symbols_.begin();
  }

  /// The row of the token that has a role, such as "pad_token", or else of `usual_spelling`.
  std::optional<int64_t> find_role(const std::string& role,
                                   const std::string& usual_spelling) const {
    for (const Settings* settings : {&tokenizer_, &specials_}) {
      const Settings token = settings->part(role);
      const auto row = find(token.has("content") ? token.text("content") : settings->text(role));
      if (row) return row;
    }
    return find(usual_spelling);
  }

  /// Whether tokens carry their own spaces, as word pieces do in the folders that we export.
  bool has_pieces() const {
    return std::ranges::any_of(symbols_, [](const std::string& symbol) {
      return symbol.size() > 1 && symbol.find(' ') != std::string::npos;
    });
  }

  /// A token as it is decoded: with do_lower_case in lower case, unless that is another token.
  std::string decoded(int64_t row) const {
    if (!tokenizer_.get("do_lower_case", false)) return symbol(row);
    const std::string lower = text::with_case(symbol(row), text::LetterCase::kLower);
    return find(lower) ? symbol(row) : lower;
  }

  bool has_phones() const { return tokenizer_.text("tokenizer_class") == kPhoneTokenizer; }

 private:
  void add_all(const Settings& tokens) {
    for (const auto& token : tokens.values().items()) {
      const auto row = tokens.get<int64_t>(token.key(), -1);
      // A tokenizer may add specials that the output layer never had.
      if (row >= 0 && row < std::ssize(symbols_) && symbols_[row].empty()) {
        symbols_[row] = token.key();
      }
    }
  }

  Settings tokenizer_;
  Settings specials_;
  std::vector<std::string> symbols_;
};

/// The row that the files call the blank. The tokenizer takes precedence, since its pad token is
/// what transformers drops in decoding.
int64_t blank_row(const Vocabulary& vocabulary, const fs::path& folder, int64_t stored_rows) {
  if (const auto row = vocabulary.find_role("pad_token", "<pad>")) return *row;
  const Settings config(folder / "config.json");
  const auto row = config.get<int64_t>("pad_token_id", 0);
  if (row < 0 || row >= stored_rows) {
    config.fail(fmt::format("the CTC blank, pad_token_id={}, is not among the {} output rows", row,
                            stored_rows));
  }
  return row;
}

}  // namespace

std::vector<std::string> hugging_face_side_files() {
  return {"processor_config.json", "preprocessor_config.json", "vocab.json",
          "tokenizer_config.json", "special_tokens_map.json",  "added_tokens.json"};
}

fs::path side_file(const fs::path& folder, std::string_view name) {
  if (is_file(folder / name)) return folder / name;
  const fs::path real = fs::weakly_canonical(fs::absolute(folder));
  return (real.filename().native().starts_with("checkpoint-") ? real.parent_path() : folder) / name;
}

HuggingFaceConfig read_hugging_face_config(const fs::path& folder) {
  const fs::path file = folder / "config.json";
  const Settings config(file);
  check_restrictions(config);
  HuggingFaceConfig result = {.hubert = hub::model_type(folder) == "hubert",
                              .conv_layer_norm = has_conv_layer_norm(config),
                              .architecture = architecture(config, file.string())};
  const Settings extractor = feature_extractor(folder);
  if (!extractor.values().empty()) {
    result.normalize = extractor.get("do_normalize", true);
    result.sample_rate = extractor.get<int64_t>("sampling_rate", 16000);
  }
  return result;
}

std::vector<int64_t> hugging_face_blank_candidates(const fs::path& folder, int64_t stored_rows) {
  const Vocabulary vocabulary(folder, stored_rows);
  std::vector<int64_t> rows = {blank_row(vocabulary, folder, stored_rows)};
  const auto consider = [&](int64_t row) {
    if (row >= 0 && row < stored_rows && std::ranges::count(rows, row) == 0) rows.push_back(row);
  };
  consider(Settings(folder / "config.json").get<int64_t>("pad_token_id", -1));
  if (vocabulary.find_role("bos_token", "<s>") == 0) consider(0);
  return rows;
}

std::vector<OutputRow> hugging_face_output_rows(const fs::path& folder, int64_t stored_rows,
                                                int64_t blank) {
  const Vocabulary vocabulary(folder, stored_rows);

  std::vector<OutputRow> rows;
  std::set<int64_t> placed;
  const bool pieces = vocabulary.has_pieces();
  const std::string boundary(pieces ? kPieceBoundary : "|");
  std::set<std::string> names = {boundary};
  const auto add = [&](const std::string& symbol, std::optional<int64_t> source) {
    // One token may have several roles; its row goes to the first.
    if (source && !placed.insert(*source).second) source.reset();
    names.insert(symbol);
    rows.push_back({symbol, source});
  };
  const std::optional<int64_t> begin = vocabulary.find_role("bos_token", "<s>");
  add("<s>", blank);
  add("<pad>", begin == blank ? vocabulary.find_role("pad_token", "<pad>") : begin);
  add("</s>", vocabulary.find_role("eos_token", "</s>"));
  add("<unk>", vocabulary.find_role("unk_token", "<unk>"));

  std::optional<int64_t> delimiter = vocabulary.find_role("word_delimiter_token", "|");
  if (!delimiter) delimiter = vocabulary.find(" ");
  for (int64_t row = 0; row < stored_rows; ++row) {
    if (placed.contains(row)) continue;
    std::string symbol = vocabulary.decoded(row);
    for (size_t at = 0; pieces && (at = symbol.find(' ')) != std::string::npos;) {
      symbol.replace(at, 1, kPieceBoundary);
    }
    if (row == delimiter) {
      add(boundary, row);
    } else {
      // A row without a token, or whose spelling now means something else, stays in the softmax.
      add(symbol.empty() || names.contains(symbol) ? fmt::format("<row_{}>", row) : symbol, row);
    }
  }
  return rows;
}

std::string hugging_face_post_process(const fs::path& folder, int64_t stored_rows) {
  const Vocabulary vocabulary(folder, stored_rows);
  if (vocabulary.has_pieces()) return "sentencepiece";
  return vocabulary.has_phones() ? "none" : "letter";
}

}  // namespace fairtrain::wav2vec2
