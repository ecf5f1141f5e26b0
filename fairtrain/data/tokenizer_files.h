#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "fairtrain/base/command_line.h"
#include "fairtrain/config/section.h"
#include "fairtrain/text/tokenizer.h"

/// Finds tokenizers: by fairseq's --bpe options, in folders, and on the Hugging Face Hub.
/// Everything here may throw UserError.
namespace fairtrain::data {

/// The subfolder in which binarized data keeps the tokenizer that made it.
inline constexpr const char* kTokenizerFolder = "tokenizer";

/// fairseq's `--bpe`, and the files that go with it.
struct TokenizerOptions {
  std::string name;  ///< Empty if none is asked for.
  std::string gpt2_encoder_json;
  std::string gpt2_vocab_bpe;
  std::string sentencepiece_model;
  std::string bpe_codes;

  /// Declares the group `bpe`.
  static TokenizerOptions declare(const config::Reader& reader);
  void declare_flags(CommandLine& line);

  /// The tokenizer that is asked for, or `at_hand` if none is. Where no file is named, `at_hand`
  /// serves if it is of the right kind, and otherwise GPT-2's own is downloaded.
  std::optional<text::Tokenizer> load(std::optional<text::Tokenizer> at_hand) const;
};

/// The tokenizer whose files lie in `folder` under Tokenizer's names, if there is one.
std::optional<text::Tokenizer> tokenizer_in(const std::filesystem::path& folder);

/// The byte-level BPE of a Hugging Face model.
struct HuggingFaceVocabulary {
  static inline const std::vector<std::string> kFiles = {"vocab.json", "merges.txt",
                                                         "tokenizer.json", "added_tokens.json"};

  text::Tokenizer tokenizer;
  std::vector<std::string> symbols;  ///< By id, as a fairseq dictionary spells them.

  /// Nothing if the folder has no such tokenizer.
  static std::optional<HuggingFaceVocabulary> in(const std::filesystem::path& folder);
  /// `source` is a folder or hf://ORG/NAME, whose weights are not downloaded.
  static HuggingFaceVocabulary of(const std::string& source);
};

}  // namespace fairtrain::data
