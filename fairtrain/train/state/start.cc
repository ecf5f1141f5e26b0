#include "fairtrain/train/state/start.h"

#include <algorithm>
#include <thread>

#include <fmt/ranges.h>

#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/machine.h"
#include "fairtrain/checkpoint/file.h"
#include "fairtrain/checkpoint/format.h"
#include "fairtrain/hub/hub.h"
#include "fairtrain/train/state/stored_run.h"

namespace fairtrain::train {
namespace {

namespace fs = std::filesystem;
using checkpoint::Node;
using config::Value;

StartingPoint read_point(const fs::path& file, int64_t host_bytes) {
  const int64_t bytes = is_file(file) ? static_cast<int64_t>(fs::file_size(file)) : 0;
  if (bytes > host_bytes) {
    throw RunError({.what = fmt::format("each rank reads the whole checkpoint, {}, but has only {} "
                                        "of this machine's free memory",
                                        describe_bytes(bytes), describe_bytes(host_bytes)),
                    .where = file.string(),
                    .fix = "give the job more host memory, or start fewer ranks on each machine"});
  }
  return {.file = file, .content = checkpoint::read(file), .continues = true};
}

/// As read_point(), but a UserError means that the file's own bytes are at fault.
StartingPoint read_point_patiently(const fs::path& file, int64_t host_bytes) {
  try {
    return read_point(file, host_bytes);
  } catch (const Error&) {
    // A network file system's error often passes, and may look like a file that is cut short.
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
  }
  try {
    return read_point(file, host_bytes);
  } catch (const UserError&) {
    try {
      if (is_file(file)) digest_of_file(file);
    } catch (const UserError& unreadable) {
      throw RunError({.what = unreadable.problems().front().what,
                      .where = file.string(),
                      .fix = "the checkpoint itself may be sound; check its permissions, the disk "
                             "and the network, and run the same command again"});
    }
    throw;
  }
}

/// The folder's newest undamaged checkpoint.
std::optional<StartingPoint> newest_whole(const CheckpointFolder& folder, int64_t host_bytes,
                                          std::vector<fs::path>& damaged) {
  std::vector<Problem> problems;
  const auto attempt = [&](const fs::path& file) -> std::optional<StartingPoint> {
    try {
      return read_point_patiently(file, host_bytes);
    } catch (const UserError& error) {
      log::notice("CANNOT USE {}: {}", file.string(), error.problems().front().what);
      damaged.push_back(file);
      problems.push_back({.what = error.problems().front().what, .where = file.string()});
      return std::nullopt;
    }
  };

  std::optional<StartingPoint> newest;
  // A link that leads nowhere is a lost checkpoint, and no reason to start afresh.
  if (fs::exists(fs::symlink_status(folder.last()))) newest = attempt(folder.last());
  // Where checkpoint_last is written at every save, nothing is newer.
  if (newest && folder.options().last_file) return newest;
  std::vector<std::vector<fs::path>> series = folder.series();
  if (const auto previous = folder.previous(); previous && !newest) series.push_back({*previous});
  for (const std::vector<fs::path>& files : series) {
    for (const fs::path& file : files) {
      std::optional<StartingPoint> point = attempt(file);
      if (!point) continue;
      if (!newest || stored_updates(*point) > stored_updates(*newest)) newest = std::move(point);
      break;
    }
  }
  if (!newest && !problems.empty()) {
    problems.push_back({.what = "no checkpoint of this run is whole, so it cannot resume",
                        .where = folder.path().string(),
                        .fix = "put back a good copy; or, to start afresh, move these files away"});
    throw UserError::all(std::move(problems));
  }
  if (newest && !damaged.empty()) {
    log::notice("FALLING BACK to {}, the newest whole checkpoint, at update {}",
                newest->file.string(), stored_updates(*newest));
  }
  return newest;
}

std::optional<Value> own_config(const StartingPoint& point) {
  const Node* ours = checkpoint::fairtrain_part(point.content, point.file);
  if (ours == nullptr) return std::nullopt;
  return checkpoint::to_config(ours->at("config"), point.file);
}

/// Whether the run in `point` was started by a command with the same restore_file and reset_*.
bool started_alike(const StartingPoint& point, const Value& config) {
  const std::optional<Value> stored = own_config(point);
  if (!stored) return false;
  return std::ranges::all_of(
      std::array{"restore_file", "reset_optimizer", "reset_dataloader", "reset_meters"},
      [&](const char* key) {
        const std::string path = fmt::format("checkpoint.{}", key);
        return stored->find(path) != nullptr && *stored->find(path) == *config.find(path);
      });
}

fs::path locate(const std::string& file, const CheckpointFolder& folder, std::string_view option) {
  if (fs::exists(file)) return file;
  if (fs::exists(folder.path() / file)) return folder.path() / file;
  throw UserError({.what = fmt::format("checkpoint.{} names a file that does not exist", option),
                   .where = file,
                   .fix = "check the path, which is relative to where the command was typed"});
}

/// Whether `file` only spells out the default: in full, or from the run's folder as in fairseq.
bool names_own_last(const fs::path& file, const CheckpointFolder& folder) {
  const fs::path last = fs::weakly_canonical(fs::absolute(folder.last()));
  if (fs::weakly_canonical(fs::absolute(file)) == last) return true;
  return !fs::exists(file) && last.native().ends_with('/' + file.lexically_normal().native());
}

constexpr Resets kOnlyWeights{.optimizer = true, .data = true, .meters = true};

/// What `option` names: a checkpoint, or a model that only its family can read.
StartingPoint find_weights(const std::string& model, const CheckpointFolder& folder,
                           std::string_view option, int64_t host_bytes) {
  if (hub::is_address(model) || fs::is_directory(model)) return {.file = model, .is_folder = true};
  return read_point(locate(model, folder, option), host_bytes);
}

void flatten(const Value& value, const std::string& path, std::map<std::string, std::string>& out) {
  if (const auto* map = value.get<Value::Map>()) {
    for (const auto& [key, child] : *map)
      flatten(child, path.empty() ? key : path + "." + key, out);
  } else {
    out[path] = to_json(value);
  }
}

[[noreturn]] void refuse_dictionary(const StartingPoint& start,
                                    const std::vector<std::string>& then,
                                    const std::vector<std::string>& now) {
  constexpr size_t kShown = 10;
  std::vector<std::string> differences;
  for (size_t i = 0; i < std::max(then.size(), now.size()) && differences.size() < kShown; ++i) {
    const auto at = [i](const std::vector<std::string>& symbols) {
      return i < symbols.size() ? fmt::format("'{}'", symbols[i]) : "absent";
    };
    if (at(then) == at(now)) continue;
    differences.push_back(fmt::format("symbol {} was {} and is {}", i, at(then), at(now)));
  }
  throw UserError({.what = fmt::format("a run cannot resume with another dictionary: {}",
                                       fmt::join(differences, "; ")),
                   .where = start.file.string(),
                   .fix =
                       "put the old dictionary back; or start a new run from this checkpoint, with "
                       "checkpoint.finetune_from_model and another checkpoint.save_dir"});
}

}  // namespace

Start find_start(RestoreOptions options, const CheckpointFolder& folder, const Value& config,
                 int64_t host_bytes) {
  if (options.restore_file && names_own_last(*options.restore_file, folder)) {
    options.restore_file.reset();
  }
  Start start;
  try {
    start.point = newest_whole(folder, host_bytes, start.damaged);
  } catch (const UserError&) {
    if (!options.restore_file) throw;
  }

  const Resets& resets = options.resets;
  const bool asks_for_more =
      options.restore_file || resets.optimizer || resets.data || resets.meters;
  if (start.point && asks_for_more && started_alike(*start.point, config)) {
    log::notice(
        "this command's checkpoint.restore_file and reset_* were applied when its run "
        "began, so that run resumes. To begin again, choose another checkpoint.save_dir");
  } else if (options.restore_file) {
    start.replaces_run = true;
    start.point.reset();
    start.point = find_weights(*options.restore_file, folder, "restore_file", host_bytes);
    start.resets = start.point->is_folder ? kOnlyWeights : resets;
  } else if (start.point) {
    start.resets = resets;
  } else if (options.continue_once) {
    start.point = read_point(locate(*options.continue_once, folder, "continue_once"), host_bytes);
    start.resets = resets;
  } else if (options.finetune_from) {
    start.point = find_weights(*options.finetune_from, folder, "finetune_from_model", host_bytes);
    start.resets = kOnlyWeights;
  }

  if (start.point) {
    start.point->continues = !start.resets.optimizer;
    start.replaces_run = start.replaces_run || start.resets.optimizer || start.resets.data;
    std::error_code absent;
    start.from_own_folder =
        start.point->file == folder.previous() ||
        fs::equivalent(fs::absolute(start.point->file).parent_path(), folder.path(), absent);
  }
  return start;
}

void set_aside_damaged(const Start& start) {
  for (const fs::path& file : start.damaged) {
    fs::path kept = file.string() + ".damaged";
    for (int copy = 2; fs::exists(kept); ++copy) {
      kept = fmt::format("{}.damaged{}", file.string(), copy);
    }
    fs::rename(file, kept);
    log::notice("the damaged file is kept as {}", kept.string());
  }
}

void require_same_dictionary(const StartingPoint& start, const Task& task) {
  for (const auto& [stream, dictionary] : task.dictionaries()) {
    const std::vector<std::string> then = checkpoint::stored_symbols(start.content, stream);
    if (!then.empty() && then != dictionary.symbols()) {
      refuse_dictionary(start, then, dictionary.symbols());
    }
  }
}

void list_changed_options(const StartingPoint& start, const Value& config) {
  const std::optional<Value> stored = own_config(start);
  if (!stored) return;
  std::map<std::string, std::string> then, now;
  flatten(*stored, "", then);
  flatten(config, "", now);
  for (const auto& [key, value] : now) {
    const auto old = then.find(key);
    if (old == then.end() || old->second == value) continue;
    log::notice("changed since the checkpoint: {} was {} and is {}", key, old->second, value);
  }
}

}  // namespace fairtrain::train
