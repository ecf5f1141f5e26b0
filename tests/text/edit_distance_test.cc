#include "fairtrain/text/edit_distance.h"

#include <algorithm>

#include "fairtrain/base/random.h"
#include "tests/support/files.h"

namespace fairtrain::text {
namespace {

using Units = std::vector<std::string_view>;

/// The textbook algorithm, with the whole table and jiwer's order among equally cheap steps.
std::pair<int64_t, std::vector<EditStep>> align_by_table(const Units& hypothesis,
                                                         const Units& reference) {
  std::vector cost(hypothesis.size() + 1, std::vector<int64_t>(reference.size() + 1));
  for (size_t row = 0; row <= hypothesis.size(); ++row) {
    for (size_t i = 0; i <= reference.size(); ++i) {
      cost[row][i] = row == 0 || i == 0
                         ? static_cast<int64_t>(row + i)
                         : std::min({cost[row - 1][i] + 1, cost[row][i - 1] + 1,
                                     cost[row - 1][i - 1] +
                                         (hypothesis[row - 1] != reference[i - 1] ? 1 : 0)});
    }
  }
  std::vector<EditStep> steps;
  for (size_t row = hypothesis.size(), i = reference.size(); row + i > 0;) {
    if (i > 0 && cost[row][i] == cost[row][i - 1] + 1) {
      steps.push_back(EditStep::kDelete);
    } else if (i == 0 || cost[row - 1][i] < cost[row - 1][i - 1]) {
      steps.push_back(EditStep::kInsert);
    } else {
      steps.push_back(EditStep::kPair);
    }
    if (steps.back() != EditStep::kInsert) --i;
    if (steps.back() != EditStep::kDelete) --row;
  }
  std::ranges::reverse(steps);
  return {cost.back().back(), steps};
}

TEST(EditDistance, EqualsTheWholeTableAtEveryLength) {
  Random random(RandomKey(1));
  for (int trial = 0; trial < 120; ++trial) {
    // Few kinds of unit give many ties. The ends differ, so that the table covers all.
    const auto draw = [&](std::string_view end) {
      constexpr std::string_view kLetters = "abcdefgh";
      Units units(2 + random.below(trial < 110 ? 140 : 700), end);
      for (size_t i = 1; i + 1 < units.size(); ++i) {
        units[i] = kLetters.substr(random.below(1 + trial % 8), 1);
      }
      return units;
    };
    const Units hypothesis = draw("x"), reference = draw("y");
    const auto [distance, steps] = align_by_table(hypothesis, reference);
    ASSERT_EQ(edit_distance(hypothesis, reference), distance) << trial;
    ASSERT_EQ(edit_steps(hypothesis, reference), steps) << trial;
  }
}

}  // namespace
}  // namespace fairtrain::text
