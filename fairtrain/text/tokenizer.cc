#include "fairtrain/text/tokenizer.h"

#include "fairtrain/base/strings.h"
#include "fairtrain/text/fields.h"
#include "fairtrain/text/pieces.h"

namespace fairtrain::text {
namespace {

/// subword-nmt's encoding: each piece but a word's last ends in "@@". In version 0.1 of its codes
/// the end-of-word mark is a symbol of its own. In version 0.2 it is joined to the last letter.
std::string split_subwords(const Merges& merges, bool mark_stands_alone, std::string_view text) {
  constexpr std::string_view kWordEnd = "</w>";
  std::string symbols;
  for (const std::string_view word : split_fields(text)) {
    const std::vector<std::string_view> letters = split_code_points(word);
    std::vector<std::string> pieces(letters.begin(), letters.end());
    if (mark_stands_alone) pieces.emplace_back();
    pieces.back() += kWordEnd;
    pieces = merges.apply(std::move(pieces));
    pieces.back().resize(pieces.back().size() - kWordEnd.size());
    std::erase(pieces, "");
    for (const std::string& piece : pieces) {
      symbols.append(piece).append(&piece == &pieces.back() ? " " : "@@ ");
    }
  }
  return std::string(trim(symbols));
}

}  // namespace

std::optional<Tokenizer> Tokenizer::of(const Files& files, const std::string& where) {
  Tokenizer made;
  const auto take = [&](const char* name) -> std::string_view {
    const auto found = files.find(name);
    return found == files.end() ? std::string_view() : made.files_.insert(*found).first->second;
  };
  if (files.contains(kGpt2Merges)) {
    made.name_ = "gpt2";
    made.gpt2_ =
        std::make_shared<Gpt2Bpe>(Merges(take(kGpt2Merges), where), take(kGpt2Numbers), where);
    made.encode_ = [bpe = made.gpt2_](std::string_view text) { return bpe->encode(text); };
    made.decode_ = [bpe = made.gpt2_](std::string_view symbols) { return bpe->decode(symbols); };
  } else if (files.contains(kPieceModel)) {
    made.name_ = "sentencepiece";
    made.encode_ = [model = PieceModel(take(kPieceModel), where)](std::string_view text) {
      return model.split(text);
    };
    made.decode_ = [](std::string_view symbols) {
      return std::string(trim(replace_all(replace_all(symbols, " ", ""), "\u2581", " ")));
    };
  } else if (files.contains(kSubwordCodes)) {
    made.name_ = "subword_nmt";
    const std::string_view codes = take(kSubwordCodes);
    // fastBPE's codes have no version line and a count on every line, and mark as version 0.2 does.
    const bool alone = codes.starts_with("#version")
                           ? codes.starts_with("#version: 0.1")
                           : split_fields(codes.substr(0, codes.find('\n'))).size() == 2;
    made.encode_ = [merges = std::make_shared<const Merges>(codes, where),
                    alone](std::string_view text) { return split_subwords(*merges, alone, text); };
    made.decode_ = [](std::string_view symbols) {
      return std::string(trim(replace_all(std::string(symbols) + ' ', "@@ ", "")));
    };
  } else {
    return std::nullopt;
  }
  return made;
}

void SubwordDetector::read(std::string_view line) {
  for (const std::string_view word : split_fields(line)) {
    ++words_;
    numbers_ += parse_count(word) ? 1 : 0;
    marked_ += word.starts_with("\u2581") || word.ends_with("@@") ? 1 : 0;
  }
}

bool SubwordDetector::is_cut_for(const Tokenizer& tokenizer) const {
  constexpr int64_t kFewestNumbers = 20;
  return tokenizer.gpt2() != nullptr ? numbers_ == words_ && words_ >= kFewestNumbers
                                     : marked_ * 100 > words_;
}

}  // namespace fairtrain::text
