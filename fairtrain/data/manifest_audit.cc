// Manifest::audit: checks a manifest against the headers of its audio files.

#include <algorithm>
#include <atomic>
#include <future>
#include <map>
#include <mutex>
#include <thread>

#include "fairtrain/audio/audio.h"
#include "fairtrain/base/error.h"
#include "fairtrain/base/log.h"
#include "fairtrain/data/manifest.h"

namespace fairtrain::data {
namespace {

/// Calls `visit` once for each row, from several threads.
template <class Visit>
void visit_in_parallel(int64_t rows, const Visit& visit) {
  // More than the cores of a small machine, since the threads mostly wait for the disk.
  const int64_t threads = std::clamp<int64_t>(std::thread::hardware_concurrency(), 4, 16);
  std::atomic<int64_t> next = 0;
  std::vector<std::future<void>> workers(std::min(threads, rows));
  for (auto& worker : workers) {
    worker = std::async(std::launch::async, [&] {
      for (int64_t row = next++; row < rows; row = next++) visit(row);
    });
  }
  for (auto& worker : workers) worker.get();
}

/// Counts unreadable files and keeps the problems of the first rows, whichever thread finds them.
class Unreadable {
 public:
  explicit Unreadable(const Manifest& manifest) : manifest_(manifest) {}

  void add(int64_t row, Problem problem) {
    problem.where = fmt::format("{} ({})", manifest_.where(row), problem.where);
    const std::scoped_lock lock(mutex_);
    ++count_;
    first_.emplace(row, std::move(problem));
    if (first_.size() > kMostListed) first_.erase(std::prev(first_.end()));
  }

  void throw_if_any() const {
    if (count_ == 0) return;
    std::vector<Problem> problems;
    problems.reserve(first_.size() + 1);
    for (const auto& [row, problem] : first_) {
      problems.push_back({.what = problem.what, .where = problem.where, .fix = ""});
    }
    problems.push_back(
        {.what = fmt::format("{} of {} audio files cannot be read{}", count_, manifest_.size(),
                             count_ > kMostListed ? "; the first are listed above" : ""),
         .where = manifest_.file().string(),
         .fix = "repair them, or remove their lines from the manifest and from its label files"});
    throw UserError::all(std::move(problems));
  }

 private:
  static constexpr size_t kMostListed = 20;

  const Manifest& manifest_;
  std::mutex mutex_;
  size_t count_ = 0;
  std::map<int64_t, Problem> first_;
};

}  // namespace

void Manifest::audit(int64_t sample_rate) {
  Unreadable unreadable(*this);
  std::atomic<int64_t> resampled = 0;
  std::atomic<int64_t> mixed = 0;
  std::atomic<int64_t> misstated = 0;
  visit_in_parallel(size(), [&](int64_t row) {
    try {
      const audio::Header header = audio::probe(audio_path(row));
      const int64_t length = audio::resampled_length(header, sample_rate);
      if (header.sample_rate != sample_rate) ++resampled;
      if (header.channels > 1) ++mixed;
      if (samples_[row] != header.samples && samples_[row] != length) ++misstated;
      samples_[row] = length;
    } catch (const UserError& error) {
      unreadable.add(row, error.problems().front());
    }
  });
  unreadable.throw_if_any();

  std::string changes;
  const auto mention = [&](int64_t count, std::string_view change) {
    if (count > 0) changes += fmt::format(", {} {}", count, change);
  };
  mention(resampled, fmt::format("will be resampled to {} Hz", sample_rate));
  mention(mixed, "will be mixed down to mono");
  mention(misstated, "had a wrong sample count (the true one is used)");
  if (!changes.empty()) log::notice("{}: of {} audio files{}", file_.string(), size(), changes);
}

}  // namespace fairtrain::data
