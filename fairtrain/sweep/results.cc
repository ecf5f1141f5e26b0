#include "fairtrain/sweep/results.h"

#include <algorithm>
#include <cstdlib>
#include <set>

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

/// The updates whose models the log calls collapsed. Release 0.1.0 recorded that nowhere else.
std::set<int64_t> collapses_in_log(const std::filesystem::path& file) {
  constexpr std::string_view kWarning = "[WARNING] - the model of update ";
  std::set<int64_t> updates;
  if (!is_file(file)) return updates;
  for_each_line(file, [&](std::string_view line, int64_t /*number*/) {
    const size_t at = line.find(kWarning);
    if (at == std::string_view::npos || line.find(" is not ranked") == std::string_view::npos)
      return;
    updates.insert(
        std::strtoll(std::string(line.substr(at + kWarning.size())).c_str(), nullptr, 10));
  });
  return updates;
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

Standing read_standing(const run::Recipe& job, const train::Ranking& ranking) {
  const std::filesystem::path file = job.save_folder() / "metrics.jsonl";
  const std::vector<std::string>& subsets = job.options.dataset.valid_subsets;
  Standing standing;
  if (subsets.empty() || !is_file(file)) return standing;
  const std::set<int64_t> logged = collapses_in_log(job.run_folder / "hydra_train.log");
  const std::string start = fmt::format(R"({{"split": {},)", to_json(Value(subsets.front())));
  for_each_line(file, [&](std::string_view line, int64_t /*number*/) {
    if (!line.starts_with(start)) return;
    const auto score = score_in(line, ranking.metric);
    standing.collapsed = score_in(line, "collapsed") || (score && logged.contains(score->update));
    if (!score || standing.collapsed) return;
    if (!standing.best || is_better(*score, *standing.best, ranking.maximize))
      standing.best = score;
  });
  if (standing.collapsed) standing.best.reset();
  return standing;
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
