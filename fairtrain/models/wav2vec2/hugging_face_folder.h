#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "fairtrain/config/value.h"

/// All that a Hugging Face folder says besides its tensors, in fairseq's terms. The functions that
/// read it throw UserError.
namespace fairtrain::models {

struct HuggingFaceConfig {
  bool hubert = false;
  bool conv_layer_norm = false;  ///< A LayerNorm after every convolution, not one GroupNorm.
  config::Value architecture;
  std::optional<bool> normalize;
  std::optional<int64_t> sample_rate;
};

/// The cache folder of hf://ORG/NAME, with every file that the functions below read. A model that
/// we cannot run is refused before its weights are fetched.
std::filesystem::path download_hugging_face(const std::string& address);

HuggingFaceConfig read_hugging_face_config(const std::filesystem::path& folder);

/// The one file of weights, or every shard. Safetensors come before pickles.
std::vector<std::filesystem::path> hugging_face_weight_files(const std::filesystem::path& folder);

/// A weight's name in a fairseq pre-training checkpoint. One that fairseq lacks keeps its own.
std::string fairseq_weight_name(std::string name, bool conv_layer_norm);

struct OutputRow {
  std::string symbol;
  std::optional<int64_t> source;  ///< The stored row; absent for a special that the model lacks.
};

/// The `stored_rows` rows of the output layer, each once, in PretrainedHead's order. Empty if the
/// folder has no vocabulary.
std::vector<OutputRow> hugging_face_output_rows(const std::filesystem::path& folder,
                                                int64_t stored_rows);

}  // namespace fairtrain::models
