#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "fairtrain/capabilities/text_model.h"
#include "fairtrain/tasks/text/text_dataset.h"

namespace fairtrain::inference {

/// Turns lines of raw text into a model's tokens.
class LineEncoder {
 public:
  /// Without a tokenizer in `format` the lines must already be in the dictionary's symbols. If it
  /// `reads_masks`, <mask> in a line is that symbol.
  LineEncoder(TextFormat format, const text::Dictionary& dictionary, bool reads_masks)
      : format_(std::move(format)), dictionary_(dictionary), reads_masks_(reads_masks) {}

  /// The tokens of a line, cut to the model's positions; none for a blank line. For a model that
  /// takes pairs, a tab parts the two sentences. Throws UserError, at `where`, if it is not UTF-8.
  tasks::TokenRow encode(std::string_view line, const std::string& where);

  /// Warns if lines were cut, or if much of the text was not in the dictionary.
  void log_warnings() const;

 private:
  void append(std::string_view sentence, tasks::TokenRow& tokens) const;

  TextFormat format_;
  const text::Dictionary& dictionary_;
  bool reads_masks_;
  int64_t tokens_ = 0;
  int64_t unknown_ = 0;
  int64_t cut_lines_ = 0;
  std::string first_cut_;
  text::SubwordDetector subwords_;
};

}  // namespace fairtrain::inference
