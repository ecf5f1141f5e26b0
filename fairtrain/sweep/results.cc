#include "fairtrain/sweep/results.h"

#include <algorithm>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/config/hydra/override.h"
#include "fairtrain/config/hydra/scanner.h"
#include "fairtrain/config/scalar.h"

namespace fairtrain::sweep {
namespace {

using config::Value;

constexpr size_t kScoreColumn = 3;

std::optional<BestScore> score_in(std::string_view line, const std::string& metric) {
  try {
    const Value record = config::parse_yaml(line, "");
    const Value* score = record.child(metric);
    const Value* update = record.child("num_updates");
    if (score == nullptr || !as_number(*score) || update == nullptr || !update->get<int64_t>()) {
      return std::nullopt;
    }
    return BestScore{*as_number(*score), *update->get<int64_t>()};
  } catch (const UserError&) {
    return std::nullopt;  // A job that was killed may have left half a line.
  }
}

bool is_better(const BestScore& a, const BestScore& b, bool maximize) {
  return maximize ? a.value > b.value : a.value < b.value;
}

std::string plain_text(const Value& cell) {
  if (cell.is_null()) return "";
  return cell.get<std::string>() != nullptr ? to_text(cell) : to_override_text(cell);
}

std::string csv_cell(const Value& cell) {
  std::string text = plain_text(cell);
  if (cell.get<std::string>() == nullptr && !cell.is_container()) return text;
  config::Scanner start(text);
  start.take_while(" \n");
  const std::string_view guard = start.at_any("=+-@\t\r") ? "'" : "";
  return fmt::format(R"("{}{}")", guard, replace_all(text, "\"", "\"\""));
}

size_t width_of(std::string_view text) {
  const auto starts_character = [](unsigned char byte) { return (byte & 0xC0U) != 0x80U; };
  return std::ranges::count_if(text, starts_character);
}

}  // namespace

std::optional<BestScore> read_best_score(const std::filesystem::path& folder,
                                         const std::string& subset, const std::string& metric,
                                         bool maximize) {
  const std::filesystem::path file = folder / "metrics.jsonl";
  std::optional<BestScore> best;
  if (std::error_code ignored; !std::filesystem::is_regular_file(file, ignored)) return best;
  const std::string start = fmt::format(R"({{"split": {},)", to_json(Value(subset)));
  for_each_line(file, [&](std::string_view line, int64_t /*number*/) {
    const auto score = line.starts_with(start) ? score_in(line, metric) : std::nullopt;
    if (score && (!best || is_better(*score, *best, maximize))) best = score;
  });
  return best;
}

ResultTable::ResultTable(std::vector<JobResult> jobs, const std::vector<std::string>& keys,
                         const std::string& metric, bool maximize) {
  std::vector<std::string> header{"rank", "job", "status", "best_" + metric, "num_updates"};
  header.insert(header.end(), keys.begin(), keys.end());
  header.emplace_back("folder");
  rows_.emplace_back(header.begin(), header.end());

  std::ranges::stable_sort(jobs, [maximize](const JobResult& a, const JobResult& b) {
    return a.best && (!b.best || is_better(*a.best, *b.best, maximize));
  });
  for (const JobResult& job : jobs) {
    std::vector<Value> row{Value(), Value(job.number), Value(job.status), Value(), Value()};
    if (job.best) {
      row.front() = Value(static_cast<int64_t>(rows_.size()));
      row[kScoreColumn] = Value(job.best->value);
      row.back() = Value(job.best->update);
    }
    for (const Value& value : job.values) {
      row.push_back(value.is_null() ? Value(std::string("null")) : value);
    }
    row.emplace_back(job.folder);
    rows_.push_back(std::move(row));
  }
}

std::string ResultTable::text() const {
  std::vector<std::string> lines(rows_.size());
  for (size_t column = 0; column < rows_.front().size(); ++column) {
    size_t width = 0;
    for (const std::string& line : lines) width = std::max(width, width_of(line));
    for (size_t row = 0; row < rows_.size(); ++row) {
      const Value& cell = rows_[row][column];
      const double* score = column == kScoreColumn ? cell.get<double>() : nullptr;
      if (column > 0) lines[row].append(width + 2 - width_of(lines[row]), ' ');
      lines[row] += score != nullptr ? fmt::format("{:.3f}", *score)
                    : cell.is_null() ? "-"
                                     : plain_text(cell);
    }
  }
  std::string text;
  for (const std::string& line : lines) text += line + '\n';
  return text;
}

std::string ResultTable::csv() const {
  std::string text;
  for (const std::vector<Value>& row : rows_) {
    for (const Value& cell : row) text += csv_cell(cell) + ',';
    text.back() = '\n';
  }
  return text;
}

}  // namespace fairtrain::sweep
