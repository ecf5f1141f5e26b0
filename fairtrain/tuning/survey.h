#pragma once

#include <string>
#include <vector>

#include "fairtrain/distributed/group.h"
#include "fairtrain/tuning/finding.h"
#include "fairtrain/tuning/site.h"

namespace fairtrain::tuning {

/// Every tuned op at the sizes of wav2vec 2.0 Base and Large, in each precision that the device has
/// hardware for. A CPU gets a small model's sizes, in all three precisions.
std::vector<Trial> usual_trials(c10::Device device);

/// Collective: fairtrain-doctor's table, once for each kind of card on each machine. Forgets all
/// that the cache holds for the card, runs every trial, and keeps the new findings.
std::string survey_kernels(const std::vector<Trial>& trials, const Site& site,
                           distributed::Group& group);

}  // namespace fairtrain::tuning
