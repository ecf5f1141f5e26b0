#include "fairtrain/report/reporter.h"

#include <unistd.h>

#include "fairtrain/base/log.h"
#include "fairtrain/report/formats.h"

namespace fairtrain::report {

ReportOptions ReportOptions::declare(config::Section& common) {
  config::Section section = common.incidental();
  const bool no_bar = section.option("no_progress_bar", false, "Draw no bar on a terminal.");
  const std::string name =
      section
          .optional<std::string>("log_format",
                                 "json, simple, tqdm (the bar, with summaries) or none. By "
                                 "default tqdm on a terminal, else simple.")
          .value_or("tqdm");
  section.require(name == "tqdm" || name == "json" || name == "simple" || name == "none",
                  "log_format", fmt::format("unknown log format '{}'", name),
                  "use json, simple, tqdm or none");
  Format format = Format::kSimple;
  if (name == "json") format = Format::kJson;
  if (name == "none") format = Format::kNone;
  if (name == "tqdm" && !no_bar && isatty(STDERR_FILENO) != 0) format = Format::kTqdm;
  return {
      .format = format,
      .progress_bar = !no_bar && format != Format::kNone,
      .log_file = section.paths().optional<std::string>(
          "log_file", "A further copy of the log. A relative path lies in the run's folder."),
      .tensorboard_folder = section.paths().optional<std::string>(
          "tensorboard_logdir",
          "A folder for TensorBoard's event files. A relative path lies in the run's folder."),
  };
}

void Reporter::open_metrics(const std::filesystem::path& folder, int64_t lines) {
  metrics_.emplace(folder, lines);
}

void Reporter::open_events(const std::filesystem::path& run_folder, int64_t updates_done) {
  const std::string folder = options_.tensorboard_folder.value_or("");
  if (!folder.empty()) events_.emplace(run_folder / folder, updates_done);
}

void Reporter::report(const Record& record) {
  if (metrics_) metrics_->append(record);
  if (events_) events_->append(record);
  print(record);
}

void Reporter::print(const Record& record) {
  using Format = ReportOptions::Format;
  if (record.kind == Record::Kind::kInterval) {
    if (const auto loss = record.find("loss")) latest_loss_ = fmt::format("loss {:.4g}", *loss);
    if (options_.format == Format::kTqdm) return;
  }
  if (options_.format == Format::kNone) return;
  log::write(log::Level::kInfo, record.split,
             options_.format == Format::kJson ? json_line(record) : simple_line(record));
  for (const std::string& line : detail_lines(record)) log::info("{}", line);
}

void Reporter::show_progress(int64_t epoch, int64_t updates, double done) {
  if (options_.run_has_end) time_left_.note(done);
  if (!options_.progress_bar) return;
  bar_.show(fmt::format("epoch {}, update {}", epoch, updates), done, latest_loss_);
}

}  // namespace fairtrain::report
