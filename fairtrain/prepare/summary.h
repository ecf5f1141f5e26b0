#pragma once

#include <span>
#include <string>

#include "fairtrain/prepare/corpus.h"

/// Text for the user. Each function gives whole lines.
namespace fairtrain::prepare {

/// The subsets' sizes, a histogram of the lengths, and the audio's sample rates.
std::string summarize(std::span<const std::string> names,
                      std::span<const std::vector<Utterance>> subsets);

/// The omissions by reason, with at most `most` listed under each.
std::string list_omissions(std::span<const Omission> omissions, size_t most = SIZE_MAX);

}  // namespace fairtrain::prepare
