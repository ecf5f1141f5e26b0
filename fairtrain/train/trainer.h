#pragma once

#include <optional>

#include "fairtrain/train/agenda.h"
#include "fairtrain/train/feed.h"
#include "fairtrain/train/learner.h"
#include "fairtrain/train/monitor.h"
#include "fairtrain/train/state/saver.h"
#include "fairtrain/train/tracer.h"
#include "fairtrain/train/validator.h"

namespace fairtrain::train {

/// The training loop. It is handed its parts, and names no model, precision or strategy.
class Trainer {
 public:
  struct Parts {
    Feed& feed;
    Learner& learner;
    const schedule::Schedule& schedule;
    Validator& validator;
    Monitor& monitor;
    Saver& saver;
    Tracer& tracer;
    const Agenda& agenda;
    Signals& signals;
  };

  Trainer(Parts parts, Ranking ranking, Progress start);

  /// Collective. Trains to the end, or until a signal or an error. Sound weights are on disk when
  /// it returns or throws.
  void run();

  const Progress& progress() const { return progress_; }

 private:
  void loop();
  void update();
  void validate_and_save();
  void note_score(double score);

  Parts parts_;
  Ranking ranking_;
  Progress progress_;
  double earlier_seconds_;
  bool learned_ = false;  ///< Whether an update was applied since the start.
};

}  // namespace fairtrain::train
