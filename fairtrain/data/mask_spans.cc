#include "fairtrain/data/mask_spans.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "fairtrain/base/error.h"

namespace fairtrain::data {
namespace {

using Positions = std::vector<int64_t>;

/// The positions from `start` up to, but without, `end`.
struct Span {
  int64_t start;
  int64_t end;

  int64_t size() const { return end - start; }
};

/// Rounds up or down at random, so that the mean count is exact.
int64_t draw_span_count(int64_t size, const SpanOptions& options, Random& random) {
  const double count = options.probability * size / options.length + random.uniform();
  return std::max(options.min_spans, static_cast<int64_t>(count));
}

int64_t draw_span_length(const SpanOptions& options, Random& random) {
  switch (options.selection) {
    case Selection::kUniform: {
      const auto shortest = static_cast<int64_t>(options.other);
      return shortest + random.below(2 * options.length + 1 - shortest);
    }
    case Selection::kNormal:
      return std::max<int64_t>(1, std::llrint(random.normal(options.length, options.other)));
    case Selection::kPoisson:
      return random.poisson(options.length);
    case Selection::kStatic:
      break;
  }
  return options.length;
}

/// Keeps `count` of the positions, chosen at random and in random order.
void keep_random(Positions& positions, int64_t count, Random& random) {
  for (int64_t i = 0; i < count; ++i) {
    std::swap(positions[i], positions[i + random.below(std::ssize(positions) - i)]);
  }
  positions.resize(count);
}

/// Spans with distinct starts. They may overlap, and may reach past the row's end.
std::vector<Span> place_freely(int64_t size, const std::vector<int64_t>& lengths, Random& random) {
  const int64_t count = std::ssize(lengths);
  Positions starts(std::max(size - std::ranges::min(lengths), count + 1));
  std::iota(starts.begin(), starts.end(), 0);
  keep_random(starts, count, random);
  std::vector<Span> spans(count);
  for (int64_t i = 0; i < count; ++i) spans[i] = {starts[i], starts[i] + lengths[i]};
  return spans;
}

/// Places spans without overlap: longest first, each in a free stretch drawn in proportion to its
/// size, until one finds no room.
std::vector<Span> place_apart(int64_t size, std::vector<int64_t> lengths, int64_t min_space,
                              Random& random) {
  std::ranges::sort(lengths, std::greater());
  const int64_t shortest = lengths.back();
  std::vector<Span> spans;
  std::vector<Span> gaps = {{0, size}};
  for (const int64_t length : lengths) {
    // A span never takes a gap's last position, so it needs one to spare even with no min_space.
    const auto weight = [&](const Span& gap) {
      return gap.size() - length >= std::max<int64_t>(min_space, 1) ? gap.size() : 0;
    };
    int64_t total = 0;
    for (const Span& gap : gaps) total += weight(gap);
    if (total == 0) break;
    auto chosen = gaps.begin();
    for (int64_t left = random.below(total); (left -= weight(*chosen)) >= 0;) ++chosen;
    const Span gap = *chosen;
    gaps.erase(chosen);

    const int64_t start = gap.start + random.below(gap.size() - length);
    spans.push_back({start, start + length});
    for (const Span rest :
         {Span{gap.start, start - min_space + 1}, Span{start + length + min_space, gap.end}}) {
      if (rest.size() > shortest) gaps.push_back(rest);
    }
  }
  return spans;
}

Positions draw_row(int64_t size, int64_t span_count, const SpanOptions& options, Random& random) {
  if (span_count == 0 || size <= 1) return {};
  std::vector<int64_t> lengths(span_count);
  for (int64_t& length : lengths) length = draw_span_length(options, random);
  if (std::ranges::max(lengths) == 0) lengths.front() = std::min(options.length, size - 1);

  std::vector<char> masked(size);
  for (const Span& span : options.no_overlap ? place_apart(size, lengths, options.min_space, random)
                                             : place_freely(size, lengths, random)) {
    for (int64_t i = span.start; i < std::min(span.end, size); ++i) masked[i] = 1;
  }
  Positions positions;
  for (int64_t i = 0; i < size; ++i) {
    if (masked[i] != 0) positions.push_back(i);
  }
  // fairseq can mask the whole of a short row, which leaves nothing to recognise.
  if (std::ssize(positions) == size) positions.pop_back();
  return positions;
}

}  // namespace

std::vector<Positions> draw_masks(std::span<const int64_t> lengths, const SpanOptions& options,
                                  RandomKey key) {
  std::vector<Positions> rows(lengths.size());
  if (options.probability <= 0 || rows.empty()) return rows;
  FT_CHECK(options.length > 0, "a mask span cannot have length {}", options.length);
  Random random(key);

  // In fairseq the rows of a batch without padding share one draw of the count.
  const bool padded = std::ranges::min(lengths) != std::ranges::max(lengths);
  int64_t span_count = 0;
  int64_t fewest_masked = INT64_MAX;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i == 0 || padded) span_count = draw_span_count(lengths[i], options, random);
    rows[i] = draw_row(lengths[i], span_count, options, random);
    fewest_masked = std::min<int64_t>(fewest_masked, std::ssize(rows[i]));
  }

  for (Positions& row : rows) {
    int64_t kept = options.same_count_per_row ? fewest_masked : std::ssize(row);
    kept -= std::llrint(kept * options.dropout);
    if (kept == std::ssize(row)) continue;
    keep_random(row, kept, random);
    std::ranges::sort(row);
  }
  return rows;
}

}  // namespace fairtrain::data
