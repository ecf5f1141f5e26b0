#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "fairtrain/text/gpt2_bpe.h"

namespace fairtrain::text {

/// Cuts raw text into the symbols of a dictionary, and joins them again. It keeps the files that it
/// was made from, so that data folders and checkpoints can carry it. Any thread may use it.
class Tokenizer {
 public:
  /// Contents by the names below, which are those that fairseq looks for beside a model.
  using Files = std::map<std::string, std::string, std::less<>>;
  static constexpr const char* kGpt2Merges = "vocab.bpe";
  static constexpr const char* kGpt2Numbers = "encoder.json";  ///< May be left out.
  static constexpr const char* kPieceModel = "sentencepiece.bpe.model";
  static constexpr const char* kSubwordCodes = "bpecodes";
  static constexpr std::array kFileNames{kGpt2Merges, kGpt2Numbers, kPieceModel, kSubwordCodes};

  /// The tokenizer that `files` describe, or nothing if they describe none. `where` is for errors.
  /// Throws UserError.
  static std::optional<Tokenizer> of(const Files& files, const std::string& where);

  /// "gpt2", "sentencepiece" or "subword_nmt", as in fairseq's --bpe.
  const std::string& name() const { return name_; }
  const Files& files() const { return files_; }
  /// Null unless name() is "gpt2".
  const Gpt2Bpe* gpt2() const { return gpt2_.get(); }

  /// The symbols of a line of UTF-8, with spaces between them.
  std::string encode(std::string_view text) const { return encode_(text); }
  std::string decode(std::string_view symbols) const { return decode_(symbols); }

 private:
  Tokenizer() = default;

  std::string name_;
  Files files_;
  std::shared_ptr<const Gpt2Bpe> gpt2_;
  std::function<std::string(std::string_view)> encode_;
  std::function<std::string(std::string_view)> decode_;
};

/// Tells whether text that is about to be tokenized is in subwords already.
class SubwordDetector {
 public:
  void read(std::string_view line);
  bool is_cut_for(const Tokenizer& tokenizer) const;

 private:
  int64_t words_ = 0;
  int64_t numbers_ = 0;
  int64_t marked_ = 0;  ///< Words with the mark of SentencePiece or of subword-nmt.
};

}  // namespace fairtrain::text
