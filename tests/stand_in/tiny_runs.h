#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "tests/stand_in/watched_run.h"
#include "tests/support/files.h"

/// What the tests of whole runs share. A tensor left on the host ends a run with an exception, and
/// so fails whichever test made it.
namespace fairtrain::stand_in {

using Overrides = std::vector<std::string>;

constexpr const char* kTuned = "common.kernels=fused";
constexpr const char* kUntuned = "common.kernels=reference";
constexpr const char* kMerged = "optimization.merge_batches=true";
constexpr const char* kSeparate = "optimization.merge_batches=false";
constexpr const char* kFp16 = "common.fp16=true";
constexpr const char* kBf16 = "common.bf16=true";
constexpr int64_t kUpdates = 2;
constexpr int64_t kMicrobatches = 3;  ///< In an update.

inline Overrides operator+(Overrides first, const Overrides& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// Runs of tiny.yaml on a corpus of their own.
class TinyRuns {
 public:
  /// The utterances have 26 to 45 frames for a front end with this `hop`, in samples.
  explicit TinyRuns(int64_t hop = 20);

  const std::filesystem::path& folder() const { return folder_.path(); }

  /// A run with the `name` of an earlier run resumes from its checkpoint.
  WatchedRun train(const std::string& name, const Overrides& overrides, at::Device device = kDevice,
                   Arithmetic arithmetic = Arithmetic::kComputed) const;

  /// Compares the losses and gradient norms of two runs, or just those with `only` in their names.
  void expect_same_results(const std::string& name, const std::string& expected, double tolerance,
                           std::string_view only = "") const;

 private:
  /// Each loss and gradient norm that a run logged, validation included.
  std::map<std::string, double> results(const std::string& name) const;

  testing::TempFolder folder_;
};

/// The causes of a run's waits in the stages that `includes` accepts.
std::vector<std::string> waits_in(const WatchedRun& run,
                                  const std::function<bool(const Stage&)>& includes);
/// The causes of the waits in the update that follows `updates_done` others.
std::vector<std::string> waits_in_update(const WatchedRun& run, int64_t updates_done);

}  // namespace fairtrain::stand_in
