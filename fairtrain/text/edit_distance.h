#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

/// Levenshtein's distance and alignment, in memory that is linear in the lengths.
namespace fairtrain::text {

enum class EditStep : uint8_t {
  kPair,    ///< A match or a substitution: takes a unit from each side.
  kInsert,  ///< Takes a unit of the hypothesis.
  kDelete,  ///< Takes a unit of the reference.
};

int64_t edit_distance(std::span<const int64_t> hypothesis, std::span<const int64_t> reference);
int64_t edit_distance(std::span<const std::string_view> hypothesis,
                      std::span<const std::string_view> reference);

/// The steps of a cheapest alignment, first to last. Among equally cheap ones it is jiwer's.
std::vector<EditStep> edit_steps(std::span<const std::string_view> hypothesis,
                                 std::span<const std::string_view> reference);

}  // namespace fairtrain::text
