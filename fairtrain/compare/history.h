#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

/// What a run has logged to its metrics.jsonl.
namespace fairtrain::compare {

inline constexpr std::string_view kMetricsName = "metrics.jsonl";
inline constexpr std::string_view kIntervalSplit = "train_inner";
inline constexpr std::string_view kEpochSplit = "train";

struct Point {
  int64_t update;
  double value;  ///< NaN where the run logged a number that is not finite.
};

/// One metric of one split, in the order of the file.
using Curve = std::vector<Point>;

struct History {
  /// The curves by split, then by metric.
  std::map<std::string, std::map<std::string, Curve>, std::less<>> splits;
  std::vector<std::string> subsets;  ///< The validation splits, in the order of their first lines.
  int64_t updates = 0;               ///< The update of the last record.
  /// The numbers of the lines that are not records. The last line is never among them, since a run
  /// may be writing it, or have been killed as it did.
  std::vector<int64_t> damaged_lines;

  /// Empty if nothing was logged under these names.
  const Curve& curve(std::string_view split, const std::string& metric) const;

  /// Reads the metrics.jsonl in `save_folder`, if there is one. Throws UserError if it is
  /// unreadable.
  static History read(const std::filesystem::path& save_folder);
};

}  // namespace fairtrain::compare
