// Myers' bit-parallel algorithm. The table of distances has a row for each prefix of the hypothesis
// and a column for each prefix of the reference. Neighbours in a row differ by at most 1, so a row
// is two bits a column, and 64 columns advance at once.

#include "fairtrain/text/edit_distance.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace fairtrain::text {
namespace {

constexpr size_t kBlockColumns = 64;

/// Where each column is 1 more, or 1 less, than the column to its left.
struct Differences {
  uint64_t rises = ~uint64_t{0};
  uint64_t falls = 0;
};

using TableRow = std::vector<Differences>;

/// `column` is counted from 1.
bool has_bit(const TableRow& row, uint64_t Differences::* bits, size_t column) {
  return ((row[(column - 1) / kBlockColumns].*bits >> ((column - 1) % kBlockColumns)) & 1U) != 0;
}

template <class Unit>
class DistanceTable {
 public:
  DistanceTable(std::span<const Unit> hypothesis, std::span<const Unit> reference)
      : hypothesis_(hypothesis), columns_(reference.size()) {
    for (size_t i = 0; i < reference.size(); ++i) {
      std::vector<Match>& matches = matches_[reference[i]];
      const size_t block = i / kBlockColumns;
      if (matches.empty() || matches.back().block != block) matches.push_back({block, 0});
      matches.back().columns |= uint64_t{1} << (i % kBlockColumns);
    }
  }

  int64_t distance() const {
    TableRow row = top_row();
    for (const Unit& unit : hypothesis_) advance(row, unit);
    int64_t distance = std::ssize(hypothesis_);
    for (size_t column = 1; column <= columns_; ++column) {
      if (has_bit(row, &Differences::rises, column)) ++distance;
      if (has_bit(row, &Differences::falls, column)) --distance;
    }
    return distance;
  }

  /// Appends the steps of the alignment, last first.
  void trace_back(std::vector<EditStep>& steps) const {
    const size_t column = trace_back(top_row(), hypothesis_, columns_, steps);
    steps.insert(steps.end(), column, EditStep::kDelete);
  }

 private:
  /// The columns of one block at which the reference has a unit.
  struct Match {
    size_t block;
    uint64_t columns;
  };

  static constexpr size_t kMostRowsHeld = 256;

  TableRow top_row() const { return TableRow((columns_ + kBlockColumns - 1) / kBlockColumns); }

  /// Turns `row` into the next one, whose hypothesis ends in `unit`.
  void advance(TableRow& row, const Unit& unit) const {
    std::span<const Match> matches;
    if (const auto found = matches_.find(unit); found != matches_.end()) matches = found->second;
    uint64_t grew_before = 1, shrank_before = 0;
    for (size_t block = 0; block < row.size(); ++block) {
      uint64_t equal = shrank_before;
      if (!matches.empty() && matches.front().block == block) {
        equal |= matches.front().columns;
        matches = matches.subspan(1);
      }
      auto& [rises, falls] = row[block];
      const uint64_t same_as_diagonal = (((equal & rises) + rises) ^ rises) | equal | falls;
      // `grew` and `shrank` compare each cell with the cell above it.
      uint64_t grew = falls | ~(same_as_diagonal | rises), shrank = same_as_diagonal & rises;
      grew = grew << 1U | std::exchange(grew_before, grew >> 63U);
      shrank = shrank << 1U | std::exchange(shrank_before, shrank >> 63U);
      rises = shrank | ~(same_as_diagonal | grew);
      falls = grew & same_as_diagonal;
    }
  }

  /// Walks up from `column` of the row that `units` lead to from `top`, and returns the column at
  /// which it reaches `top`. Rows that are too many to hold are computed again, half at a time.
  size_t trace_back(TableRow top, std::span<const Unit> units, size_t column,
                    std::vector<EditStep>& steps) const {
    top.resize((column + kBlockColumns - 1) / kBlockColumns);
    if (units.size() > kMostRowsHeld) {
      const size_t half = units.size() / 2;
      TableRow middle = top;
      for (const Unit& unit : units.first(half)) advance(middle, unit);
      column = trace_back(std::move(middle), units.subspan(half), column, steps);
      return trace_back(std::move(top), units.first(half), column, steps);
    }
    std::vector<TableRow> rows = {top};
    for (const Unit& unit : units) {
      advance(top, unit);
      rows.push_back(top);
    }
    for (size_t row = units.size(); row > 0;) {
      EditStep step = EditStep::kPair;
      if (column > 0 && has_bit(rows[row], &Differences::rises, column)) {
        step = EditStep::kDelete;
      } else if (column == 0 || has_bit(rows[row - 1], &Differences::falls, column)) {
        step = EditStep::kInsert;
      }
      if (step != EditStep::kInsert) --column;
      if (step != EditStep::kDelete) --row;
      steps.push_back(step);
    }
    return column;
  }

  std::span<const Unit> hypothesis_;
  size_t columns_;
  std::unordered_map<Unit, std::vector<Match>> matches_;
};

}  // namespace

int64_t edit_distance(std::span<const int64_t> hypothesis, std::span<const int64_t> reference) {
  return DistanceTable(hypothesis, reference).distance();
}

int64_t edit_distance(std::span<const std::string_view> hypothesis,
                      std::span<const std::string_view> reference) {
  return DistanceTable(hypothesis, reference).distance();
}

std::vector<EditStep> edit_steps(std::span<const std::string_view> hypothesis,
                                 std::span<const std::string_view> reference) {
  // A common beginning and end are matched first, which also decides some ties.
  const size_t beginning = std::ranges::mismatch(hypothesis, reference).in1 - hypothesis.begin();
  hypothesis = hypothesis.subspan(beginning);
  reference = reference.subspan(beginning);
  std::vector<EditStep> steps;
  while (!hypothesis.empty() && !reference.empty() && hypothesis.back() == reference.back()) {
    hypothesis = hypothesis.first(hypothesis.size() - 1);
    reference = reference.first(reference.size() - 1);
    steps.push_back(EditStep::kPair);
  }
  DistanceTable(hypothesis, reference).trace_back(steps);
  steps.insert(steps.end(), beginning, EditStep::kPair);
  std::ranges::reverse(steps);
  return steps;
}

}  // namespace fairtrain::text
