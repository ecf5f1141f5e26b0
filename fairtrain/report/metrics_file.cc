#include "fairtrain/report/metrics_file.h"

#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/report/formats.h"

namespace fairtrain::report {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kName = "metrics.jsonl";

/// Cuts the file after at most `lines` whole lines, and returns how many it has then.
int64_t keep_first_lines(const fs::path& folder, int64_t lines) {
  if (!is_file(folder / kName)) return 0;
  const std::string content = read_file(folder / kName);
  size_t end = 0;
  int64_t kept = 0;
  for (; kept < lines && content.find('\n', end) != std::string::npos; ++kept) {
    end = content.find('\n', end) + 1;
  }
  if (end < content.size()) {
    const size_t whole_lines = content.rfind('\n') + 1;
    ReportFile(folder / "metrics.superseded.jsonl").append(content.substr(end, whole_lines - end));
    std::error_code error;
    fs::resize_file(folder / kName, end, error);
    if (error) log::notice("cannot shorten {}: {}", (folder / kName).string(), error.message());
  }
  return kept;
}

}  // namespace

MetricsFile::MetricsFile(const fs::path& folder, int64_t lines)
    : lines_(keep_first_lines(folder, lines)), file_(folder / kName) {}

void MetricsFile::append(const Record& record) {
  if (file_.append(metrics_line(record) + "\n")) ++lines_;
  if (const std::string warning = file_.take_warning(); !warning.empty())
    log::notice("{}", warning);
}

}  // namespace fairtrain::report
