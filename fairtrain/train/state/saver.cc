#include "fairtrain/train/state/saver.h"

#include <algorithm>
#include <ranges>

#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/checkpoint/file.h"

namespace fairtrain::train {
namespace {

namespace fs = std::filesystem;

/// Gives `name` bytes of its own if it can. A hard link is still better than a run that stops.
void copy_or_link(const fs::path& written, const fs::path& name) {
  try {
    copy_atomically(written, name);
  } catch (const RunError& error) {
    link_or_copy(written, name);
    log::notice("{} is a hard link, which shares its bytes, since no copy could be made: {}",
                name.string(), error.problems().front().what);
  }
}

/// Runs a chore in the checkpoints' folder, and only logs a failure, which must not cost the save.
void tidy_up(const std::function<void()>& chore) {
  try {
    chore();
  } catch (const Error& error) {
    const Problem& problem = error.problems().front();
    log::notice("cannot tidy the checkpoints' folder: {} ({})", problem.what, problem.where);
  } catch (const fs::filesystem_error& error) {
    log::notice("cannot tidy the checkpoints' folder: {}", error.what());
  }
}

void write_checkpoint(const CheckpointFolder& folder, const Occasion& occasion,
                      const checkpoint::Node& content, std::vector<fs::path>& abandoned) {
  const Stopwatch stopwatch;
  const std::vector<fs::path> files = folder.names(occasion);
  if (files.empty()) return;
  // The replaced run's checkpoints stay in place until this run has a checkpoint, so that its
  // command can start again.
  if (!abandoned.empty()) {
    log::notice("the {} checkpoints that this run supersedes are kept in {}", abandoned.size(),
                folder.keep_aside(abandoned).string());
  }
  tidy_up([&] { folder.make_room(std::ssize(files)); });

  // The name that a run resumes from comes after all else, so a save that is cut short is repeated.
  const bool has_last = files.back() == folder.last();
  const fs::path& resumed = has_last ? files.back() : files.front();
  // Without an earlier checkpoint_last, a run would resume from whichever name came first.
  if (abandoned.empty() && !(has_last && is_file(resumed))) {
    tidy_up([&] { folder.note_save(files, occasion.updates); });
  }
  checkpoint::write(resumed, content, [&](const fs::path& written) {
    for (const fs::path& file : std::views::reverse(files)) {
      if (file != resumed) copy_or_link(written, file);
    }
    if (abandoned.empty()) tidy_up([&] { folder.prune(); });
    if (!has_last) return;
    tidy_up([&] { folder.keep_previous(std::ranges::count(abandoned, resumed) == 0); });
  });
  for (const fs::path& file : std::exchange(abandoned, {})) {
    if (std::ranges::count(files, file) == 0) tidy_up([&] { fs::remove(file); });
  }
  tidy_up([&] { folder.prune(); });
  tidy_up([&] { folder.end_save(); });
  log::info("Saved checkpoint {} (epoch {} @ {} updates, score {}) (writing took {:.2f} seconds)",
            files.front().string(), occasion.epoch, occasion.updates,
            occasion.score ? fmt::format("{:.3f}", *occasion.score) : "None", stopwatch.seconds());
}

}  // namespace

void Saver::save_if_due(Progress& progress, std::optional<double> score) {
  if (writing_.valid() && writing_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    finish_writing();
  }
  Occasion occasion{.epoch = progress.epoch, .updates = progress.updates};
  if (agenda_.save_due(progress)) {
    occasion.by_epoch = agenda_.epoch_save_due(progress);
    occasion.by_update = agenda_.update_save_due(progress);
    occasion.score = score;
    // As in fairseq, a score as good as the best replaces it.
    occasion.best =
        score && !(progress.best_saved && ranking_.better(*progress.best_saved, *score));
    if (occasion.best) progress.best_saved = score;
  } else if (!agenda_.clock_save_due(progress, saved_at_seconds_)) {
    return;
  }
  save(progress, occasion);
}

void Saver::save_before_stopping(const Progress& progress) {
  save(progress, {.epoch = progress.epoch, .updates = progress.updates, .stopped = true});
}

void Saver::save(const Progress& progress, const Occasion& occasion) {
  saved_at_seconds_ = progress.seconds;
  if (!folder_.options().enabled) return;
  group_.advance("saving a checkpoint", progress.updates);
  // Waiting first keeps the host to one copy of the state.
  finish_writing();
  checkpoint::Node content = state_.capture(progress, folder_.options().optimizer_state);
  if (!group_.leads()) return;
  writing_ =
      std::async(std::launch::async, [this, occasion, content = std::move(content)]() mutable {
        write_checkpoint(folder_, occasion, std::exchange(content, {}), abandoned_);
      });
}

void Saver::finish_writing() {
  if (writing_.valid()) signals_.guard([&] { writing_.get(); });
}

void Saver::wait() {
  finish_writing();
  group_.barrier("the last checkpoint");
}

}  // namespace fairtrain::train
