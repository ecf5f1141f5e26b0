#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fairtrain/config/value.h"
#include "fairtrain/models/wav2vec2/architecture.h"

/// The names of a Hugging Face folder's tensors and symbols, in fairseq's terms. The functions that
/// read it throw UserError.
namespace fairtrain::wav2vec2 {

inline constexpr const char* kPhoneTokenizer = "Wav2Vec2PhonemeCTCTokenizer";
/// How SentencePiece writes a space.
inline constexpr std::string_view kPieceBoundary = "\u2581";

/// The files that the functions below read beside config.json.
std::vector<std::string> hugging_face_side_files();

/// The path of one of those files: in the model's folder, or else above it if that is one of the
/// `checkpoint-N` folders of transformers' Trainer.
std::filesystem::path side_file(const std::filesystem::path& folder, std::string_view name);

/// The symbols of a language that was exported by itself, beside its weights.
std::string adapter_vocabulary_name(const std::string& language);

/// A weight's name in a fairseq pre-training checkpoint. One that fairseq lacks keeps its own.
std::string fairseq_weight_name(std::string name, const Architecture& architecture);

/// An encoder weight's name in transformers, without the prefix that a model with a head adds.
std::string hugging_face_weight_name(std::string name, const Architecture& architecture);

/// An output layer, as far as its symbols go.
struct StoredOutputs {
  std::filesystem::path folder;
  std::string language;  ///< Empty for the tokenizer's own.
  int64_t rows;
};

struct OutputRow {
  std::string symbol;
  std::optional<int64_t> source;  ///< The stored row; absent for a special that the model lacks.
};

/// The stored rows that may be the CTC blank, the tokenizer's pad token first. There are several if
/// config.json names another row, or if the symbols are in fairseq's order, where <s> is the blank.
std::vector<int64_t> hugging_face_blank_candidates(const StoredOutputs& stored);

/// The rows of the output layer, each once, in PretrainedHead's order.
std::vector<OutputRow> hugging_face_output_rows(const StoredOutputs& stored, int64_t blank);

/// How the output layer's symbols join into words, as `criterion.post_process`.
std::string hugging_face_post_process(const StoredOutputs& stored);

}  // namespace fairtrain::wav2vec2
