#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace fairtrain::text {

/// The table of a byte-pair encoding: which neighbouring symbols join, and in what order.
class Merges {
 public:
  /// Reads lines of two symbols and perhaps a count, after an optional `#version` line. `where`
  /// names the file in errors. Throws UserError.
  Merges(std::string_view text, const std::string& where);

  /// Joins every occurrence of the pair that is listed first, again and again until none is listed.
  std::vector<std::string> apply(std::vector<std::string> symbols) const;

  /// What each merge gives, in the table's order.
  const std::vector<std::string>& results() const { return results_; }

 private:
  std::unordered_map<std::string, int64_t> ranks_;  ///< By the two symbols with a space between.
  std::vector<std::string> results_;
};

}  // namespace fairtrain::text
