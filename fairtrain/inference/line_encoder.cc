#include "fairtrain/inference/line_encoder.h"

#include <algorithm>

#include "fairtrain/base/log.h"
#include "fairtrain/text/unicode.h"

namespace fairtrain::inference {

using text::Dictionary;

void LineEncoder::append(std::string_view sentence, tasks::TokenRow& tokens) const {
  const std::optional<int64_t> mask =
      reads_masks_ ? dictionary_.find(Dictionary::kMaskSymbol) : std::nullopt;
  for (sentence = text::trim_spaces(sentence);;) {
    const size_t end = mask ? sentence.find(Dictionary::kMaskSymbol) : std::string_view::npos;
    std::string_view span = sentence.substr(0, end);
    // The space before a mask belongs to the word that it hides.
    while (span.ends_with(' ')) span.remove_suffix(1);
    const std::string symbols =
        format_.tokenizer ? format_.tokenizer->encode(span) : std::string(span);
    for (const std::string_view symbol : text::split_tokens(symbols))
      tokens.push_back(dictionary_.find(symbol).value_or(Dictionary::kUnknown));
    if (end == std::string_view::npos) break;
    tokens.push_back(*mask);
    sentence.remove_prefix(end + Dictionary::kMaskSymbol.size());
  }
  tokens.push_back(Dictionary::kEnd);
}

tasks::TokenRow LineEncoder::encode(std::string_view line, const std::string& where) {
  if (!text::is_utf8(line))
    throw UserError({"this line is not UTF-8", where, "save the file as UTF-8"});
  line = text::trim_spaces(line);
  tasks::TokenRow tokens;
  if (line.empty()) return tokens;
  subwords_.read(line);
  if (format_.first_token) tokens.push_back(*format_.first_token);
  const size_t tab = format_.separator ? line.find('\t') : std::string_view::npos;
  append(line.substr(0, tab), tokens);
  if (tab != std::string_view::npos) {
    tokens.push_back(*format_.separator);
    append(line.substr(tab + 1), tokens);
  }
  if (std::ssize(tokens) > format_.max_source_positions) {
    tokens.resize(format_.max_source_positions);
    tokens.back() = Dictionary::kEnd;
    if (cut_lines_++ == 0) first_cut_ = where;
  }
  tokens_ += std::ssize(tokens);
  unknown_ += std::ranges::count(tokens, Dictionary::kUnknown);
  return tokens;
}

void LineEncoder::log_warnings() const {
  if (cut_lines_ > 0) {
    log::notice("{} line{} cut to the model's {} positions, first at {}", cut_lines_,
                cut_lines_ == 1 ? " was" : "s were", format_.max_source_positions, first_cut_);
  }
  if (format_.tokenizer && subwords_.is_cut_for(*format_.tokenizer)) {
    return log::notice(
        "the input seems to be in subwords already, and was cut again. Give raw text, or add --bpe "
        "none");
  }
  if (unknown_ * 10 <= tokens_) return;
  log::notice("{} of the {} tokens are not in the model's dictionary. {}", unknown_, tokens_,
              format_.tokenizer ? "Write the text as the training text was, such as in lower case"
                                : "The model carries no tokenizer; name its own with --bpe");
}

}  // namespace fairtrain::inference
