#include "fairtrain/criteria/error_rates.h"

#include "fairtrain/base/log.h"
#include "fairtrain/text/error_rate.h"
#include "fairtrain/text/words.h"

namespace fairtrain::criteria {

ErrorRates::ErrorRates(std::string stream, std::string prefix, const text::Dictionary& dictionary,
                       std::string post_process)
    : stream_(std::move(stream)),
      prefix_(std::move(prefix)),
      dictionary_(dictionary),
      post_process_(std::move(post_process)) {
  if (const auto better = text::better_post_process(dictionary_, post_process_); !better.empty()) {
    log::notice(
        "criterion.post_process={} finds no word boundary among the dictionary's symbols, so '{}' "
        "takes each transcript for one word; set criterion.post_process={}",
        post_process_, name("wer"), better);
  }
}

std::vector<std::string> ErrorRates::statistics() const {
  return {name("c_errors"), name("c_total"), name("w_errors"), name("w_total"), name("wv_errors")};
}

std::vector<std::string> ErrorRates::scores() const {
  return {name("uer"), name("wer"), name("raw_wer")};
}

void ErrorRates::count(const Pass& pass, const std::vector<Hypothesis>& hypotheses,
                       Tally& tally) const {
  const Padded targets = pass.joined(stream_);
  const at::Tensor on_host = targets.values.cpu().contiguous();
  for (size_t row = 0; row < hypotheses.size(); ++row) {
    const Hypothesis& hypothesis = hypotheses[row];
    std::span<const int64_t> target(on_host.data_ptr<int64_t>() + row * on_host.size(1),
                                    targets.lengths[row]);
    if (!target.empty() && target.back() == dictionary_.specials().end)
      target = target.first(target.size() - 1);
    const text::ErrorCount symbols = text::symbol_errors(hypothesis.symbols, target);
    tally.add(name("c_errors"), symbols.errors);
    tally.add(name("c_total"), symbols.total);

    std::string reference = text::join_symbols(dictionary_, target, post_process_);
    const std::string raw = text::join_symbols(dictionary_, hypothesis.symbols, post_process_);
    const text::ErrorCount words = text::word_errors(hypothesis.text, reference);
    tally.add(name("w_errors"), words.errors);
    tally.add(name("w_total"), words.total);
    tally.add(name("wv_errors"), text::word_errors(raw, reference).errors);
    tally.add_example({std::move(reference), hypothesis.text});
  }
}

void ErrorRates::summarize(const report::Totals& totals, report::Record& record) const {
  const auto add_percent = [&](std::string_view key, std::string_view part,
                               std::string_view whole) {
    if (totals[name(whole)] == 0) return;
    record.add(name(key), 100 * totals[name(part)] / totals[name(whole)], 3);
  };
  add_percent("uer", "c_errors", "c_total");
  add_percent("wer", "w_errors", "w_total");
  add_percent("raw_wer", "wv_errors", "w_total");
}

}  // namespace fairtrain::criteria
