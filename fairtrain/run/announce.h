#pragma once

#include "fairtrain/run/environment.h"
#include "fairtrain/run/inputs.h"
#include "fairtrain/train/agenda.h"

/// The lines with which a run's log opens and closes.
namespace fairtrain::run {

/// Logs what the run will do, and warns where that is unlikely to be what the user meant.
void announce_plan(const Recipe& recipe, const RunInputs& inputs, const data::Grouping& grouping,
                   const distributed::Group& group);

void announce_start(const RunInputs& inputs, const train::Progress& progress,
                    const RunEnvironment& environment);

/// `signal` is the one that stopped the run, or 0. Returns the exit status.
int announce_end(const train::Agenda& agenda, const train::Progress& progress, int signal,
                 bool saves);

}  // namespace fairtrain::run
