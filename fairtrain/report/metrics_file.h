#pragma once

#include <cstdint>
#include <filesystem>

#include "fairtrain/base/report_file.h"
#include "fairtrain/report/record.h"

namespace fairtrain::report {

/// A run's metrics.jsonl.
class MetricsFile {
 public:
  /// Keeps the first `lines` lines: those written up to the checkpoint that the run starts from.
  /// Later ones describe updates that will be made again, and move to metrics.superseded.jsonl.
  MetricsFile(const std::filesystem::path& folder, int64_t lines);

  /// A failure to write costs one warning, and the line.
  void append(const Record& record);

  int64_t lines() const { return lines_; }

 private:
  int64_t lines_;
  ReportFile file_;
};

}  // namespace fairtrain::report
