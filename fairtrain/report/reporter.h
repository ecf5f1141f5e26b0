#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "fairtrain/config/section.h"
#include "fairtrain/report/event_file.h"
#include "fairtrain/report/metrics_file.h"
#include "fairtrain/report/progress_bar.h"
#include "fairtrain/report/record.h"

namespace fairtrain::report {

struct ReportOptions {
  enum class Format { kTqdm, kJson, kSimple, kNone };

  Format format;
  bool progress_bar;
  std::optional<std::string> log_file;
  std::optional<std::string> tensorboard_folder;
  bool run_has_end = false;  ///< Whether a limit on updates, epochs or time is set.

  static ReportOptions declare(config::Section& common);
};

/// Takes a run's records to the console, to metrics.jsonl and to TensorBoard.
class Reporter {
 public:
  explicit Reporter(ReportOptions options) : options_(std::move(options)) {}

  /// Starts writing metrics.jsonl in `folder`, after its first `lines` lines. Only one rank calls
  /// it.
  void open_metrics(const std::filesystem::path& folder, int64_t lines);

  /// Starts writing TensorBoard's files, if the options ask for them. Only one rank calls it.
  void open_events(const std::filesystem::path& run_folder, int64_t updates_done);

  int64_t metrics_lines() const { return metrics_ ? metrics_->lines() : 0; }

  void report(const Record& record);

  /// Prints a record to the console only.
  void print(const Record& record);

  /// Updates the progress bar and the time left. `done` is the finished fraction of the run.
  void show_progress(int64_t epoch, int64_t updates, double done);

  /// The estimated time until the run ends, if it has an end.
  std::optional<double> seconds_left() const { return time_left_.seconds(); }

 private:
  ReportOptions options_;
  std::optional<MetricsFile> metrics_;
  std::optional<EventFiles> events_;
  ProgressBar bar_;
  TimeLeft time_left_;
  std::string latest_loss_;
};

}  // namespace fairtrain::report
