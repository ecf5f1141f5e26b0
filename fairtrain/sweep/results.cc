#include "fairtrain/sweep/results.h"

#include <algorithm>

#include "fairtrain/base/strings.h"
#include "fairtrain/compare/columns.h"
#include "fairtrain/config/hydra/override.h"
#include "fairtrain/config/hydra/scanner.h"

namespace fairtrain::sweep {
namespace {

using config::Value;

constexpr size_t kScoreColumn = 3;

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

}  // namespace

compare::Standing read_standing(const run::Recipe& job, const train::Ranking& ranking) {
  const std::vector<std::string>& subsets = job.options.dataset.valid_subsets;
  if (subsets.empty()) return {};
  return compare::standing_of(compare::History::read(job.save_folder()),
                              compare::RunLog::read(job.run_folder),
                              {ranking.metric, subsets.front(), ranking.maximize});
}

ResultTable::ResultTable(std::vector<JobResult> jobs, const std::vector<std::string>& keys,
                         const std::string& metric, bool maximize) {
  std::vector<std::string> header{"rank", "job", "status", "best_" + metric, "num_updates"};
  header.insert(header.end(), keys.begin(), keys.end());
  header.emplace_back("folder");
  rows_.emplace_back(header.begin(), header.end());

  const compare::Score score{.maximize = maximize};
  std::ranges::stable_sort(jobs, [&score](const JobResult& a, const JobResult& b) {
    return a.best && (!b.best || score.better(a.best->value, b.best->value));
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
  compare::Cells cells;
  for (const std::vector<Value>& row : rows_) {
    std::vector<std::string>& texts = cells.emplace_back();
    for (const Value& cell : row) {
      const double* score = texts.size() == kScoreColumn ? cell.get<double>() : nullptr;
      texts.push_back(score != nullptr ? fmt::format("{:.3f}", *score)
                      : cell.is_null() ? "-"
                                       : plain_text(cell));
    }
  }
  return compare::in_columns(cells);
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
