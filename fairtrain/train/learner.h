#pragma once

#include <cstdint>
#include <optional>

#include "fairtrain/core/criterion.h"
#include "fairtrain/core/model.h"
#include "fairtrain/core/optimizer.h"
#include "fairtrain/distributed/replicas/replicas.h"
#include "fairtrain/optim/loss_scaler.h"
#include "fairtrain/train/feed.h"
#include "fairtrain/train/memory_budget.h"
#include "fairtrain/train/signals.h"
#include "fairtrain/train/work_timer.h"

namespace fairtrain::train {

/// The result of one attempted update. It is equal on every rank.
struct Outcome {
  report::Totals totals;
  bool applied;  ///< False if it overflowed, and changed nothing.
  double gradient_norm;
  bool clipped;
};

/// Makes one update at a time: the forward and backward passes, clipping and the optimizer step.
class Learner {
 public:
  struct Parts {
    Model& model;
    const Criterion& criterion;
    const Dataset& dataset;
    distributed::Group& group;
    distributed::Replicas& replicas;
    Optimizer& optimizer;
    optim::LossScaler& scaler;
    MemoryBudget& budget;
    Signals& signals;
    Kernels kernels;
  };

  Learner(Parts parts, double clip_norm, RandomKey key)
      : parts_(parts), unit_(parts.dataset.unit()), clip_norm_(clip_norm), key_(key) {}

  /// Collective: attempts one update. Nothing if a rank failed, whose error `signals` then holds;
  /// the weights are as before. Throws RunError, with a diagnosis, if the weights have diverged.
  std::optional<Outcome> learn(const Update& update, int64_t updates_done, double rate);

 private:
  /// The time that this rank spent on an update, and the work that it did. The backward pass may
  /// wait for other ranks, so it says nothing of this one's speed and is left out.
  struct Effort {
    WorkTimer forward;
    double reading_seconds = 0;
    double work = 0;  ///< In the dataset's unit.
  };

  /// Whether every rank had to skip all of its utterances. Too many such updates in a row are an
  /// error.
  bool nothing_was_usable(const Update& update, const report::Totals& totals);
  distributed::Gradients compute_gradients(const Update& update, int64_t updates_done);
  /// Returns false if memory ran out.
  bool accumulate(const Update& update, int64_t updates_done, Tally& tally, Effort& effort);
  /// One forward and backward pass over batches on the host. Returns false if memory ran out.
  bool run_pass(const Pass& pass, bool last, Tally& tally, Effort& effort);
  /// `piece` with the keys of the microbatch at `place` in its update.
  Pass::Part part_of(const Batch& piece, int64_t updates_done, int64_t place) const;
  Step training_step(int64_t updates_done) const;
  Tally new_tally() const;

  /// Collective. Throws the diagnosis of gradients that are not finite; or hands it to `signals`,
  /// if the fault lies with some utterances and the weights are sound.
  void explain_divergence(const Update& update, int64_t updates_done);
  /// Collective: whether the weights still give finite gradients for an utterance of the last
  /// update that was applied.
  bool weights_are_sound(int64_t updates_done);
  /// Where a NaN or an infinity first appears for one utterance; empty if none does.
  std::string first_fault(const Batch& utterance, int64_t updates_done, int64_t place);

  Parts parts_;
  WorkUnit unit_;
  double clip_norm_;
  RandomKey key_;
  int64_t update_in_epoch_ = 0;  ///< The present update's Step::update_in_epoch.
  int64_t full_size_ = 1;        ///< The present update's Step::microbatches.
  int64_t empty_in_a_row_ = 0;
  std::shared_future<Batch> last_learned_;  ///< A batch of an update that was applied.
  optim::LossScaler scaler_when_learned_;
};

}  // namespace fairtrain::train
