#pragma once

#include <functional>
#include <string>

#include "fairtrain/inference/text_models.h"
#include "fairtrain/inference/token_speller.h"
#include "fairtrain/tasks/text/sentence_pairs.h"
#include "fairtrain/text/bleu.h"

namespace fairtrain::inference {

/// What fairseq-generate does with a binarized subset.
struct SubsetTranslation {
  std::string subset;
  data::BatchLimits limits;
  int64_t seed = 1;
  int64_t shards = 1;  ///< The batches are dealt out among so many runs.
  int64_t shard = 0;
  decode::BeamOptions search;
  int64_t prefix_size = 0;  ///< So many tokens of each reference are forced.
  int64_t nbest = 1;
  bool quiet = false;
  TokenSpeller speller;
  /// Set for sacreBLEU. Otherwise the score is that of fairseq's own scorer.
  std::optional<text::BleuTokenizer> sacrebleu;
  bool lower_case = false;
  bool to_terminal = false;

  /// Hands `print` each batch's lines, and then the score if there are references.
  void run(const TextModels& models, const tasks::SentencePairs& pairs,
           const std::function<void(std::string_view)>& print) const;
};

}  // namespace fairtrain::inference
