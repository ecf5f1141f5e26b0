#include "fairtrain/preprocess/binarizer.h"

#include "fairtrain/base/error.h"
#include "fairtrain/data/token_file.h"
#include "fairtrain/preprocess/line_blocks.h"
#include "fairtrain/text/dictionary.h"
#include "fairtrain/text/unicode.h"

namespace fairtrain::preprocess {
namespace {

using text::Dictionary;

/// fairseq-preprocess ignores --bpe, so a command may have it although its text is already cut.
void refuse_cutting_twice(const LineBlock& block, const text::Tokenizer& tokenizer,
                          const std::string& file) {
  text::SubwordDetector detector;
  for (const std::string& line : block.lines) detector.read(line);
  if (!detector.is_cut_for(tokenizer)) return;
  throw UserError({fmt::format("this text is already in subwords, and --bpe {} would cut it again",
                               tokenizer.name()),
                   file, "leave --bpe out, or name the raw text"});
}

/// Calls `visit` with the symbols of each of the block's lines.
template <class Visit>
void for_each_sentence(const LineBlock& block, const Binarizer& settings, const std::string& file,
                       const Visit& visit) {
  const std::optional<text::Tokenizer>& tokenizer = settings.tokenizer;
  if (tokenizer && block.first_number == 1) refuse_cutting_twice(block, *tokenizer, file);
  int64_t number = block.first_number;
  for (const std::string& line : block.lines) {
    if (!text::is_utf8(line)) {
      throw UserError({"this line is not UTF-8", fmt::format("{}:{}", file, number),
                       "save the file as UTF-8; unpack it first if it is compressed"});
    }
    visit(text::split_tokens(tokenizer ? tokenizer->encode(text::trim_spaces(line)) : line));
    ++number;
  }
}

}  // namespace

WordTable Binarizer::count_words(const std::vector<std::string>& files) const {
  WordTable all;
  for (const std::string& file : files) {
    const auto count = [&](const LineBlock& block) {
      WordTable counts;
      for_each_sentence(block, *this, file, [&](const std::vector<std::string_view>& words) {
        for (const std::string_view word : words) {
          const auto found = counts.find(word);
          ++(found != counts.end() ? found : counts.emplace(word, 0).first)->second;
        }
      });
      return counts;
    };
    map_line_blocks(file, threads, count, [&](const WordTable& counts) {
      for (const auto& [word, times] : counts) all[word] += times;
    });
  }
  return all;
}

BinarizedCounts Binarizer::binarize(const std::string& file, const Vocabulary& vocabulary,
                                    const std::string& prefix) const {
  struct Rows {
    std::vector<int32_t> ids;
    std::vector<int32_t> lengths;
    int64_t replaced = 0;
  };
  const auto encode = [&](const LineBlock& block) {
    Rows rows;
    for_each_sentence(block, *this, file, [&](const std::vector<std::string_view>& words) {
      for (const std::string_view word : words) {
        rows.ids.push_back(vocabulary.id(word));
        if (rows.ids.back() == Dictionary::kUnknown && word != "<unk>") ++rows.replaced;
      }
      rows.ids.push_back(Dictionary::kEnd);
      rows.lengths.push_back(static_cast<int32_t>(words.size() + 1));
    });
    return rows;
  };
  data::TokenFileWriter writer(prefix, vocabulary.size());
  BinarizedCounts counts;
  map_line_blocks(file, threads, encode, [&](const Rows& rows) {
    writer.add(rows.ids, rows.lengths);
    counts.sentences += std::ssize(rows.lengths);
    counts.tokens += std::ssize(rows.ids);
    counts.replaced += rows.replaced;
  });
  writer.finish();
  return counts;
}

}  // namespace fairtrain::preprocess
