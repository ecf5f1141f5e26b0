#pragma once

#include <vector>

#include "fairtrain/capabilities/sequence_generator.h"
#include "fairtrain/decode/sentence_beam.h"

namespace fairtrain::search {

/// Models with one dictionary. The search follows the mean of their probabilities.
using Ensemble = std::vector<const SequenceGenerator*>;

/// fairseq's beam search on all of a pass's utterances at once. `limits` has an entry for each, and
/// the result has each one's finished hypotheses, best first. It waits for the device once a step.
std::vector<std::vector<decode::ScoredSequence>> beam_search(
    const Ensemble& models, const Pass& pass, const decode::BeamOptions& options,
    std::vector<decode::OutputLimits> limits);

/// beam_search() with fairseq's limits, which follow from SequenceGenerator::source_length().
std::vector<std::vector<decode::ScoredSequence>> beam_search(const Ensemble& models,
                                                             const Pass& pass,
                                                             const decode::BeamOptions& options);

}  // namespace fairtrain::search
