#include "fairtrain/text/merges.h"

#include <functional>
#include <numeric>
#include <queue>

#include "fairtrain/base/error.h"
#include "fairtrain/base/printable.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/text/fields.h"

namespace fairtrain::text {

Merges::Merges(std::string_view text, const std::string& where) {
  constexpr const char* kNameTheMerges =
      "name the file of merges, such as vocab.bpe, merges.txt or bpe.codes";
  int64_t number = 0, ending_in_numbers = 0;
  for (const std::string_view line : split_at(text, '\n')) {
    const std::vector<std::string_view> fields = split_fields(line);
    if (++number == 1 && line.starts_with("#version")) continue;
    if (fields.empty()) continue;
    if (fields.size() != 2 && !(fields.size() == 3 && parse_count(fields[2]))) {
      throw UserError(
          {.what = fmt::format("expected the two symbols of a merge, found '{}'", shortened(line)),
           .where = fmt::format("{}:{}", where, number),
           .fix = kNameTheMerges});
    }
    ranks_.try_emplace(fmt::format("{} {}", fields[0], fields[1]), std::ssize(results_));
    results_.push_back(fmt::format("{}{}", fields[0], fields[1]));
    ending_in_numbers += parse_count(fields[1]) ? 1 : 0;
  }
  if (ending_in_numbers < std::ssize(results_)) return;
  throw UserError({results_.empty()
                       ? "the file of merges is empty"
                       : "this is a list of words with their counts, and not of merges",
                   where, kNameTheMerges});
}

std::vector<std::string> Merges::apply(std::vector<std::string> symbols) const {
  // The symbols form a linked list, and a queue holds the pairs that may join. So a very long word
  // takes no quadratic time. A symbol that has joined its left neighbour is empty.
  const int64_t count = std::ssize(symbols);
  std::vector<int64_t> next(count), previous(count);
  std::iota(next.begin(), next.end(), 1);
  std::iota(previous.begin(), previous.end(), -1);
  const auto rank_at = [&](int64_t left) -> int64_t {
    if (left < 0 || next[left] == count || symbols[left].empty()) return -1;
    const auto found = ranks_.find(symbols[left] + ' ' + symbols[next[left]]);
    return found == ranks_.end() ? -1 : found->second;
  };
  using Pair = std::pair<int64_t, int64_t>;  // Its rank, and its left symbol.
  std::priority_queue<Pair, std::vector<Pair>, std::greater<>> pairs;
  std::vector<int64_t> changed(count);
  std::iota(changed.begin(), changed.end(), 0);
  while (true) {
    for (const int64_t left : changed) {
      if (const int64_t rank = rank_at(left); rank >= 0) pairs.emplace(rank, left);
    }
    if (pairs.empty()) break;
    changed.clear();
    for (const int64_t rank = pairs.top().first; !pairs.empty() && pairs.top().first == rank;
         pairs.pop()) {
      const int64_t left = pairs.top().second;
      if (rank_at(left) != rank) continue;
      symbols[left] += symbols[next[left]];
      symbols[next[left]].clear();
      next[left] = next[next[left]];
      if (next[left] < count) previous[next[left]] = left;
      changed.insert(changed.end(), {previous[left], left});
    }
  }
  std::erase(symbols, "");
  return symbols;
}

}  // namespace fairtrain::text
