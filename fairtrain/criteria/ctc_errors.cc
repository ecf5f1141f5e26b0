#include "fairtrain/criteria/ctc_errors.h"

#include "fairtrain/base/log.h"
#include "fairtrain/ops/ctc.h"
#include "fairtrain/text/error_rate.h"
#include "fairtrain/text/words.h"

namespace fairtrain::criteria {

CtcErrors::CtcErrors(std::string prefix, const text::Dictionary& dictionary,
                     std::string post_process, const std::optional<decode::SearchOptions>& search)
    : prefix_(std::move(prefix)), dictionary_(dictionary), post_process_(std::move(post_process)) {
  if (const auto better = text::better_post_process(dictionary_, post_process_); !better.empty()) {
    log::notice(
        "criterion.post_process={} finds no word boundary among the dictionary's symbols, so '{}' "
        "takes each transcript for one word; set criterion.post_process={}",
        post_process_, name("wer"), better);
  }
  if (search) searcher_.emplace(dictionary_, post_process_, search);
}

std::vector<std::string> CtcErrors::statistics() const {
  return {name("c_errors"),  name("c_total"), name("w_errors"),    name("w_total"),
          name("wv_errors"), name("frames"),  name("blank_frames")};
}

std::vector<std::string> CtcErrors::scores() const {
  return {name("uer"), name("wer"), name("raw_wer")};
}

void CtcErrors::count(const Packed& logits, const Padded& targets, Tally& tally) const {
  const auto greedy = ops::ctc_greedy(logits);
  std::vector<std::vector<decode::Word>> searched;
  if (searcher_) searched = ops::ctc_decode(ops::ctc_log_probabilities(logits), *searcher_);
  const at::Tensor references = targets.values.cpu().contiguous();
  for (size_t row = 0; row < greedy.size(); ++row) {
    const std::span<const int64_t> reference(
        references.data_ptr<int64_t>() + row * references.size(1), targets.lengths[row]);
    const text::ErrorCount symbols = text::symbol_errors(greedy[row], reference);
    tally.add(name("c_errors"), symbols.errors);
    tally.add(name("c_total"), symbols.total);

    std::string said = text::join_symbols(dictionary_, reference, post_process_);
    const std::string raw = text::join_symbols(dictionary_, greedy[row], post_process_);
    std::string heard = searcher_ ? decode::join_words(searched[row]) : raw;
    const text::ErrorCount words = text::word_errors(heard, said);
    tally.add(name("w_errors"), words.errors);
    tally.add(name("w_total"), words.total);
    tally.add(name("wv_errors"), text::word_errors(raw, said).errors);
    tally.add_example({std::move(said), std::move(heard)});
  }
  tally.add(name("frames"), logits.values.size(0));
  tally.add(name("blank_frames"), logits.values.argmax(1).eq(text::Dictionary::kBlank).sum());
}

double CtcErrors::percent(const report::Totals& totals, std::string_view part,
                          std::string_view whole) const {
  return 100 * totals[name(part)] / totals[name(whole)];
}

void CtcErrors::summarize(const report::Totals& totals, report::Record& record) const {
  if (totals[name("c_total")] > 0)
    record.add(name("uer"), percent(totals, "c_errors", "c_total"), 3);
  if (totals[name("w_total")] > 0) {
    record.add(name("wer"), percent(totals, "w_errors", "w_total"), 3);
    record.add(name("raw_wer"), percent(totals, "wv_errors", "w_total"), 3);
  }
  if (totals[name("frames")] > 0) {
    record.details.push_back({name("blank_percent"), percent(totals, "blank_frames", "frames"), 1});
  }
}

std::string CtcErrors::diagnose(const report::Totals& totals) const {
  // Little speech in long recordings also leaves most frames blank, but not most symbols unsaid.
  if (totals[name("frames")] - totals[name("blank_frames")] >= 0.05 * totals[name("c_total")])
    return "";
  return fmt::format(
      "the model still gives almost nothing but blanks ({:.1f}% of frames). The usual causes: "
      "optimization.lr is too high or too low; transcripts are on the wrong lines of the label "
      "file; model.mask_prob is too high for short clips; model.w2v_path names no pre-trained "
      "model, or one made with another task.normalize; or an update holds too little audio",
      percent(totals, "blank_frames", "frames"));
}

}  // namespace fairtrain::criteria
