#include "fairtrain/criteria/ctc.h"

#include <numbers>
#include <numeric>

#include "fairtrain/criteria/search_options.h"
#include "fairtrain/ops/ctc.h"
#include "fairtrain/text/error_rate.h"
#include "fairtrain/text/words.h"

namespace fairtrain::criteria {
namespace {

struct CtcOptions {
  bool zero_infinity;
  bool sentence_avg;
  std::string post_process;
  std::optional<decode::SearchOptions> search;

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
        .search = declare_search(section),
    };
  }
};

class Ctc : public Criterion {
 public:
  Ctc(CtcOptions options, const Model& model, const Task& task)
      : options_(std::move(options)),
        classifier_(require_capability<FrameClassifier>(model, "criterion ctc")),
        dictionary_(task.dictionary(kTarget)) {
    if (options_.search) searcher_.emplace(dictionary_, options_.post_process, options_.search);
  }

  std::vector<std::string> statistics() const override {
    return {"loss",        std::string(kSampleSize),
            "ntokens",     "nsentences",
            "c_errors",    "c_total",
            "w_errors",    "w_total",
            "wv_errors",   "frames",
            "blank_frames"};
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
      record.add("wer", 100 * totals["w_errors"] / totals["w_total"], 3);
      record.add("raw_wer", 100 * totals["wv_errors"] / totals["w_total"], 3);
    }
    if (totals["frames"] > 0) record.details.push_back({"blank_percent", blank_percent(totals), 1});
  }

  std::vector<std::string> scores() const override {
    return {"loss", "nll_loss", "uer", "wer", "raw_wer"};
  }

  std::string diagnose(const report::Totals& totals) const override {
    // Little speech in long recordings also leaves most frames blank, but not most symbols unsaid.
    if (totals["frames"] - totals["blank_frames"] >= 0.05 * totals["c_total"]) return "";
    return fmt::format(
        "the model still gives almost nothing but blanks ({:.1f}% of frames). The usual causes: "
        "optimization.lr is too high or too low; transcripts are on the wrong lines of the label "
        "file; model.mask_prob is too high for short clips; model.w2v_path names no pre-trained "
        "model, or one made with another task.normalize; or an update holds too little audio",
        blank_percent(totals));
  }

 private:
  static double blank_percent(const report::Totals& totals) {
    return 100 * totals["blank_frames"] / totals["frames"];
  }

  void count_errors(const Packed& logits, const Padded& targets, Tally& tally) const {
    const auto greedy = ops::ctc_greedy(logits);
    std::vector<std::vector<decode::Word>> searched;
    if (searcher_) searched = ops::ctc_decode(ops::ctc_log_probabilities(logits), *searcher_);
    const at::Tensor references = targets.values.cpu().contiguous();
    for (size_t row = 0; row < greedy.size(); ++row) {
      const std::span<const int64_t> reference(
          references.data_ptr<int64_t>() + row * references.size(1), targets.lengths[row]);
      const text::ErrorCount symbols = text::symbol_errors(greedy[row], reference);
      tally.add("c_errors", symbols.errors);
      tally.add("c_total", symbols.total);

      std::string said = text::join_symbols(dictionary_, reference, options_.post_process);
      const std::string raw = text::join_symbols(dictionary_, greedy[row], options_.post_process);
      std::string heard = searcher_ ? decode::join_words(searched[row]) : raw;
      const text::ErrorCount words = text::word_errors(heard, said);
      tally.add("w_errors", words.errors);
      tally.add("w_total", words.total);
      tally.add("wv_errors", text::word_errors(raw, said).errors);
      tally.add_example({std::move(said), std::move(heard)});
    }
    tally.add("frames", logits.values.size(0));
    tally.add("blank_frames", logits.values.argmax(1).eq(text::Dictionary::kBlank).sum());
  }

  CtcOptions options_;
  const FrameClassifier& classifier_;
  const text::Dictionary& dictionary_;
  std::optional<decode::Decoder> searcher_;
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
