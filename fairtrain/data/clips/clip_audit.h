#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "fairtrain/data/clips/clip_files.h"

namespace fairtrain::data {

/// What the files of some rows of a manifest say.
struct ClipSurvey {
  enum class Verdict {
    kGood,
    kMiscounted,   ///< The manifest's number of frames is slightly off, or too low.
    kOtherLength,  ///< The audio does not last as long as the video.
    kUnusable,
  };

  struct Finding {
    int64_t row = 0;
    Verdict verdict = Verdict::kGood;
    std::string what;    ///< Empty for a good clip.
    std::string file;    ///< The file that `what` is about.
    int64_t frames = 0;  ///< The true number, or the stated one if the video is not read.
    ClipHeaders headers;
  };

  std::vector<Finding> findings;  ///< One for each row.
  std::string framing_doubt;      ///< ClipHeaders::doubt_framing() of the usual picture size.

  /// Reads the files with several threads. A video of another size than most is unusable.
  static ClipSurvey of(
      const Manifest& manifest, std::span<const int64_t> rows, const ClipFormat& format,
      bool decode = false, const std::function<void()>& after_each = [] {});
};

struct ClipAudit {
  std::vector<int64_t> frames;  ///< For every row of the manifest, corrected where it was checked.
  std::vector<int64_t> unusable;  ///< In ascending order.
};

/// Checks `rows`, or a sample of them, and logs what is odd. Unless they are to be skipped, throws
/// one UserError that names the unusable clips. Those include clips whose audio has another length,
/// if more than 1% are so.
ClipAudit audit_clips(const Manifest& manifest, std::span<const int64_t> rows,
                      const ClipFormat& format, const AuditRules& rules);

/// Throws UserError unless the manifest's rows are clips.
void require_clips(const Manifest& manifest);

}  // namespace fairtrain::data
