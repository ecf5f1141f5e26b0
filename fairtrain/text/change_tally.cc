#include "fairtrain/text/change_tally.h"

#include <algorithm>
#include <array>
#include <set>

#include <fmt/ranges.h>

#include "fairtrain/base/printable.h"

namespace fairtrain::text {
namespace {

constexpr size_t kMostExamplesCounted = 1000;

struct Heading {
  std::string_view words;
  size_t examples_shown;
};

/// In the order of Change::Kind.
constexpr auto kHeadings = std::to_array<Heading>({{"Unicode form changed", 3},
                                                   {"case changed", 3},
                                                   {"annotations removed", 8},
                                                   {"punctuation removed", 40},
                                                   {"apostrophes unified", 8},
                                                   {"invisible marks removed", 8},
                                                   {"other spaces replaced", 8},
                                                   {"marks kept inside words", 40}});

std::string code_point_names(std::u32string_view points) {
  std::vector<std::string> names;
  for (const char32_t point : points) names.push_back(fmt::format("U+{:04X}", uint32_t{point}));
  return fmt::format("{}", fmt::join(names, " "));
}

/// Two forms of a word look alike, so the code points in which they differ are named.
std::string describe_forms(const Change& change) {
  std::u32string before = to_code_points(change.before), after = to_code_points(change.after);
  while (!before.empty() && !after.empty() && before.back() == after.back()) {
    before.pop_back();
    after.pop_back();
  }
  const size_t same = std::ranges::mismatch(before, after).in1 - before.begin();
  return fmt::format("{} [{} -> {}]", shortened(change.after, 60),
                     code_point_names(before.substr(same, 4)),
                     code_point_names(after.substr(same, 4)));
}

std::string describe_change(const Change& change) {
  using enum Change::Kind;
  if (change.kind == kUnicodeForm) return describe_forms(change);
  if (change.kind == kInvisibleRemoved || change.kind == kSpaceUnified) {
    return code_point_names(to_code_points(change.before));
  }
  if (change.after.empty()) return shortened(change.before, 60);
  return fmt::format("{} -> {}", shortened(change.before, 60), shortened(change.after, 60));
}

}  // namespace

void ChangeTally::add(std::span<const Change> changes, const std::string& where) {
  std::set<Change::Kind> seen;
  for (const Change& change : changes) {
    OfOneKind& tally = kinds_[change.kind];
    if (seen.insert(change.kind).second && tally.transcripts++ == 0) tally.first_where = where;
    const std::string example = describe_change(change);
    if (tally.examples.size() < kMostExamplesCounted || tally.examples.contains(example)) {
      ++tally.examples[example];
    }
  }
}

std::string ChangeTally::summary() const {
  std::string lines;
  for (const auto& [kind, tally] : kinds_) {
    const Heading& heading = kHeadings.at(static_cast<size_t>(kind));
    std::vector<std::pair<std::string, int64_t>> ranked(tally.examples.begin(),
                                                        tally.examples.end());
    std::ranges::stable_sort(ranked, std::greater(), &std::pair<std::string, int64_t>::second);
    lines += fmt::format("{}: {} transcripts, first {}\n", heading.words, tally.transcripts,
                         tally.first_where);
    for (size_t i = 0; i < std::min(ranked.size(), heading.examples_shown); ++i) {
      lines += "  " + ranked[i].first;
      // Only the first word of a transcript is listed for its case, so a count would mislead.
      if (kind != Change::Kind::kCase) lines += fmt::format(" ({})", ranked[i].second);
    }
    lines += ranked.size() > heading.examples_shown ? "  and others\n" : "\n";
  }
  return printable(lines, "\n");
}

}  // namespace fairtrain::text
