#pragma once

#include <vector>

#include "fairtrain/capabilities/transducer.h"

namespace fairtrain::search {

/// A symbol, and the output frame at which it was emitted.
struct Emission {
  int64_t symbol;
  int64_t frame;

  float log_probability = 0;

  bool operator==(const Emission& other) const {
    return symbol == other.symbol && frame == other.frame;
  }
};

/// icefall's modified beam search, which emits at most one symbol for each frame, over several
/// utterances at once. With a beam of 1 it is the greedy search. Frames may come in any portions.
class TransducerSearch {
 public:
  /// Hypotheses may disagree on a symbol for so many frames. The best one then decides, so that an
  /// endless stream gives words and takes no more memory.
  static constexpr int64_t kLongestDispute = 1000;

  struct Hypothesis {
    std::vector<Emission> open;    ///< The symbols after those on which the whole beam agrees.
    std::vector<int64_t> history;  ///< The last symbols, for the model.
    double score = 0;              ///< The log probability.
  };

  /// With `by_ctc`, or for a model that has nothing else, it is CTC's greedy search instead.
  TransducerSearch(const Transducer& model, int64_t utterances, int64_t beam, bool by_ctc = false);

  /// Takes each utterance's next output frames. Waits for the device.
  void advance(const Packed& frames);
  /// The symbols that have become certain since the last call.
  std::vector<Emission> take_settled(int64_t utterance);
  /// The best hypothesis's symbols that were not yet taken.
  std::vector<Emission> finish(int64_t utterance);

  /// The beam, the likeliest hypothesis first.
  const std::vector<Hypothesis>& hypotheses(int64_t utterance) const {
    return beams_[utterance].hypotheses;
  }
  /// False once the model has given something that is not a number.
  bool is_finite(int64_t utterance) const { return beams_[utterance].finite; }

 private:
  struct Beam {
    std::vector<Hypothesis> hypotheses;
    std::vector<Emission> settled;
    int64_t settled_in_all = 0;
    int64_t frames = 0;
    int64_t last_ctc_symbol = 0;
    bool finite = true;
  };

  void advance_by_ctc(const Packed& frames);
  /// Extends a beam by a frame. Each hypothesis has `choices` symbols with their log probabilities.
  void extend(Beam& beam, const int64_t* symbols, const float* scores, int64_t choices) const;
  static void settle(Beam& beam);

  const Transducer& model_;
  int64_t context_;
  int64_t width_;
  bool by_ctc_;
  std::vector<Beam> beams_;
};

}  // namespace fairtrain::search
