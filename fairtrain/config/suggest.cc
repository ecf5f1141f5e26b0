#include "fairtrain/config/suggest.h"

#include <algorithm>
#include <numeric>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "fairtrain/base/strings.h"
#include "fairtrain/config/hydra/scanner.h"

namespace fairtrain::config {
namespace {

/// Insertions, deletions, substitutions and swaps of neighbours that turn `a` into `b`.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> older(b.size() + 1);
  std::vector<size_t> old(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(old);
    old.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row.back();
}

std::string_view last_key(std::string_view path) { return path.substr(path.rfind('.') + 1); }

}  // namespace

std::string did_you_mean(std::string_view word, const std::vector<std::string>& names) {
  const std::string typed = lower_case(excerpt(word));
  const size_t tolerance = std::max<size_t>(1, last_key(typed).size() / 3);
  const std::string* best = nullptr;
  std::pair<size_t, size_t> best_score;
  for (const std::string& name : names) {
    const size_t in_key = edit_distance(last_key(typed), lower_case(last_key(name)));
    if (in_key > tolerance) continue;
    // The wrong group counts as two edits, however unlike the groups' names are.
    const size_t in_path = edit_distance(typed, lower_case(name));
    const std::pair score(std::min(in_path, in_key + 2), in_path);
    if (best == nullptr || score < best_score) {
      best = &name;
      best_score = score;
    }
  }
  return best != nullptr ? fmt::format("did you mean '{}'?", *best) : "";
}

std::string offer_choices(std::string_view word, const std::vector<std::string>& names) {
  const std::string guess = did_you_mean(word, names);
  return fmt::format("{}{} one of: {}", guess, guess.empty() ? "choose" : " Choose",
                     fmt::join(names, ", "));
}

}  // namespace fairtrain::config
