#include "fairtrain/compare/history.h"

#include <cmath>

#include <nlohmann/json.hpp>

#include "fairtrain/base/files.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/config/scalar.h"

namespace fairtrain::compare {
namespace {

/// Returns whether `line` is a record.
bool add_record(std::string_view line, History& history) {
  const auto record = nlohmann::json::parse(line, nullptr, /*allow_exceptions=*/false);
  const auto split = record.find("split"), update = record.find("num_updates");
  if (split == record.end() || !split->is_string()) return false;
  if (update == record.end() || !update->is_number()) return false;
  const std::optional<int64_t> updates = config::whole_part(update->get<double>());
  if (!updates) return false;

  history.updates = *updates;
  const auto [entry, is_new] = history.splits.try_emplace(split->get<std::string>());
  auto& [name, curves] = *entry;
  if (is_new && name != kIntervalSplit && name != kEpochSplit) history.subsets.push_back(name);
  for (auto field = record.begin(); field != record.end(); ++field) {
    if (field == update || !(field->is_number() || field->is_null())) continue;
    curves[field.key()].push_back({history.updates, field->is_null() ? NAN : field->get<double>()});
  }
  return true;
}

}  // namespace

const Curve& History::curve(std::string_view split, const std::string& metric) const {
  static const Curve kEmpty;
  const auto curves = splits.find(split);
  if (curves == splits.end()) return kEmpty;
  const auto found = curves->second.find(metric);
  return found == curves->second.end() ? kEmpty : found->second;
}

History History::read(const std::filesystem::path& save_folder) {
  History history;
  if (!is_file(save_folder / kMetricsName)) return history;
  bool last_is_damaged = false;
  for_each_line(save_folder / kMetricsName, [&](std::string_view line, int64_t number) {
    if (trim(line).empty()) return;
    last_is_damaged = !add_record(line, history);
    if (last_is_damaged) history.damaged_lines.push_back(number);
  });
  if (last_is_damaged) history.damaged_lines.pop_back();
  return history;
}

}  // namespace fairtrain::compare
