#include "fairtrain/text/gpt2_bpe.h"

#include <algorithm>
#include <array>

#include <nlohmann/json.hpp>
#include <unicode/uchar.h>

#include "fairtrain/base/error.h"
#include "fairtrain/text/fields.h"
#include "fairtrain/text/unicode.h"

namespace fairtrain::text {
namespace {

/// The printable character that stands for each byte in a piece.
const std::array<std::string, 256>& byte_characters() {
  static const auto characters = [] {
    std::array<std::string, 256> table;
    char32_t spare = 0x100;
    for (char32_t byte = 0; byte < table.size(); ++byte) {
      const bool itself = (byte >= 33 && byte <= 126) || (byte >= 161 && byte != 173);
      table[byte] = to_utf8(std::u32string(1, itself ? byte : spare++));
    }
    return table;
  }();
  return characters;
}

std::string bytes_of_piece(std::string_view piece) {
  static const auto bytes = [] {
    std::unordered_map<std::string_view, char> table;
    for (const std::string& character : byte_characters()) {
      table.emplace(character, static_cast<char>(table.size()));
    }
    return table;
  }();
  std::string text;
  for (const std::string_view character : split_code_points(piece)) {
    const auto found = bytes.find(character);
    text += found == bytes.end() ? character : std::string_view(&found->second, 1);
  }
  return text;
}

enum class CharacterKind { kLetter, kNumber, kSpace, kOther };

CharacterKind character_kind(char32_t character) {
  const auto point = static_cast<UChar32>(character);
  if (u_isUWhiteSpace(point) != 0) return CharacterKind::kSpace;
  if (u_isalpha(point) != 0) return CharacterKind::kLetter;
  const auto type = static_cast<UCharCategory>(u_charType(point));
  const bool number =
      type == U_DECIMAL_DIGIT_NUMBER || type == U_LETTER_NUMBER || type == U_OTHER_NUMBER;
  return number ? CharacterKind::kNumber : CharacterKind::kOther;
}

/// The length of the stretch with which `text` begins.
size_t first_stretch(std::u32string_view text) {
  for (const std::u32string_view ending : {U"'s", U"'t", U"'re", U"'ve", U"'m", U"'ll", U"'d"}) {
    if (text.starts_with(ending)) return ending.size();
  }
  size_t end = text.size() > 1 && text[0] == ' ' ? 1 : 0;
  const CharacterKind kind = character_kind(text[end]);
  while (end < text.size() && character_kind(text[end]) == kind) ++end;
  // The last of several spaces is left for the word after them.
  return kind == CharacterKind::kSpace && end > 1 && end < text.size() ? end - 1 : end;
}

}  // namespace

std::vector<std::string> split_as_gpt2(std::string_view text) {
  const std::u32string points = to_code_points(text);
  std::vector<std::string> stretches;
  for (std::u32string_view rest = points; !rest.empty();) {
    const size_t length = first_stretch(rest);
    stretches.push_back(to_utf8(rest.substr(0, length)));
    rest.remove_prefix(length);
  }
  return stretches;
}

Gpt2Bpe::Gpt2Bpe(Merges merges, std::string_view encoder_json, const std::string& where)
    : merges_(std::move(merges)) {
  std::vector<std::string> needed(byte_characters().begin(), byte_characters().end());
  std::ranges::sort(needed);
  needed.insert(needed.end(), merges_.results().begin(), merges_.results().end());
  if (encoder_json.empty()) {
    for (int64_t number = 0; number < std::ssize(needed); ++number) add(needed[number], number);
    add("<|endoftext|>", std::ssize(needed));
    return;
  }
  const auto refusal = [&](std::string what) {
    return UserError(
        {std::move(what), where, "name an encoder.json and the vocab.bpe that came with it"});
  };
  const auto numbers = nlohmann::json::parse(encoder_json, nullptr, /*allow_exceptions=*/false);
  if (!numbers.is_object() || !std::ranges::all_of(numbers, &nlohmann::json::is_number_integer)) {
    throw refusal("encoder.json is not a JSON object that gives each piece a number");
  }
  for (const auto& entry : numbers.items()) add(entry.key(), entry.value().get<int64_t>());
  for (const std::string& piece : needed) {
    if (!symbols_.contains(piece))
      throw refusal(fmt::format("encoder.json lacks the piece '{}'", piece));
  }
}

void Gpt2Bpe::add(const std::string& piece, int64_t number) {
  const std::string symbol = std::to_string(number);
  if (symbols_.try_emplace(piece, symbol).second) pieces_.emplace(symbol, piece);
}

std::optional<std::string> Gpt2Bpe::symbol_of(const std::string& piece) const {
  const auto found = symbols_.find(piece);
  return found == symbols_.end() ? std::nullopt : std::optional(found->second);
}

std::string Gpt2Bpe::encode(std::string_view text) const {
  std::string symbols;
  for (const std::string& stretch : split_as_gpt2(text)) {
    std::vector<std::string> bytes;
    for (const char byte : stretch) bytes.push_back(byte_characters()[static_cast<uint8_t>(byte)]);
    for (const std::string& piece : merges_.apply(std::move(bytes))) {
      symbols.append(symbols.empty() ? "" : " ").append(symbols_.at(piece));
    }
  }
  return symbols;
}

std::string Gpt2Bpe::decode(std::string_view symbols) const {
  std::string bytes;
  for (const std::string_view symbol : split_fields(symbols)) {
    const auto found = pieces_.find(symbol);
    bytes += found == pieces_.end() ? std::string(symbol) : bytes_of_piece(found->second);
  }
  return to_utf8(to_code_points(bytes));
}

}  // namespace fairtrain::text
