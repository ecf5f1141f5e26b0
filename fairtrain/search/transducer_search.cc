#include "fairtrain/search/transducer_search.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "fairtrain/base/pulse.h"
#include "fairtrain/core/upload.h"

namespace fairtrain::search {

TransducerSearch::TransducerSearch(const Transducer& model, int64_t utterances, int64_t beam,
                                   bool by_ctc)
    : model_(model),
      context_(model.format().context),
      width_(beam),
      by_ctc_(by_ctc || context_ == 0) {
  Hypothesis first{.history = std::vector<int64_t>(context_, -1)};
  if (context_ > 0) first.history.back() = 0;
  beams_.assign(utterances, {.hypotheses = {first}});
}

void TransducerSearch::advance(const Packed& frames) {
  if (frames.values.size(0) == 0) return;
  if (by_ctc_) return advance_by_ctc(frames);
  const at::Tensor prepared = model_.prepare_frames(frames.values);
  for (int64_t t = 0; t < std::ranges::max(frames.lengths); ++t) {
    std::vector<int64_t> rows, histories;
    std::vector<Beam*> active;
    for (int64_t i = 0, first = 0; i < std::ssize(beams_); first += frames.lengths[i++]) {
      if (t >= frames.lengths[i]) continue;
      active.push_back(&beams_[i]);
      for (const Hypothesis& hypothesis : beams_[i].hypotheses) {
        rows.push_back(first + t);
        histories.insert(histories.end(), hypothesis.history.begin(), hypothesis.history.end());
      }
    }
    const at::Tensor logits =
        model_.join(prepared.index_select(0, upload(rows, prepared.device())),
                    upload(histories, prepared.device()).view({-1, context_}));
    const int64_t choices = std::min(width_, logits.size(1));
    const auto [best_scores, best_symbols] = logits.log_softmax(1, at::kFloat).topk(choices, 1);
    const at::Tensor scores = best_scores.cpu().contiguous(),
                     symbols = best_symbols.cpu().contiguous();
    int64_t place = 0;
    for (Beam* beam : active) {
      const int64_t taken = choices * std::ssize(beam->hypotheses);
      extend(*beam, symbols.data_ptr<int64_t>() + place, scores.data_ptr<float>() + place, choices);
      settle(*beam);
      place += taken;
    }
    pulse::beat();
  }
}

void TransducerSearch::advance_by_ctc(const Packed& frames) {
  const auto [best_scores, best_symbols] =
      model_.ctc_logits(frames.values).log_softmax(1, at::kFloat).max(1);
  const at::Tensor scores = best_scores.cpu(), symbols = best_symbols.cpu();
  for (int64_t i = 0, row = 0; i < std::ssize(beams_); ++i) {
    Beam& beam = beams_[i];
    for (const int64_t end = row + frames.lengths[i]; row < end; ++row, ++beam.frames) {
      const int64_t symbol = symbols.data_ptr<int64_t>()[row];
      beam.finite = beam.finite && std::isfinite(scores.data_ptr<float>()[row]);
      if (std::exchange(beam.last_ctc_symbol, symbol) != symbol && symbol != 0)
        beam.settled.push_back({symbol, beam.frames, scores.data_ptr<float>()[row]});
    }
  }
}

void TransducerSearch::extend(Beam& beam, const int64_t* symbols, const float* scores,
                              int64_t choices) const {
  const int64_t frame = beam.frames++;
  std::vector<std::pair<double, int64_t>> candidates;
  for (int64_t place = 0; place < choices * std::ssize(beam.hypotheses); ++place) {
    beam.finite = beam.finite && !std::isnan(scores[place]);
    candidates.emplace_back(beam.hypotheses[place / choices].score + scores[place], place);
  }
  if (!beam.finite) return;
  std::ranges::stable_sort(candidates, std::greater(), &std::pair<double, int64_t>::first);
  candidates.resize(std::min(std::ssize(candidates), width_));

  std::vector<Hypothesis> next;
  for (const auto& [score, place] : candidates) {
    Hypothesis hypothesis = beam.hypotheses[place / choices];
    hypothesis.score = score;
    if (symbols[place] != 0) {
      hypothesis.open.push_back({symbols[place], frame, scores[place]});
      hypothesis.history.erase(hypothesis.history.begin());
      hypothesis.history.push_back(symbols[place]);
    }
    // Equal sequences merge into the better one, and the beam is not filled up again.
    const auto same = std::ranges::find_if(next, [&](const Hypothesis& other) {
      return std::ranges::equal(other.open, hypothesis.open, {}, &Emission::symbol,
                                &Emission::symbol);
    });
    if (same == next.end()) {
      next.push_back(std::move(hypothesis));
    } else if (score > -INFINITY) {
      same->score += std::log1p(std::exp(score - same->score));
    }
  }
  std::ranges::stable_sort(next, std::greater(), &Hypothesis::score);
  beam.hypotheses = std::move(next);
}

void TransducerSearch::settle(Beam& beam) {
  std::vector<Hypothesis>& all = beam.hypotheses;
  const auto first_of = [](const Hypothesis& hypothesis) {
    return hypothesis.open.empty() ? Emission{0, INT64_MAX} : hypothesis.open.front();
  };
  while (true) {
    const Emission leading = first_of(all.front());
    std::erase_if(all, [&](const Hypothesis& other) {
      return first_of(other) != leading &&
             std::min(first_of(other).frame, leading.frame) < beam.frames - kLongestDispute;
    });
    if (leading.symbol == 0 || std::ranges::count(all, leading, first_of) < std::ssize(all)) return;
    beam.settled.push_back(leading);
    ++beam.settled_in_all;
    for (Hypothesis& hypothesis : all) hypothesis.open.erase(hypothesis.open.begin());
  }
}

std::vector<Emission> TransducerSearch::take_settled(int64_t utterance) {
  return std::exchange(beams_[utterance].settled, {});
}

std::vector<Emission> TransducerSearch::finish(int64_t utterance) {
  const Beam& beam = beams_[utterance];
  const auto best =
      std::ranges::max_element(beam.hypotheses, {}, [&](const Hypothesis& hypothesis) {
        return hypothesis.score /
               std::max<int64_t>(beam.settled_in_all + std::ssize(hypothesis.open) + context_, 1);
      });
  std::vector<Emission> rest = take_settled(utterance);
  rest.insert(rest.end(), best->open.begin(), best->open.end());
  return rest;
}

}  // namespace fairtrain::search
