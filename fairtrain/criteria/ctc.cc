#include "fairtrain/criteria/ctc.h"

#include <numbers>
#include <numeric>

#include "fairtrain/ops/ctc.h"
#include "fairtrain/text/error_rate.h"
#include "fairtrain/text/words.h"

namespace fairtrain::criteria {
namespace {

struct CtcOptions {
  bool zero_infinity;
  bool sentence_avg;
  std::string post_process;

  static CtcOptions declare(const config::Reader& reader) {
    config::Section section = reader.section("criterion");
    return {
        .zero_infinity = section.option(
            "zero_infinity", false,
            "Count no loss, not an infinite one, where a transcript is too long for its audio."),
        .sentence_avg = reader.section("optimization")
                            .option("sentence_avg", false,
                                    "Divide the loss by the utterances, not by their symbols."),
        .post_process = section.choice("post_process", "letter", text::post_process_names(),
                                       "How symbols join into words, for the word error rate."),
    };
  }
};

class Ctc : public Criterion {
 public:
  Ctc(CtcOptions options, const Model& model, const Task& task)
      : options_(std::move(options)),
        classifier_(require_capability<FrameClassifier>(model, "criterion ctc")),
        dictionary_(task.dictionary(kTarget)) {}

  std::vector<std::string> statistics() const override {
    return {"loss",     std::string(kSampleSize),
            "ntokens",  "nsentences",
            "c_errors", "c_total",
            "w_errors", "w_total"};
  }

  at::Tensor loss(const Batch& batch, const Step& step, Tally& tally) const override {
    const Packed logits = classifier_.classify_frames(batch, step);
    const Padded& targets = batch.stream(kTarget);
    at::Tensor loss = ops::ctc_loss(logits, targets, options_.zero_infinity);

    const int64_t tokens = std::reduce(targets.lengths.begin(), targets.lengths.end());
    tally.add("loss", loss);
    tally.add(kSampleSize, options_.sentence_avg ? batch.size() : tokens);
    tally.add("ntokens", tokens);
    tally.add("nsentences", batch.size());
    if (!step.training) count_errors(logits, targets, tally);
    return loss;
  }

  void summarize(const report::Totals& totals, double steps,
                 report::Record& record) const override {
    const double bits = totals["loss"] / std::numbers::ln2;
    record.add("loss", bits / totals[kSampleSize], 3);
    record.add("ntokens", totals["ntokens"] / steps);
    record.add("nsentences", totals["nsentences"] / steps);
    if (totals[kSampleSize] != totals["ntokens"]) {
      record.add("nll_loss", bits / totals["ntokens"], 3);
    }
    if (totals["c_total"] > 0) record.add("uer", 100 * totals["c_errors"] / totals["c_total"], 3);
    if (totals["w_total"] > 0) {
      // The two differ only when a language model decodes.
      for (const char* name : {"wer", "raw_wer"}) {
        record.add(name, 100 * totals["w_errors"] / totals["w_total"], 3);
      }
    }
  }

  std::vector<std::string> scores() const override {
    return {"loss", "nll_loss", "uer", "wer", "raw_wer"};
  }

 private:
  void count_errors(const Packed& logits, const Padded& targets, Tally& tally) const {
    const auto hypotheses = ops::ctc_greedy(logits);
    const at::Tensor references = targets.values.cpu().contiguous();
    text::ErrorCount symbols, words;
    for (size_t row = 0; row < hypotheses.size(); ++row) {
      const std::span<const int64_t> reference(
          references.data_ptr<int64_t>() + row * references.size(1), targets.lengths[row]);
      symbols += text::symbol_errors(hypotheses[row], reference);
      words +=
          text::word_errors(text::join_symbols(dictionary_, hypotheses[row], options_.post_process),
                            text::join_symbols(dictionary_, reference, options_.post_process));
    }
    tally.add("c_errors", symbols.errors);
    tally.add("c_total", symbols.total);
    tally.add("w_errors", words.errors);
    tally.add("w_total", words.total);
  }

  CtcOptions options_;
  const FrameClassifier& classifier_;
  const text::Dictionary& dictionary_;
};

}  // namespace

void register_ctc(Catalog& catalog) {
  catalog.criteria.add({.name = "ctc",
                        .help = "Connectionist temporal classification.",
                        .declare = [](const config::Reader& reader) -> CriterionBuilder {
                          return [options = CtcOptions::declare(reader)](const Model& model,
                                                                         const Task& task) {
                            return std::make_unique<Ctc>(options, model, task);
                          };
                        }});
}

}  // namespace fairtrain::criteria
