#include "fairtrain/train/state/checkpoint_folder.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <ranges>
#include <set>
#include <thread>

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/machine.h"
#include "fairtrain/checkpoint/outline.h"
#include "fairtrain/checkpoint/summary.h"
#include "fairtrain/distributed/launch/machine.h"
#include "fairtrain/text/fields.h"

namespace fairtrain::train {
namespace {

namespace fs = std::filesystem;

constexpr const char* kSaveNote = ".saving";

/// Takes a number from the front of `text`.
std::optional<double> take_number(std::string_view& text) {
  double number = 0;
  const auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  if (error != std::errc()) return std::nullopt;
  text.remove_prefix(end - text.data());
  return number;
}

/// Locks a file. The system drops a lock when its holder dies, however that happens. A holder that
/// was killed a moment ago may still be ending, so it gets a few seconds. Sets errno on failure.
bool lock(int descriptor) {
  for (int tries_left = 30; flock(descriptor, LOCK_EX | LOCK_NB) != 0; --tries_left) {
    if (errno != EWOULDBLOCK || tries_left == 0) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  return true;
}

/// A checkpoint's update count. Nothing for a file that is absent or damaged.
std::optional<int64_t> updates_in(const fs::path& file) {
  try {
    return checkpoint::RunSummary::of(checkpoint::read_outline(file)).updates;
  } catch (const UserError&) {
    return std::nullopt;
  }
}

}  // namespace

CheckpointFolder::CheckpointFolder(fs::path folder, SaveOptions options, Ranking ranking)
    : folder_(std::move(folder)), options_(std::move(options)), ranking_(std::move(ranking)) {}

CheckpointFolder::~CheckpointFolder() {
  if (lock_ >= 0) close(lock_);
}

fs::path CheckpointFolder::named(const std::string& stem) const {
  return folder_ / fmt::format("checkpoint{}{}.pt", stem, options_.suffix);
}

fs::path CheckpointFolder::last() const { return named("_last"); }

void CheckpointFolder::claim() {
  make_folders(folder_);
  const fs::path file = folder_ / ".lock";
  const auto unwritable = [&] {
    return UserError(
        {.what = fmt::format("cannot write to checkpoint.save_dir: {}", std::strerror(errno)),
         .where = folder_.string(),
         .fix = "choose a folder that you may write to, on a disk with room"});
  };
  if (access(folder_.c_str(), W_OK) != 0) throw unwritable();
  lock_ = open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (lock_ < 0) throw unwritable();

  if (!lock(lock_)) {
    if (errno == EWOULDBLOCK) {
      throw UserError(
          {.what = fmt::format("another run is using checkpoint.save_dir: {}", read_file(file)),
           .where = folder_.string(),
           .fix = "stop that run, or give this one its own checkpoint.save_dir"});
    }
    log::notice("the file system of {} has no locks, so nothing keeps a second run out of it",
                folder_.string());
  }
  const std::string holder = fmt::format("process {} on {}", getpid(), distributed::host_name());
  if (ftruncate(lock_, 0) != 0 || write(lock_, holder.data(), holder.size()) < 0)
    throw unwritable();

  for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
    const std::string name = entry.path().filename();
    if (name.starts_with("checkpoint") && name.find(".pt.partial") != std::string::npos) {
      fs::remove(entry.path());
    }
  }
  complete_save();
}

void CheckpointFolder::note_save(const std::vector<fs::path>& files, int64_t updates) const {
  std::string note = fmt::format("{}\n", updates);
  for (const fs::path& file : files) note += file.filename().string() + '\n';
  write_file(folder_ / kSaveNote, note);
}

void CheckpointFolder::end_save() const { fs::remove(folder_ / kSaveNote); }

void CheckpointFolder::complete_save() const {
  if (!is_file(folder_ / kSaveNote)) return;
  std::optional<int64_t> updates;
  std::vector<fs::path> written, missing;
  for_each_line(folder_ / kSaveNote, [&](std::string_view line, int64_t number) {
    if (number == 1) updates = text::parse_count(line);
    if (number == 1 || !updates) return;
    const fs::path file = folder_ / fs::path(line).filename();
    (updates_in(file) == updates ? written : missing).push_back(file);
  });
  if (!written.empty()) {
    for (const fs::path& file : missing) {
      // A later save, which needed no note, may have given it this name.
      if (updates_in(file) < updates) copy_atomically(written.front(), file);
    }
    prune();
  }
  end_save();
}

void CheckpointFolder::require_room(int64_t bytes) const {
  std::error_code unknown;
  const auto room = static_cast<int64_t>(fs::space(folder_, unknown).available);
  if (!options_.enabled || unknown || room >= 5 * bytes) return;
  const std::string what = fmt::format("a checkpoint takes {}, and the disk has {} free",
                                       describe_bytes(bytes), describe_bytes(room));
  if (room < bytes) {
    throw UserError({.what = what,
                     .where = folder_.string(),
                     .fix = "make room, or put checkpoint.save_dir on another disk"});
  }
  log::notice(
      "{}: {}. The last, the one before, the best and a save under way can take five times that",
      folder_.string(), what);
}

std::vector<fs::path> CheckpointFolder::names(const Occasion& occasion) const {
  std::vector<fs::path> files;
  if (occasion.by_epoch && options_.epoch_files) {
    files.push_back(named(std::to_string(occasion.epoch)));
  }
  if (occasion.by_update) {
    files.push_back(named(fmt::format("_{}_{}", occasion.epoch, occasion.updates)));
  }
  if (occasion.best) files.push_back(named("_best"));
  if (occasion.score && options_.keep_best > 0) {
    files.push_back(named_by_score(*occasion.score, occasion.updates));
  }
  if (options_.last_file || occasion.stopped) files.push_back(last());
  return files;
}

fs::path CheckpointFolder::named_by_score(double score, int64_t updates) const {
  // A further digit, as in fairseq, keeps equal scores apart.
  const auto with_digit = [&](int digit) {
    return named(fmt::format(".best_{}_{:.3f}{}", ranking_.metric, score, digit));
  };
  int unused = 9;
  for (int digit = 9; digit >= 0; --digit) {
    if (!fs::exists(with_digit(digit))) {
      unused = digit;
    } else if (updates_in(with_digit(digit)) == updates) {
      return with_digit(digit);  // No tie, but this very save, which a kill cut short.
    }
  }
  return with_digit(unused);
}

fs::path CheckpointFolder::previous_place() const {
  return folder_ / "previous" / last().filename();
}

std::optional<fs::path> CheckpointFolder::previous() const {
  const bool wanted =
      fs::exists(fs::symlink_status(last())) || fs::exists(last().string() + ".damaged");
  return wanted && is_file(previous_place()) ? std::optional(previous_place()) : std::nullopt;
}

void CheckpointFolder::keep_previous(bool of_this_run) const {
  if (of_this_run && is_file(last())) {
    make_folders(previous_place().parent_path());
    // The two names share their bytes only until checkpoint_last is replaced.
    link_or_copy(fs::canonical(last()), previous_place());
  } else if (!of_this_run || !previous()) {
    fs::remove(previous_place());
  }
}

void CheckpointFolder::make_room(int64_t checkpoints) const {
  std::error_code unknown;
  const auto room = static_cast<int64_t>(fs::space(folder_, unknown).available);
  if (unknown || !is_file(last()) || !is_file(previous_place())) return;
  if (room >= checkpoints * static_cast<int64_t>(fs::file_size(last()))) return;
  log::notice("the disk is nearly full, so {} makes way for this save", previous_place().string());
  fs::remove(previous_place());
}

std::vector<fs::path> CheckpointFolder::ranked() const {
  std::vector<fs::path> files;
  for (const Numbered& entry : best_first()) files.push_back(entry.file);
  if (fs::exists(named("_best"))) files.push_back(named("_best"));
  return files;
}

std::vector<CheckpointFolder::Numbered> CheckpointFolder::numbered(const std::string& prefix,
                                                                   bool two_numbers) const {
  const std::string start = "checkpoint" + prefix, end = options_.suffix + ".pt";
  std::vector<Numbered> files;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_, absent)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(start) || !name.ends_with(end) || name.size() <= (start + end).size()) {
      continue;
    }
    std::string_view rest(name.data() + start.size(), name.size() - start.size() - end.size());
    std::optional<double> number = take_number(rest);
    if (number && two_numbers) {
      if (!rest.starts_with('_')) continue;
      rest.remove_prefix(1);
      number = take_number(rest);
    }
    if (number && rest.empty()) files.push_back({entry.path(), *number});
  }
  std::ranges::sort(files, std::greater(), &Numbered::number);
  return files;
}

std::vector<CheckpointFolder::Numbered> CheckpointFolder::best_first() const {
  std::vector<Numbered> files = numbered(fmt::format(".best_{}_", ranking_.metric), false);
  if (!ranking_.maximize) std::ranges::reverse(files);
  return files;
}

void CheckpointFolder::prune() const {
  const auto keep_first = [](const std::vector<Numbered>& files, int64_t count) {
    for (int64_t i = count; count > 0 && i < std::ssize(files); ++i) fs::remove(files[i].file);
  };
  std::vector<Numbered> by_update = numbered("_", true);
  if (const int64_t multiple = options_.keep_updates_multiple; multiple > 0) {
    std::erase_if(by_update, [&](const Numbered& file) {
      return static_cast<int64_t>(file.number) % multiple == 0;
    });
  }
  keep_first(by_update, options_.keep_updates);
  keep_first(numbered("", false), options_.keep_epochs);
  keep_first(best_first(), options_.keep_best);
}

std::vector<std::vector<fs::path>> CheckpointFolder::series() const {
  std::vector<std::vector<fs::path>> all;
  for (const std::vector<Numbered>& files : {numbered("_", true), numbered("", false)}) {
    all.emplace_back();
    for (const Numbered& entry : files) all.back().push_back(entry.file);
  }
  // A score says nothing of age, so each of these is a series of its own.
  for (const fs::path& file : ranked()) all.push_back({file});
  return all;
}

std::vector<fs::path> CheckpointFolder::ahead_of(int64_t epoch, int64_t updates) const {
  std::set<fs::path> ahead;
  for (const Numbered& entry : numbered("", false)) {
    if (entry.number > static_cast<double>(epoch)) ahead.insert(entry.file);
  }
  std::vector<std::vector<fs::path>> all = series();
  all.push_back({last()});
  for (const fs::path& file : std::views::join(all)) {
    if (updates_in(file) > updates) ahead.insert(file);
  }
  return {ahead.begin(), ahead.end()};
}

fs::path CheckpointFolder::keep_aside(const std::vector<fs::path>& files) const {
  fs::path aside = folder_ / "superseded";
  for (int copy = 2; fs::exists(aside); ++copy) aside = folder_ / fmt::format("superseded{}", copy);
  make_folders(aside);
  for (const fs::path& file : files) link_or_copy(fs::canonical(file), aside / file.filename());
  return aside;
}

}  // namespace fairtrain::train
