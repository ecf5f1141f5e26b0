#include "fairtrain/criteria/ctc.h"

#include <numbers>
#include <numeric>

#include "fairtrain/capabilities/frame_classifier.h"
#include "fairtrain/criteria/ctc_generator.h"
#include "fairtrain/criteria/error_rates.h"
#include "fairtrain/criteria/search_options.h"
#include "fairtrain/criteria/sentence_average.h"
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
        .sentence_avg = declare_sentence_average(reader),
        .post_process = section.choice("post_process", "letter", text::post_process_names(),
                                       "How symbols join into words, for the word error rate."),
        .search = declare_search(section),
    };
  }
};

/// An output layer of the model, and its part in the loss.
struct Alphabet {
  std::string stream;
  std::string prefix;        ///< Begins the names of its statistics and logged keys.
  int64_t first_update = 0;  ///< Its loss counts once this many updates were made.
};

/// The sum of the CTC losses of one or more alphabets. The sample size and the beam search are
/// those of the first alphabet.
class Ctc : public Criterion {
 public:
  Ctc(const CtcOptions& options, std::vector<Alphabet> alphabets, const FrameClassifier& classifier,
      const Task& task)
      : options_(options), alphabets_(std::move(alphabets)), classifier_(classifier) {
    for (const Alphabet& alphabet : alphabets_) {
      const text::Dictionary& dictionary = task.dictionary(alphabet.stream);
      const auto search = streams_.empty() ? options.search : std::nullopt;
      streams_.push_back(alphabet.stream);
      tuned_ops_.push_back({TunedOp::kCtc, {dictionary.size()}});
      evaluations_.push_back({std::make_shared<CtcGenerator>(alphabet.stream, dictionary,
                                                             options.post_process, search),
                              std::make_shared<ErrorRates>(alphabet.stream, alphabet.prefix,
                                                           dictionary, options.post_process)});
    }
  }

  std::vector<std::string> statistics() const override {
    std::vector<std::string> names = {std::string(kSampleSize), "ntokens", "nsentences"};
    for (const Alphabet& alphabet : alphabets_) {
      for (const char* stem : {"loss", "frames", "blank_frames"}) {
        names.push_back(alphabet.prefix + stem);
      }
    }
    return names;
  }

  Loss loss(const Pass& pass, Tally& tally) const override {
    const std::vector<Packed> logits = classifier_.classify_frames(pass, streams_);
    Loss total;
    for (size_t i = 0; i < alphabets_.size(); ++i) {
      const Alphabet& alphabet = alphabets_[i];
      const Padded targets = pass.joined(alphabet.stream);
      const at::Tensor own =
          ops::ctc_loss(logits[i], targets, options_.zero_infinity, pass.step.kernels);
      if (i == 0) {
        total.sum = own;
        count_sizes(targets, tally);
      } else {
        tally.add(alphabet.prefix + "loss", own);
        if (pass.step.update >= alphabet.first_update) total.sum = total.sum.add(own);
      }
      if (!pass.step.training) count_blanks(logits[i], alphabet, tally);
      total.outputs.emplace(alphabet.stream, logits[i]);
    }
    tally.add("loss", total.sum);
    return total;
  }

  OpUses tuned_ops() const override { return tuned_ops_; }
  std::vector<Evaluation> evaluations() const override { return evaluations_; }

  void summarize(const report::Totals& totals, double steps,
                 report::Record& record) const override {
    const auto bits = [&](const std::string& name) { return totals[name] / std::numbers::ln2; };
    record.add("loss", bits("loss") / totals[kSampleSize], 3);
    record.add("ntokens", totals["ntokens"] / steps);
    record.add("nsentences", totals["nsentences"] / steps);
    if (totals[kSampleSize] != totals["ntokens"]) {
      record.add("nll_loss", bits("loss") / totals["ntokens"], 3);
    }
    for (const auto& [stream, prefix, first_update] : alphabets_) {
      if (!prefix.empty())
        record.add(prefix + "loss", bits(prefix + "loss") / totals[kSampleSize], 3);
      if (totals[prefix + "frames"] > 0) {
        record.details.push_back({prefix + "blank_percent", blank_percent(totals, prefix), 1});
      }
    }
  }

  std::vector<std::string> scores() const override {
    std::vector<std::string> keys = {"loss", "nll_loss"};
    for (size_t i = 1; i < alphabets_.size(); ++i) keys.push_back(alphabets_[i].prefix + "loss");
    return keys;
  }

  std::string stall_warning(const report::Totals& totals) const override {
    // Little speech in long recordings also leaves most frames blank. So the frames with a symbol
    // are compared with the transcripts' length.
    if (totals["frames"] - totals["blank_frames"] >= 0.05 * totals["ntokens"]) return "";
    return fmt::format(
        "the model still gives almost nothing but blanks ({:.1f}% of frames). The usual causes: "
        "optimization.lr is too high or too low; transcripts are on the wrong lines of the label "
        "file; model.mask_prob is too high for short clips; model.w2v_path names no pre-trained "
        "model, or one made with another task.normalize; or an update holds too little audio",
        blank_percent(totals, ""));
  }

 private:
  void count_sizes(const Padded& targets, Tally& tally) const {
    const int64_t tokens = std::reduce(targets.lengths.begin(), targets.lengths.end());
    tally.add(kSampleSize, options_.sentence_avg ? std::ssize(targets.lengths) : tokens);
    tally.add("ntokens", tokens);
    tally.add("nsentences", std::ssize(targets.lengths));
  }

  static void count_blanks(const Packed& logits, const Alphabet& alphabet, Tally& tally) {
    tally.add(alphabet.prefix + "frames", logits.values.size(0));
    tally.add(alphabet.prefix + "blank_frames",
              logits.values.argmax(1).eq(text::Dictionary::kBlank).sum());
  }

  static double blank_percent(const report::Totals& totals, const std::string& prefix) {
    return 100 * totals[prefix + "blank_frames"] / totals[prefix + "frames"];
  }

  CtcOptions options_;
  std::vector<Alphabet> alphabets_;
  const FrameClassifier& classifier_;
  std::vector<std::string> streams_;
  OpUses tuned_ops_;
  std::vector<Evaluation> evaluations_;
};

CriterionBuilder declare_ctc(const config::Reader& reader) {
  return [options = CtcOptions::declare(reader)](const Model& model, const Task& task) {
    const auto& classifier = require_capability<FrameClassifier>(model, "criterion ctc");
    if (classifier.heads().size() > 1) {
      throw UserError({.what = "criterion ctc would leave this model's second output untrained",
                       .fix = "set criterion._name=multi_ctc"});
    }
    const std::vector<Alphabet> alphabets = {{.stream = std::string(kTarget)}};
    return std::make_unique<Ctc>(options, alphabets, classifier, task);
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
    const auto& classifier = require_capability<FrameClassifier>(model, "criterion multi_ctc");
    const std::vector<std::string> heads = classifier.heads();
    if (heads.size() != 2) {
      throw UserError({.what = "criterion multi_ctc needs a model with two output layers",
                       .fix = "choose such a model._name, or set criterion._name=ctc"});
    }
    const std::vector<Alphabet> alphabets = {{.stream = heads[0]},
                                             {heads[1], "add_", first_update}};
    return std::make_unique<Ctc>(options, alphabets, classifier, task);
  };
}

}  // namespace

void register_ctc(Catalog& catalog) {
  catalog.criteria.add({"ctc", "Connectionist temporal classification.", declare_ctc});
  catalog.criteria.add({"multi_ctc", "The sum of CTC in two alphabets.", declare_multi_ctc});
}

}  // namespace fairtrain::criteria
