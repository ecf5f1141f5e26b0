#include "fairtrain/search/beam_search.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <ATen/ops/stack.h>
#include <c10/core/GradMode.h>

#include "fairtrain/base/log.h"
#include "fairtrain/base/pulse.h"
#include "fairtrain/core/upload.h"
#include "fairtrain/search/best_candidates.h"
#include "fairtrain/text/dictionary.h"

namespace fairtrain::search {
namespace {

using decode::SentenceBeam;
using text::Dictionary;

class BatchSearch {
 public:
  BatchSearch(const Ensemble& models, const Pass& pass, const decode::BeamOptions& options,
              std::vector<decode::OutputLimits> limits)
      : options_(options), active_(limits.size()) {
    for (const SequenceGenerator* model : models) {
      decodings_.push_back(model->begin_decoding(pass, options.beam));
      for (decode::OutputLimits& own : limits)
        own.max_length = std::min(own.max_length, model->longest_output() - 1);
    }
    for (decode::OutputLimits& own : limits) beams_.emplace_back(options, std::move(own));
    std::iota(active_.begin(), active_.end(), 0);
  }

  std::vector<std::vector<decode::ScoredSequence>> run() {
    while (!active_.empty()) {
      step();
      drop_finished();
      pulse::beat();
    }
    std::vector<std::vector<decode::ScoredSequence>> results;
    for (const SentenceBeam& beam : beams_) results.push_back(beam.results());
    const auto failed = std::ranges::count_if(
        results, [](const auto& found) { return std::isinf(found.front().score); });
    if (failed > 0)
      log::notice(
          "{} outputs are empty, since the model gave no finite score; fp16 may have overflowed",
          failed);
    return results;
  }

 private:
  void step() {
    std::vector<int64_t> parents, tokens;
    std::vector<float> totals;
    for (const size_t sentence : active_) {
      const SentenceBeam& beam = beams_[sentence];
      const int64_t first_row = std::ssize(parents);
      for (const int64_t parent : beam.parents()) parents.push_back(first_row + parent);
      for (const decode::ScoredSequence& live : beam.live()) {
        tokens.push_back(live.tokens.empty() ? Dictionary::kEnd : live.tokens.back());
        totals.push_back(live.score);
      }
    }
    const at::Tensor scores = next_scores(parents, tokens);
    constrain(scores);
    const auto candidates =
        best_candidates(scores, upload(totals, scores.device()), options_.beam, 2 * options_.beam);
    for (size_t place = 0; place < active_.size(); ++place)
      beams_[active_[place]].advance(candidates[place]);
  }

  /// Log-probabilities in fp32, [rows, symbols].
  at::Tensor next_scores(const std::vector<int64_t>& parents, const std::vector<int64_t>& tokens) {
    std::vector<at::Tensor> each;
    for (const auto& decoding : decodings_) {
      at::Tensor logits = decoding->next_logits(parents, tokens);
      if (options_.temperature != 1) logits = logits.to(at::kFloat).div_(options_.temperature);
      each.push_back(logits.log_softmax(1, at::kFloat));
    }
    return each.size() == 1 ? each.front()
                            : at::stack(each).logsumexp(0).sub_(std::log(each.size()));
  }

  /// Gives what may not come next a score of -infinity. Nothing is normalised again.
  void constrain(const at::Tensor& scores) const {
    scores.select(1, Dictionary::kPad).fill_(-INFINITY);
    if (options_.unkpen != 0) scores.select(1, Dictionary::kUnknown).sub_(options_.unkpen);
    std::vector<int64_t> forced_rows, forced, banned;
    int64_t row = 0;
    for (const size_t sentence : active_) {
      const SentenceBeam& beam = beams_[sentence];
      for (int64_t hypothesis = 0; hypothesis < options_.beam; ++hypothesis, ++row) {
        if (const std::optional<int64_t> token = beam.forced_token()) {
          forced_rows.push_back(row);
          forced.push_back(row * scores.size(1) + *token);
        }
        for (const int64_t token : beam.banned_tokens(hypothesis))
          banned.push_back(row * scores.size(1) + token);
      }
    }
    at::Tensor flat = scores.view({-1});
    if (!forced.empty()) {
      const at::Tensor places = upload(forced, scores.device()),
                       kept = flat.index_select(0, places);
      scores.index_fill_(0, upload(forced_rows, scores.device()), -INFINITY);
      flat.index_copy_(0, places, kept);
    }
    if (!banned.empty()) flat.index_fill_(0, upload(banned, scores.device()), -INFINITY);
  }

  /// The last sentences take the places of the finished ones, so that the others do not move.
  void drop_finished() {
    std::vector<int64_t> kept(active_.size());
    std::iota(kept.begin(), kept.end(), 0);
    const size_t before = active_.size();
    for (size_t place = before; place-- > 0;) {
      if (!beams_[active_[place]].done()) continue;
      active_[place] = active_.back();
      kept[place] = kept.back();
      active_.pop_back();
      kept.pop_back();
    }
    if (active_.empty() || active_.size() == before) return;
    for (const auto& decoding : decodings_) decoding->keep(kept);
  }

  const decode::BeamOptions& options_;
  std::vector<std::unique_ptr<Decoding>> decodings_;
  std::vector<SentenceBeam> beams_;
  std::vector<size_t> active_;  ///< The unfinished sentences, in the order of the decoders' rows.
};

}  // namespace

std::vector<std::vector<decode::ScoredSequence>> beam_search(
    const Ensemble& models, const Pass& pass, const decode::BeamOptions& options,
    std::vector<decode::OutputLimits> limits) {
  const c10::NoGradGuard no_gradients;
  return BatchSearch(models, pass, options, std::move(limits)).run();
}

std::vector<std::vector<decode::ScoredSequence>> beam_search(const Ensemble& models,
                                                             const Pass& pass,
                                                             const decode::BeamOptions& options) {
  std::vector<decode::OutputLimits> limits;
  for (const Pass::Part& part : pass.parts) {
    limits.insert(limits.end(), part.batch.size(),
                  {options.max_length(models.front()->source_length(part.batch))});
  }
  return beam_search(models, pass, options, std::move(limits));
}

}  // namespace fairtrain::search
