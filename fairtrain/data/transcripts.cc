#include "fairtrain/data/transcripts.h"

#include <algorithm>
#include <array>
#include <map>
#include <unordered_map>

#include <fmt/ranges.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/printable.h"
#include "fairtrain/base/pulse.h"
#include "fairtrain/text/fields.h"
#include "fairtrain/text/unicode.h"

namespace fairtrain::data {
namespace {

namespace fs = std::filesystem;

using Counts = std::map<std::string, int64_t>;

struct Occurrences {
  int64_t count = 0;
  int64_t first_line = 0;

  void add(int64_t line) {
    if (count++ == 0) first_line = line;
  }
};

/// How often each field of a label file occurs. Millions of lines take a few seconds.
std::unordered_map<std::string, Occurrences> count_fields(const fs::path& file) {
  std::unordered_map<std::string, Occurrences> fields;
  // Most fields are one ASCII letter, which needs no hashing.
  std::array<Occurrences, 256> single_bytes{};
  const auto is_space = [](char byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); };
  for_each_line(file, [&](std::string_view line, int64_t number) {
    for (size_t start = 0, end = 0; start < line.size(); start = ++end) {
      while (end < line.size() && !is_space(line[end])) ++end;
      if (end == start + 1) {
        single_bytes[static_cast<unsigned char>(line[start])].add(number);
      } else if (end > start) {
        fields[std::string(line.substr(start, end - start))].add(number);
      }
    }
  });
  for (size_t byte = 0; byte < single_bytes.size(); ++byte) {
    if (single_bytes[byte].count > 0) fields[{static_cast<char>(byte)}] = single_bytes[byte];
  }
  return fields;
}

/// Logs the symbols that the dictionary lacks, or throws if they are over 1% of the `total`.
/// `where` is the first line with such a symbol.
void report_unknown(const Counts& unknown, int64_t total, const std::string& where,
                    const text::Dictionary& dictionary) {
  std::vector<std::pair<std::string, int64_t>> ranked(unknown.begin(), unknown.end());
  std::ranges::stable_sort(ranked, std::greater(), &std::pair<std::string, int64_t>::second);
  int64_t count = 0;
  std::vector<std::string> commonest;
  for (const auto& [symbol, times] : ranked) {
    count += times;
    if (commonest.size() < 8)
      commonest.push_back(fmt::format("'{}' ({})", shortened(symbol, 60), times));
  }
  const double percent = 100.0 * count / total;
  const std::string what =
      fmt::format("{:.2f}% of the symbols are not in the dictionary; the commonest: {}", percent,
                  fmt::join(commonest, ", "));
  if (percent <= 1) {
    log::notice("{}: {}. They count as <unk>", where, what);
    return;
  }
  const auto known_in = [&](text::LetterCase letter_case) {
    return dictionary.find(text::with_case(ranked.front().first, letter_case)).has_value();
  };
  using enum text::LetterCase;
  throw UserError(
      {.what = what,
       .where = where,
       .fix = known_in(kUpper) || known_in(kLower)
                  ? "the labels and the dictionary differ in case; convert one of them"
                  : "add them to the dictionary, and check that the labels' symbols "
                    "are separated by spaces. For SentencePiece, train it on text that has them"});
}

}  // namespace

Transcripts::Transcripts(const fs::path& file, const Manifest& manifest,
                         text::Dictionary dictionary, std::optional<text::PieceModel> pieces,
                         text::LetterCase letter_case)
    : lines_(open_labels(file, manifest)),
      dictionary_(std::move(dictionary)),
      pieces_(std::move(pieces)),
      letter_case_(letter_case) {}

std::string Transcripts::symbols(const std::string& text) const {
  return pieces_ ? pieces_->split(text::with_case(text, letter_case_)) : text;
}

std::vector<int32_t> Transcripts::encode(int64_t row, std::string_view line) const {
  std::vector<int32_t> transcript;
  for (const int64_t index : dictionary_.encode(line)) {
    if (index == text::Dictionary::kBlank) {
      throw UserError({.what = "a transcript contains <s>, which is CTC's blank",
                       .where = fmt::format("{}:{}", lines_.path().string(), row + 1),
                       .fix = "remove it"});
    }
    // As in fairseq, padding and end symbols are no part of a target.
    if (index != text::Dictionary::kPad && index != text::Dictionary::kEnd) {
      transcript.push_back(static_cast<int32_t>(index));
    }
  }
  return transcript;
}

std::vector<int64_t> Transcripts::audit(std::span<const int64_t> rows) const {
  std::vector<int64_t> frames;
  audit(rows, [&](std::span<const int32_t> symbols) { frames.push_back(frames_needed(symbols)); });
  return frames;
}

void Transcripts::audit(std::span<const int64_t> rows,
                        const std::function<void(std::span<const int32_t>)>& visit) const {
  for (const int64_t row : rows) {
    visit((*this)[row]);
    pulse::beat();
  }
  Counts unknown;
  int64_t total = 0, first_unknown_line = INT64_MAX;
  for (const auto& [field, occurrences] : count_fields(lines_.path())) {
    const std::string spelled = symbols(field);
    total += occurrences.count * std::ssize(encode(occurrences.first_line - 1, spelled));
    for (const std::string_view symbol : text::split_fields(spelled)) {
      if (dictionary_.find(symbol)) continue;
      unknown[std::string(symbol)] += occurrences.count;
      first_unknown_line = std::min(first_unknown_line, occurrences.first_line);
    }
  }
  if (total == 0) {
    throw UserError({.what = "every transcript is empty",
                     .where = lines_.path().string(),
                     .fix = "write each utterance's symbols on its line"});
  }
  if (unknown.empty()) return;
  report_unknown(unknown, total, fmt::format("{}:{}", lines_.path().string(), first_unknown_line),
                 dictionary_);
}

int64_t frames_needed(std::span<const int32_t> transcript) {
  int64_t frames = std::ssize(transcript);
  for (size_t i = 1; i < transcript.size(); ++i) frames += transcript[i] == transcript[i - 1];
  return frames;
}

}  // namespace fairtrain::data
