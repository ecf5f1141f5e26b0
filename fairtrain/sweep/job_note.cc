#include "fairtrain/sweep/job_note.h"

#include <set>

#include <fmt/ranges.h>

#include "fairtrain/base/files.h"
#include "fairtrain/sweep/plan.h"

namespace fairtrain::sweep {
namespace {

constexpr std::string_view kNoteName = "sweep_job.yaml";

std::string note_entry(const std::filesystem::path& save_folder, std::string_view key) {
  const std::filesystem::path file = save_folder / kNoteName;
  if (!is_file(file)) return "";
  const config::Value note = config::parse_yaml(read_file(file), file.string());
  const config::Value* entry = note.child(key);
  return entry == nullptr || entry->is_null() ? "" : to_text(*entry);
}

}  // namespace

std::string JobNote::experiment_in(const std::filesystem::path& save_folder) {
  return note_entry(save_folder, "experiment");
}

bool JobNote::says_finished() const {
  const std::filesystem::path folder = recipe_.save_folder();
  const std::string experiment = experiment_in(folder);
  if (experiment == recipe_.digest) {
    // Release 0.1.0 recorded no data.
    const std::string data = note_entry(folder, "data");
    return note_entry(folder, "finished") == config_digest() &&
           (data.empty() || data == data_stamp());
  }
  if (experiment.empty() || !is_file(folder / "metrics.jsonl")) return false;
  throw UserError({.what = "a job's folder holds the run of a job with other options",
                   .where = folder.string(),
                   .fix = "delete that folder, or give this sweep its own hydra.sweep.dir and "
                          "checkpoint.save_dir"});
}

void JobNote::write(bool finished) const {
  using config::Value;
  make_folders(recipe_.save_folder());
  write_file(recipe_.save_folder() / kNoteName,
             to_yaml(Value(Value::Map{{"experiment", Value(recipe_.digest)},
                                      {"data", Value(data_stamp())},
                                      {"finished", finished ? Value(config_digest()) : Value()}})));
}

std::string JobNote::data_stamp() const {
  namespace fs = std::filesystem;
  const config::Value* folder = recipe_.config.find("task.data");
  std::set<std::string> files;
  std::error_code unknown;
  for (const auto& entry :
       fs::directory_iterator(folder != nullptr ? to_text(*folder) : "", unknown)) {
    if (!entry.is_regular_file(unknown)) continue;
    files.insert(fmt::format("{} {} {}", entry.path().filename().native(), entry.file_size(unknown),
                             entry.last_write_time(unknown).time_since_epoch().count()));
  }
  return short_digest(fmt::to_string(fmt::join(files, "/")));
}

std::string JobNote::config_digest() const {
  config::Value config = recipe_.config;
  config.erase("hydra");
  return short_digest(to_json(config));
}

}  // namespace fairtrain::sweep
