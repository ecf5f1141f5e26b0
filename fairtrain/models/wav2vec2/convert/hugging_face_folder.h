#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fairtrain/config/value.h"

/// All that a Hugging Face folder says besides its tensors, in fairseq's terms. The functions that
/// read it throw UserError.
namespace fairtrain::wav2vec2 {

inline constexpr const char* kPhoneTokenizer = "Wav2Vec2PhonemeCTCTokenizer";
/// How SentencePiece writes a space.
inline constexpr std::string_view kPieceBoundary = "\u2581";

struct HuggingFaceConfig {
  bool hubert = false;
  bool conv_layer_norm = false;  ///< A LayerNorm after every convolution, not one GroupNorm.
  config::Value architecture;
  std::optional<bool> normalize;
  std::optional<int64_t> sample_rate;
};

/// The cache folder of hf://ORG/NAME, with every file that the functions below read. A model that
/// we cannot run is refused before its weights are fetched. `on_config` is given the folder
/// as soon as it has config.json.
std::filesystem::path download_hugging_face(
    const std::string& address,
    const std::function<void(const std::filesystem::path&)>& on_config = {});

/// Its `model_type`, which may be any.
std::string hugging_face_model_type(const std::filesystem::path& folder);

HuggingFaceConfig read_hugging_face_config(const std::filesystem::path& folder);

/// The one file of weights, or every shard. Safetensors come before pickles.
std::vector<std::filesystem::path> hugging_face_weight_files(const std::filesystem::path& folder);

/// A weight's name in a fairseq pre-training checkpoint. One that fairseq lacks keeps its own.
std::string fairseq_weight_name(std::string name, bool conv_layer_norm);

/// The other way, for a weight of the encoder; without the prefix of a model with a head.
std::string hugging_face_weight_name(std::string name, bool conv_layer_norm);

struct OutputRow {
  std::string symbol;
  std::optional<int64_t> source;  ///< The stored row; absent for a special that the model lacks.
};

/// The `stored_rows` rows of the output layer, each once, in PretrainedHead's order. Empty if the
/// folder has no vocabulary.
std::vector<OutputRow> hugging_face_output_rows(const std::filesystem::path& folder,
                                                int64_t stored_rows);

/// How those rows' symbols join into words, as `criterion.post_process`.
std::string hugging_face_post_process(const std::filesystem::path& folder, int64_t stored_rows);

}  // namespace fairtrain::wav2vec2
