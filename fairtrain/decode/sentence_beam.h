#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "fairtrain/config/section.h"
#include "fairtrain/config/value.h"

namespace fairtrain::decode {

/// fairseq's options of a beam search.
struct BeamOptions {
  int64_t beam = 5;
  double max_len_a = 0;
  int64_t max_len_b = 200;
  int64_t min_len = 1;
  double lenpen = 1;
  double unkpen = 0;
  double temperature = 1;
  bool unnormalized = false;
  int64_t no_repeat_ngram_size = 0;

  /// From a map with some of the keys above. Throws UserError for any other key or a bad value.
  static BeamOptions read(const config::Value& settings);
  static BeamOptions declare(config::Section& section);

  /// The most tokens before the end symbol, for a source of this length.
  int64_t max_length(int64_t source_length) const;
};

/// What a search may produce for one sentence.
struct OutputLimits {
  int64_t max_length;           ///< Tokens before the end symbol.
  std::vector<int64_t> prefix;  ///< The output must begin with these.
};

/// A hypothesis. Scores are natural logarithms.
struct ScoredSequence {
  std::vector<int64_t> tokens;  ///< A finished one ends in the end symbol.
  std::vector<float> token_scores;
  float score = 0;  ///< The sum of those; in a finished one, after the length penalty.
};

/// One sentence's hypotheses in fairseq's beam search. The caller scores their continuations.
class SentenceBeam {
 public:
  struct Candidate {
    int64_t parent;  ///< Its index in live().
    int64_t token;
    float total;  ///< The parent's score plus the token's.
  };

  SentenceBeam(const BeamOptions& options, OutputLimits limits);

  /// Always `beam` of them. Those that only fill the beam have a score of -infinity.
  const std::vector<ScoredSequence>& live() const { return live_; }
  /// For each of live(), which hypothesis of the step before it continues.
  const std::vector<int64_t>& parents() const { return parents_; }

  /// The one token that may come next, if there is no choice.
  std::optional<int64_t> forced_token() const;
  /// The tokens that may not follow a live hypothesis.
  std::vector<int64_t> banned_tokens(int64_t hypothesis) const;

  /// Takes a step. `candidates` are the best, up to twice the beam, in falling order.
  void advance(std::span<const Candidate> candidates);
  bool done() const;
  /// The finished hypotheses, best first. If none could finish, an empty one scoring -infinity.
  std::vector<ScoredSequence> results() const;

 private:
  BeamOptions options_;
  OutputLimits limits_;
  int64_t step_ = 0;
  std::vector<ScoredSequence> live_;
  std::vector<int64_t> parents_;
  std::vector<ScoredSequence> finished_;
};

}  // namespace fairtrain::decode
