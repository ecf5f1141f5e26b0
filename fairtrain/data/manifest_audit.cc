// Manifest::audit: checks a manifest against the headers of its audio files.

#include <algorithm>
#include <map>
#include <mutex>
#include <numeric>

#include "fairtrain/audio/audio.h"
#include "fairtrain/base/error.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/random.h"
#include "fairtrain/data/manifest.h"
#include "fairtrain/data/parallel.h"

namespace fairtrain::data {
namespace {

/// Enough rows to find a fault that one file in 400 has, 99 times in 100.
constexpr int64_t kSampleRows = 2000;

/// What the headers of some rows say.
struct Survey {
  std::vector<int64_t> rows;
  std::vector<std::optional<audio::Header>> headers;  ///< None for an unreadable file.
  std::map<int64_t, Problem> first_problems;          ///< By row.
};

/// One row from each of `count` equal stretches: the same on every rank and in every run.
std::vector<int64_t> spread_rows(int64_t count, int64_t total) {
  Random random{RandomKey(total)};
  std::vector<int64_t> rows(count);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t first = i * total / count, end = (i + 1) * total / count;
    rows[i] = first + random.below(end - first);
  }
  return rows;
}

Survey probe(const Manifest& manifest, int64_t full_limit) {
  Survey survey{.rows = rows_to_audit(manifest.size(), full_limit)};
  const int64_t count = std::ssize(survey.rows);
  survey.headers.resize(count);
  std::mutex mutex;
  visit_in_parallel(count, [&](int64_t i) {
    const int64_t row = survey.rows[i];
    const std::filesystem::path file = manifest.audio_path(row);
    try {
      survey.headers[i] = audio::probe(file);
    } catch (const UserError& error) {
      const std::scoped_lock lock(mutex);
      auto& problems = survey.first_problems;
      problems[row] = {.what = error.problems().front().what,
                       .where = fmt::format("{} ({})", manifest.where(row), file.string())};
      if (problems.size() > kMostFaultsNamed) problems.erase(std::prev(problems.end()));
    }
  });
  return survey;
}

void refuse_unreadable(const Survey& survey, const Manifest& manifest, const AuditRules& rules) {
  const size_t count = std::ranges::count_if(survey.headers, std::logical_not());
  if (count == 0 || rules.skip_unreadable) return;
  std::vector<Problem> problems;
  problems.reserve(survey.first_problems.size() + 1);
  for (const auto& [row, problem] : survey.first_problems) problems.push_back(problem);
  const bool sampled = std::ssize(survey.rows) < manifest.size();
  problems.push_back(sum_up_audit(manifest, rules, count, survey.rows.size(), sampled,
                                  "audio files cannot be read"));
  throw UserError::all(std::move(problems));
}

int64_t convert(int64_t samples, int64_t from_rate, int64_t to_rate) {
  // No recording is this long, and the product below must not overflow.
  constexpr int64_t kMostSamples = 1'000'000'000'000;
  return audio::resampled_length({std::min(samples, kMostSamples), from_rate, 1}, to_rate);
}

/// The rate at which a manifest counts its samples, and how many surveyed rows that fits.
struct Counting {
  int64_t rate;
  size_t fitting = 0;
  size_t readable = 0;

  bool trusted() const { return 100 * fitting >= 99 * readable; }
};

Counting find_counting(const Survey& survey, const Manifest& manifest, int64_t sample_rate) {
  Counting best{.rate = sample_rate};
  std::map<int64_t, size_t> fitting;
  for (size_t i = 0; i < survey.rows.size(); ++i) {
    if (!survey.headers[i]) continue;
    const audio::Header& header = *survey.headers[i];
    const int64_t stated = manifest.samples(survey.rows[i]);
    const auto near = [&](int64_t length) { return std::abs(stated - length) <= length / 100; };
    ++best.readable;
    if (near(audio::resampled_length(header, sample_rate))) {
      ++fitting[sample_rate];
    } else if (near(header.samples)) {
      ++fitting[header.sample_rate];
    }
  }
  for (const auto& [rate, count] : fitting) {
    if (count > best.fitting) best = {rate, count, best.readable};
  }
  return best;
}

void report_conversions(const Survey& survey, const Manifest& manifest, int64_t sample_rate) {
  int64_t resampled = 0, mixed = 0, misstated = 0;
  for (size_t i = 0; i < survey.rows.size(); ++i) {
    if (!survey.headers[i]) continue;
    const audio::Header& header = *survey.headers[i];
    const int64_t stated = manifest.samples(survey.rows[i]);
    if (header.sample_rate != sample_rate) ++resampled;
    if (header.channels > 1) ++mixed;
    if (stated != header.samples && stated != audio::resampled_length(header, sample_rate)) {
      ++misstated;
    }
  }
  std::string changes;
  const auto mention = [&](int64_t count, std::string_view change) {
    if (count > 0) changes += fmt::format(", {} {}", count, change);
  };
  mention(resampled, fmt::format("will be resampled to {} Hz", sample_rate));
  mention(mixed, "will be mixed down to mono");
  mention(misstated, "had a wrong sample count (the true one is used)");
  if (changes.empty()) return;
  // Converting is routine, but a wrong count may mean that the manifest is for other audio.
  log::write(misstated > 0 ? log::Level::kWarning : log::Level::kInfo, "fairtrain",
             fmt::format("{}: of {} {}audio files{}", manifest.file().string(), survey.rows.size(),
                         std::ssize(survey.rows) < manifest.size() ? "sampled " : "", changes));
}

}  // namespace

std::vector<int64_t> rows_to_audit(int64_t rows, int64_t full_limit) {
  return spread_rows(rows > full_limit ? std::min(kSampleRows, full_limit) : rows, rows);
}

Problem sum_up_audit(const Manifest& manifest, const AuditRules& rules, size_t faulty,
                     size_t checked, bool sampled, std::string_view what) {
  return {.what = fmt::format("{} of {} {}{}{}", faulty, checked, sampled ? "sampled " : "", what,
                              sampled || faulty > kMostFaultsNamed
                                  ? "; fairtrain-prepare --check lists all that there are"
                                  : ""),
          .where = manifest.file().string(),
          .fix = fmt::format(
              "repair them, or remove their lines from the manifest and from its label files{}{}",
              rules.skip_option.empty() ? "" : ", or set ", rules.skip_option)};
}

Audit Manifest::audit(int64_t sample_rate, const AuditRules& rules) {
  const bool samples = size() > rules.full_limit;
  Survey survey = probe(*this, rules.full_limit);
  refuse_unreadable(survey, *this, rules);
  Counting counting = find_counting(survey, *this, sample_rate);
  if (samples && counting.trusted()) {
    log::info("{}: audited {} of {} rows; the others are checked as they are read", file_.string(),
              survey.rows.size(), size());
  } else if (samples) {
    log::notice(
        "{}: the sample counts of {} of {} sampled rows are wrong or at mixed rates. Batches need "
        "true lengths, so all {} files are audited; correct counts at the model's rate spare that",
        file_.string(), counting.readable - counting.fitting, counting.readable, size());
    survey = probe(*this, size());
    refuse_unreadable(survey, *this, rules);
    counting = find_counting(survey, *this, sample_rate);
  }
  report_conversions(survey, *this, sample_rate);
  for (const auto& [row, problem] : survey.first_problems) {
    log::notice("{}: {}", problem.where, problem.what);
  }

  if (counting.rate != sample_rate) {
    for (int64_t& length : samples_) length = convert(length, counting.rate, sample_rate);
  }
  Audit audit{.checked = std::move(survey.rows)};
  for (size_t i = 0; i < audit.checked.size(); ++i) {
    if (survey.headers[i]) {
      samples_[audit.checked[i]] = audio::resampled_length(*survey.headers[i], sample_rate);
    } else {
      audit.unreadable.push_back(audit.checked[i]);
    }
  }
  return audit;
}

}  // namespace fairtrain::data
