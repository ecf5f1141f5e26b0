#include "fairtrain/data/clips/clip_audit.h"

#include <algorithm>

#include <fmt/format.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/log.h"
#include "fairtrain/data/parallel.h"

namespace fairtrain::data {
namespace {

using Finding = ClipSurvey::Finding;
using Verdict = ClipSurvey::Verdict;

Finding examine_clip(const Manifest& manifest, int64_t row, const ClipFormat& format, bool decode) {
  const ClipFiles files = ClipFiles::in(manifest, row);
  const int64_t stated = manifest.all_frames()[row];
  Finding found{.row = row, .file = files.video, .frames = stated};
  try {
    found.headers = ClipHeaders::read(files, format, decode);
  } catch (const UserError& error) {
    const Problem& problem = error.problems().front();
    return {row, Verdict::kUnusable, problem.what, problem.where, stated};
  }
  if (found.headers.video) found.frames = found.headers.video->frames;
  const std::string other_length =
      found.headers.compare_sound(static_cast<double>(found.frames) / format.frame_rate);
  if (static_cast<double>(stated - found.frames) > ClipHeaders::kSlackSeconds * format.frame_rate) {
    found.verdict = Verdict::kUnusable;
    found.what = fmt::format("the video is cut short: it has {} frames, and the manifest says {}",
                             found.frames, stated);
  } else if (!other_length.empty()) {
    found.verdict = Verdict::kOtherLength;
    found.what = other_length;
    found.file = files.audio;
  } else if (stated != found.frames) {
    found.verdict = Verdict::kMiscounted;
    found.what =
        fmt::format("the video has {} frames, and the manifest says {}; the true number is used",
                    found.frames, stated);
  }
  return found;
}

}  // namespace

ClipSurvey ClipSurvey::of(const Manifest& manifest, std::span<const int64_t> rows,
                          const ClipFormat& format, bool decode,
                          const std::function<void()>& after_each) {
  ClipSurvey survey{.findings = std::vector<Finding>(rows.size())};
  visit_in_parallel(std::ssize(rows), [&](int64_t i) {
    survey.findings[i] = examine_clip(manifest, rows[i], format, decode);
    after_each();
  });

  PictureSizes sizes;
  for (const Finding& found : survey.findings) sizes.count(found.headers);
  for (Finding& found : survey.findings) {
    if (const std::string other = sizes.compare(found.headers); !other.empty()) {
      found.verdict = Verdict::kUnusable;
      found.file = manifest.video_path(found.row);
      found.what = other;
    } else if (found.headers.video) {
      survey.framing_doubt = found.headers.doubt_framing(format);
    }
  }
  return survey;
}

ClipAudit audit_clips(const Manifest& manifest, std::span<const int64_t> rows,
                      const ClipFormat& format, const AuditRules& rules) {
  std::vector<int64_t> checked = rows_to_audit(std::ssize(rows), rules.full_limit);
  for (int64_t& place : checked) place = rows[place];
  const ClipSurvey survey = ClipSurvey::of(manifest, checked, format);
  const bool many_lengths_differ =
      100 * std::ranges::count(survey.findings, Verdict::kOtherLength, &Finding::verdict) >
      std::ssize(checked);

  ClipAudit audit{.frames = {manifest.all_frames().begin(), manifest.all_frames().end()}};
  std::vector<Problem> problems, oddities;
  for (const Finding& found : survey.findings) {
    audit.frames[found.row] = found.frames;
    if (found.verdict == Verdict::kGood) continue;
    const bool unusable = found.verdict == Verdict::kUnusable ||
                          (found.verdict == Verdict::kOtherLength && many_lengths_differ);
    if (unusable) audit.unusable.push_back(found.row);
    std::vector<Problem>& list = unusable && !rules.skip_unreadable ? problems : oddities;
    if (list.size() < kMostFaultsNamed)
      list.push_back({found.what, fmt::format("{} ({})", manifest.where(found.row), found.file)});
  }
  const bool sampled = checked.size() < rows.size();
  if (!problems.empty()) {
    problems.push_back(sum_up_audit(manifest, rules, audit.unusable.size(), checked.size(), sampled,
                                    "clips cannot be used"));
    throw UserError::all(std::move(problems));
  }
  for (const Problem& oddity : oddities) log::notice("{}: {}", oddity.where, oddity.what);
  if (!survey.framing_doubt.empty())
    log::notice("{}: {}; {}", manifest.file().string(), survey.framing_doubt, kCropMouths);
  if (sampled)
    log::info("{}: audited {} of {} clips; the others are checked as they are read",
              manifest.file().string(), checked.size(), rows.size());
  return audit;
}

void require_clips(const Manifest& manifest) {
  if (manifest.lists_clips()) return;
  throw UserError({"this manifest lists audio files, and the model reads clips",
                   manifest.file().string(),
                   "give each row a name, a video, an audio file, the frames and the samples; "
                   "fairtrain-prepare --video writes such rows"});
}

}  // namespace fairtrain::data
