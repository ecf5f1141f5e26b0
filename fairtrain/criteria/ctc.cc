#include "fairtrain/criteria/ctc.h"

#include <numbers>
#include <numeric>

#include "fairtrain/criteria/ctc_errors.h"
#include "fairtrain/criteria/search_options.h"
#include "fairtrain/ops/ctc.h"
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

template <class T>
std::vector<T> joined(std::vector<T> first, const std::vector<T>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

class Ctc : public Criterion {
 public:
  Ctc(const CtcOptions& options, const Model& model, const Task& task)
      : options_(options),
        symbols_(task.dictionary(kTarget).size()),
        classifier_(require_capability<FrameClassifier>(model, "criterion ctc")),
        errors_("", task.dictionary(kTarget), options.post_process, options.search) {}

  std::vector<std::string> statistics() const override {
    return joined({"loss", std::string(kSampleSize), "ntokens", "nsentences"},
                  errors_.statistics());
  }

  at::Tensor loss(const Pass& pass, Tally& tally) const override {
    return score(classifier_.classify_frames(pass), pass, tally);
  }

  OpUses tuned_ops() const override { return {{TunedOp::kCtc, {symbols_}}}; }

  void summarize(const report::Totals& totals, double steps,
                 report::Record& record) const override {
    const double bits = totals["loss"] / std::numbers::ln2;
    record.add("loss", bits / totals[kSampleSize], 3);
    record.add("ntokens", totals["ntokens"] / steps);
    record.add("nsentences", totals["nsentences"] / steps);
    if (totals[kSampleSize] != totals["ntokens"]) {
      record.add("nll_loss", bits / totals["ntokens"], 3);
    }
    errors_.summarize(totals, record);
  }

  std::vector<std::string> scores() const override {
    return joined({"loss", "nll_loss"}, errors_.scores());
  }

  std::string diagnose(const report::Totals& totals) const override {
    return errors_.diagnose(totals);
  }

 protected:
  at::Tensor ctc_loss(const Packed& logits, const Padded& targets, const Step& step) const {
    return ops::ctc_loss(logits, targets, options_.zero_infinity, step.kernels);
  }

  /// The loss of the stream kTarget.
  at::Tensor score(const Packed& logits, const Pass& pass, Tally& tally) const {
    const Padded targets = pass.joined(kTarget);
    at::Tensor loss = ctc_loss(logits, targets, pass.step);

    const int64_t tokens = std::reduce(targets.lengths.begin(), targets.lengths.end());
    tally.add("loss", loss);
    tally.add(kSampleSize, options_.sentence_avg ? pass.utterances() : tokens);
    tally.add("ntokens", tokens);
    tally.add("nsentences", pass.utterances());
    if (!pass.step.training) errors_.count(logits, targets, tally);
    return loss;
  }

 private:
  CtcOptions options_;
  int64_t symbols_;
  const FrameClassifier& classifier_;
  CtcErrors errors_;
};

/// Adds the loss of a second alphabet. The divisor stays that of the first.
class MultiCtc : public Ctc {
 public:
  MultiCtc(const CtcOptions& options, int64_t first_update, const Model& model, const Task& task)
      : Ctc(options, model, task),
        first_update_(first_update),
        both_(require_capability<TwoWayClassifier>(model, "criterion multi_ctc")),
        second_errors_("add_", task.dictionary(kSecondTarget), options.post_process, std::nullopt) {
  }

  std::vector<std::string> statistics() const override {
    return joined(joined(Ctc::statistics(), {"add_loss"}), second_errors_.statistics());
  }

  at::Tensor loss(const Pass& pass, Tally& tally) const override {
    const auto [first, second] = both_.classify_both_ways(pass);
    at::Tensor loss = score(first, pass, tally);
    const Padded targets = pass.joined(kSecondTarget);
    const at::Tensor added = ctc_loss(second, targets, pass.step);
    tally.add("add_loss", added);
    if (!pass.step.training) second_errors_.count(second, targets, tally);
    if (pass.step.update < first_update_) return loss;
    tally.add("loss", added);
    return loss.add(added);
  }

  void summarize(const report::Totals& totals, double steps,
                 report::Record& record) const override {
    Ctc::summarize(totals, steps, record);
    record.add("add_loss", totals["add_loss"] / std::numbers::ln2 / totals[kSampleSize], 3);
    second_errors_.summarize(totals, record);
  }

  std::vector<std::string> scores() const override {
    return joined(joined(Ctc::scores(), {"add_loss"}), second_errors_.scores());
  }

 private:
  int64_t first_update_;
  const TwoWayClassifier& both_;
  CtcErrors second_errors_;
};

CriterionBuilder declare_ctc(const config::Reader& reader) {
  return [options = CtcOptions::declare(reader)](const Model& model, const Task& task) {
    if (dynamic_cast<const TwoWayClassifier*>(&model) != nullptr) {
      throw UserError({.what = "criterion ctc would leave this model's second output untrained",
                       .fix = "set criterion._name=multi_ctc"});
    }
    return std::make_unique<Ctc>(options, model, task);
  };
}

CriterionBuilder declare_multi_ctc(const config::Reader& reader) {
  const auto options = CtcOptions::declare(reader);
  const auto first_update =
      reader.section("criterion")
          .option<int64_t>("multi_use_update", 0,
                           "The updates before the second alphabet's loss counts.",
                           config::at_least(0));
  return [=](const Model& model, const Task& task) {
    return std::make_unique<MultiCtc>(options, first_update, model, task);
  };
}

}  // namespace

void register_ctc(Catalog& catalog) {
  catalog.criteria.add({"ctc", "Connectionist temporal classification.", declare_ctc});
  catalog.criteria.add({"multi_ctc", "The sum of CTC in two alphabets.", declare_multi_ctc});
}

}  // namespace fairtrain::criteria
