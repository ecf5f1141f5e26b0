#include "fairtrain/data/transcripts.h"

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include <fmt/ranges.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/log.h"

namespace fairtrain::data {
namespace {

namespace fs = std::filesystem;

using Counts = std::map<std::string, int64_t>;

void report_unknown(const Counts& unknown, size_t total, const fs::path& file,
                    const text::Dictionary& dictionary) {
  std::vector<std::pair<std::string, int64_t>> ranked(unknown.begin(), unknown.end());
  std::ranges::stable_sort(ranked, std::greater(), &std::pair<std::string, int64_t>::second);
  int64_t count = 0;
  std::vector<std::string> commonest;
  for (const auto& [symbol, times] : ranked) {
    count += times;
    if (commonest.size() < 8) commonest.push_back(fmt::format("'{}' ({})", symbol, times));
  }
  const double percent = 100.0 * count / total;
  const std::string what =
      fmt::format("{:.2f}% of the symbols are not in the dictionary; the commonest: {}", percent,
                  fmt::join(commonest, ", "));
  if (percent <= 1) {
    log::notice("{}: {}. They count as <unk>", file.string(), what);
    return;
  }
  std::string other_case = ranked.front().first;
  for (char& letter : other_case) {
    const auto code = static_cast<unsigned char>(letter);
    letter = static_cast<char>(std::islower(code) != 0 ? std::toupper(code) : std::tolower(code));
  }
  throw UserError({.what = what,
                   .where = file.string(),
                   .fix = dictionary.find(other_case)
                              ? "the labels and the dictionary differ in case; convert one of them"
                              : "add them to the dictionary, and check that the labels' symbols "
                                "are separated by spaces"});
}

}  // namespace

Transcripts::Transcripts(const fs::path& file, const Manifest& manifest,
                         const text::Dictionary& dictionary) {
  Counts unknown;
  for (const std::string& line : read_labels(file, manifest)) {
    const std::vector<int64_t> indices = dictionary.encode(line);
    if (std::ranges::count(indices, text::Dictionary::kUnknown) > 0) {
      std::istringstream symbols(line);
      for (std::string symbol; symbols >> symbol;) {
        if (!dictionary.find(symbol)) ++unknown[symbol];
      }
    }
    for (const int64_t index : indices) {
      if (index == text::Dictionary::kBlank) {
        throw UserError({.what = "a transcript contains <s>, which is CTC's blank",
                         .where = fmt::format("{}:{}", file.string(), bounds_.size()),
                         .fix = "remove it"});
      }
      // As in fairseq, padding and end symbols are no part of a target.
      if (index != text::Dictionary::kPad && index != text::Dictionary::kEnd) {
        symbols_.push_back(static_cast<int32_t>(index));
      }
    }
    bounds_.push_back(symbols_.size());
  }
  if (symbols_.empty()) {
    throw UserError({.what = "every transcript is empty",
                     .where = file.string(),
                     .fix = "write each utterance's symbols on its line"});
  }
  if (!unknown.empty()) report_unknown(unknown, symbols_.size(), file, dictionary);
}

int64_t frames_needed(std::span<const int32_t> transcript) {
  int64_t frames = std::ssize(transcript);
  for (size_t i = 1; i < transcript.size(); ++i) frames += transcript[i] == transcript[i - 1];
  return frames;
}

fs::path find_manifest(const fs::path& folder, std::string_view subset, std::string_view option) {
  fs::path file = folder / fmt::format("{}.tsv", subset);
  if (fs::exists(file)) return file;
  std::set<std::string> present;
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
    if (entry.path().extension() == ".tsv") present.insert(entry.path().stem().string());
  }
  throw UserError({.what = fmt::format("there is no manifest for the subset '{}'", subset),
                   .where = file.string(),
                   .fix = present.empty() ? "name the folder that holds the .tsv manifests"
                                          : fmt::format("set {} to one that exists: {}", option,
                                                        fmt::join(present, ", "))});
}

}  // namespace fairtrain::data
