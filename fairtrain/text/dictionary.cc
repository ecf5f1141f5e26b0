#include "fairtrain/text/dictionary.h"

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/printable.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/text/fields.h"

namespace fairtrain::text {
namespace {

constexpr std::string_view kOverwriteFlag = "#fairseq:overwrite";

Problem too_many_symbols(std::string where) {
  return {.what = fmt::format("the dictionary has more than {} symbols, which a checkpoint cannot "
                              "hold",
                              Dictionary::kMostSymbols),
          .where = std::move(where),
          .fix = "use letters or SentencePiece units, or leave out the rarest symbols"};
}

/// fairseq parts a row at its last space. So a row with only whitespace before its count has that
/// whitespace as its symbol, as a script that counts every character writes it.
std::optional<std::string_view> blank_symbol(std::string_view line) {
  const size_t count_start = line.find_first_not_of(kWhitespace);
  if (count_start == 0 || !parse_count(trim(line))) return std::nullopt;
  return line.substr(0, count_start - 1);
}

Problem repeated_symbol(std::string_view symbol, int64_t first_index, std::string where) {
  return {.what = fmt::format("the dictionary repeats the symbol '{}'", symbol),
          .where = std::move(where),
          .fix = first_index < Dictionary::kSpecials
                     ? "remove it: every dictionary already begins with <s>, <pad>, </s> and <unk>"
                     : "list each symbol once"};
}

}  // namespace

Dictionary Dictionary::read(const std::filesystem::path& file) {
  Dictionary dictionary;
  for_each_line(file, [&](std::string_view line, int64_t number) {
    const auto where = [&] { return fmt::format("{}:{}", file.string(), number); };
    std::string_view entry = trim(line);
    if (entry.empty()) return;
    const bool overwrites = entry.ends_with(kOverwriteFlag);
    if (overwrites) entry = trim(entry.substr(0, entry.size() - kOverwriteFlag.size()));
    std::optional<std::string_view> symbol = blank_symbol(line);
    if (const auto row = split_off_count(entry); row && split_fields(row->first).size() == 1) {
      symbol = row->first;
    }
    if (!symbol) {
      throw UserError(
          {.what = fmt::format("expected a symbol and a count, found '{}'", shortened(trim(line))),
           .where = where(),
           .fix = "write each row like 'E 1024'; the count may be any whole number"});
    }
    if (const auto first = dictionary.find(*symbol); first && !overwrites) {
      throw UserError(repeated_symbol(*symbol, *first, where()));
    }
    if (dictionary.size() - kSpecials == kMostSymbols) throw UserError(too_many_symbols(where()));
    dictionary.append(*symbol);
  });
  if (dictionary.size() == kSpecials) {
    throw UserError({.what = "the dictionary is empty",
                     .where = file.string(),
                     .fix = "list each symbol of the labels on a row, like 'E 1024'"});
  }
  return dictionary;
}

Dictionary Dictionary::restore(const std::vector<std::string>& symbols, Specials specials) {
  Dictionary dictionary;
  dictionary.specials_ = specials;
  dictionary.symbols_.clear();
  dictionary.indices_.clear();
  for (const std::string& symbol : symbols) dictionary.append(symbol);
  return dictionary;
}

Dictionary::Dictionary(const std::vector<std::string>& symbols) {
  if (std::ssize(symbols) > kMostSymbols) throw UserError(too_many_symbols(""));
  for (const char* special : {"<s>", "<pad>", "</s>", "<unk>"}) append(special);
  for (const std::string& symbol : symbols) {
    if (const auto first = find(symbol)) throw UserError(repeated_symbol(symbol, *first, ""));
    append(symbol);
  }
}

Dictionary Dictionary::with(std::string_view symbol) const {
  Dictionary longer = *this;
  if (!find(symbol)) longer.append(symbol);
  return longer;
}

void Dictionary::append(std::string_view symbol) {
  indices_[std::string(symbol)] = size();
  symbols_.emplace_back(symbol);
}

std::optional<int64_t> Dictionary::find(std::string_view symbol) const {
  const auto entry = indices_.find(std::string(symbol));
  if (entry == indices_.end()) return std::nullopt;
  return entry->second;
}

std::vector<int64_t> Dictionary::encode(std::string_view line) const {
  const std::vector<std::string_view> fields = split_fields(line);
  std::vector<int64_t> indices;
  indices.reserve(fields.size());
  for (const std::string_view symbol : fields) {
    indices.push_back(find(symbol).value_or(specials_.unknown));
  }
  return indices;
}

}  // namespace fairtrain::text
