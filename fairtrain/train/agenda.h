#pragma once

#include <optional>
#include <string>

#include "fairtrain/schedule/schedule.h"
#include "fairtrain/train/options.h"
#include "fairtrain/train/progress.h"

namespace fairtrain::train {

/// What is due after an update, by fairseq's rules. It reads only Progress, so all ranks agree.
class Agenda {
 public:
  Agenda(const AgendaOptions& options, const schedule::Schedule& schedule)
      : options_(options), schedule_(schedule) {}

  /// Why the run is over, if it is.
  std::optional<std::string> reason_to_stop(const Progress& progress) const;

  bool log_due(const Progress& progress) const;
  bool validation_due(const Progress& progress) const;
  bool epoch_save_due(const Progress& progress) const;
  bool update_save_due(const Progress& progress) const;
  bool save_due(const Progress& progress) const;
  bool clock_save_due(const Progress& progress, double last_save_seconds) const;

  /// The fraction of the run that is done, measured against the nearest limit. With no limit it is
  /// `share_of_epoch`.
  double share_done(const Progress& progress, double share_of_epoch) const;

 private:
  AgendaOptions options_;
  const schedule::Schedule& schedule_;
};

}  // namespace fairtrain::train
