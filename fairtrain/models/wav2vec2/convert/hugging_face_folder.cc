#include "fairtrain/models/wav2vec2/convert/hugging_face_folder.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <utility>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/hub/settings.h"
#include "fairtrain/text/unicode.h"

namespace fairtrain::wav2vec2 {
namespace {

namespace fs = std::filesystem;
using hub::Settings;

/// The tokenizer's name for each row of the output layer, and the rows of its special tokens.
class Vocabulary {
 public:
  explicit Vocabulary(const StoredOutputs& stored)
      : tokenizer_(side_file(stored.folder, "tokenizer_config.json")),
        specials_(side_file(stored.folder, "special_tokens_map.json")),
        symbols_(stored.rows) {
    const std::string language =
        stored.language.empty() ? tokenizer_.text("target_lang") : stored.language;
    const fs::path own = stored.folder / adapter_vocabulary_name(language);
    const Settings vocabulary(is_file(own) ? own : side_file(stored.folder, "vocab.json"));
    if (!language.empty() && !vocabulary.has(language))
      vocabulary.fail(fmt::format("there are no symbols for the language '{}'", language));
    add_all(language.empty() ? vocabulary : vocabulary.part(language));
    add_all(Settings(side_file(stored.folder, "added_tokens.json")));
    const Settings added = tokenizer_.part("added_tokens_decoder");
    for (int64_t row = 0; row < stored.rows; ++row) {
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

std::string adapter_vocabulary_name(const std::string& language) {
  return fmt::format("adapter.{}.vocab.json", language);
}

fs::path side_file(const fs::path& folder, std::string_view name) {
  if (is_file(folder / name)) return folder / name;
  const fs::path real = fs::weakly_canonical(fs::absolute(folder));
  return (real.filename().native().starts_with("checkpoint-") ? real.parent_path() : folder) / name;
}

std::vector<int64_t> hugging_face_blank_candidates(const StoredOutputs& stored) {
  const Vocabulary vocabulary(stored);
  std::vector<int64_t> rows = {blank_row(vocabulary, stored.folder, stored.rows)};
  const auto consider = [&](int64_t row) {
    if (row >= 0 && row < stored.rows && std::ranges::count(rows, row) == 0) rows.push_back(row);
  };
  consider(Settings(stored.folder / "config.json").get<int64_t>("pad_token_id", -1));
  if (vocabulary.find_role("bos_token", "<s>") == 0) consider(0);
  return rows;
}

std::vector<OutputRow> hugging_face_output_rows(const StoredOutputs& stored, int64_t blank) {
  const Vocabulary vocabulary(stored);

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
  for (int64_t row = 0; row < stored.rows; ++row) {
    if (placed.contains(row)) continue;
    std::string symbol = vocabulary.decoded(row);
    if (pieces) symbol = replace_all(symbol, " ", kPieceBoundary);
    if (row == delimiter) {
      add(boundary, row);
    } else {
      // A row without a token, or whose spelling now means something else, stays in the softmax.
      add(symbol.empty() || names.contains(symbol) ? fmt::format("<row_{}>", row) : symbol, row);
    }
  }
  return rows;
}

std::string hugging_face_post_process(const StoredOutputs& stored) {
  const Vocabulary vocabulary(stored);
  if (vocabulary.has_pieces()) return "sentencepiece";
  return vocabulary.has_phones() ? "none" : "letter";
}

}  // namespace fairtrain::wav2vec2
