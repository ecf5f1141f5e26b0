#include "fairtrain/models/zipformer/criterion.h"

#include <numeric>

#include "fairtrain/criteria/error_rates.h"
#include "fairtrain/models/zipformer/losses.h"
#include "fairtrain/search/transducer_search.h"
#include "fairtrain/text/words.h"

namespace fairtrain::zipformer {
namespace {

constexpr const char* kEncoded = "encoded";
constexpr const char* kJoining = "sentencepiece";

class SearchedTranscripts : public Generator {
 public:
  SearchedTranscripts(const Transducer& model, const text::Dictionary& tokens, int64_t beam)
      : model_(model), tokens_(tokens), beam_(beam) {}

  std::vector<Hypothesis> generate(const Pass& pass, const Outputs& outputs) const override {
    search::TransducerSearch search(model_, pass.utterances(), beam_);
    search.advance(outputs.find(kEncoded)->second);
    std::vector<Hypothesis> best(pass.utterances());
    for (int64_t i = 0; i < std::ssize(best); ++i) {
      for (const search::Emission& emission : search.finish(i))
        best[i].symbols.push_back(emission.symbol);
      best[i].text = text::join_symbols(tokens_, best[i].symbols, kJoining);
    }
    return best;
  }

 private:
  const Transducer& model_;
  const text::Dictionary& tokens_;
  int64_t beam_;
};

/// As in icefall, a microbatch's loss is never divided, and an update takes the mean over its
/// microbatches. The log divides by a quarter of the filter banks.
class PrunedTransducer : public Criterion {
 public:
  PrunedTransducer(const LossOptions& options, int64_t beam, const Zipformer& model,
                   const text::Dictionary& tokens)
      : options_(options), beam_(beam), model_(model), tokens_(tokens) {}

  std::vector<std::string> statistics() const override {
    std::vector<std::string> names = scores();
    names.insert(names.end(), {std::string(kSampleSize), "ntokens", "nsentences", "frames"});
    return names;
  }

  std::vector<std::string> scores() const override {
    std::vector<std::string> names = {"loss"};
    if (model_.head() != nullptr) names.insert(names.end(), {"simple_loss", "pruned_loss"});
    if (model_.format().has_ctc) names.emplace_back("ctc_loss");
    return names;
  }

  Loss loss(const Pass& pass, Tally& tally) const override {
    Loss all;
    std::vector<Packed> encoded;
    for (const Pass::Part& part : pass.parts) {
      const Losses losses = Losses::of(model_, part.batch, model_.chunking_of(part),
                                       model_.run_of(part, pass.step), options_);
      all.sum = all.sum.defined() ? all.sum.add(losses.total) : losses.total;
      count(part.batch, losses, tally);
      if (!pass.step.training) encoded.push_back(without_padding(losses.encoded));
    }
    if (!encoded.empty()) all.outputs.emplace(kEncoded, concatenate(encoded));
    return all;
  }

  OpUses tuned_ops() const override {
    OpUses uses;
    if (model_.head() != nullptr) uses.push_back({TunedOp::kLattice});
    if (model_.format().has_ctc) uses.push_back({TunedOp::kCtc, {tokens_.size()}});
    return uses;
  }

  void summarize(const report::Totals& totals, double steps,
                 report::Record& record) const override {
    for (const std::string& name : scores()) record.add(name, totals[name] / totals["frames"], 4);
    for (const char* name : {"frames", "ntokens", "nsentences"})
      record.add(name, totals[name] / steps);
  }

  std::vector<Evaluation> evaluations() const override {
    if (beam_ == 0) return {};
    return {{std::make_shared<SearchedTranscripts>(model_, tokens_, beam_),
             std::make_shared<criteria::ErrorRates>(std::string(kTarget), "", tokens_, kJoining)}};
  }

 private:
  static void count(const Batch& batch, const Losses& losses, Tally& tally) {
    tally.add("loss", losses.total);
    if (losses.pruned.defined()) {
      tally.add("simple_loss", losses.simple.losses.detach().sum());
      tally.add("pruned_loss", losses.pruned.detach().sum());
    }
    if (losses.ctc.defined()) tally.add("ctc_loss", losses.ctc);
    const std::vector<int64_t>& tokens = batch.stream(kTarget).lengths;
    tally.add(kSampleSize, batch.first_row == 0 ? 1 : 0);
    tally.add("ntokens", std::reduce(tokens.begin(), tokens.end()));
    tally.add("nsentences", batch.size());
    for (const int64_t length : batch.stream(kFilterBanks).lengths) {
      const int64_t frames = length / 4;
      tally.add("frames", frames);
    }
  }

  LossOptions options_;
  int64_t beam_;  ///< 0 if validation does not decode.
  const Zipformer& model_;
  const text::Dictionary& tokens_;
};

}  // namespace

CriterionBuilder declare_criterion(const config::Reader& reader) {
  config::Section criterion = reader.section("criterion");
  const LossOptions options = LossOptions::declare(criterion);
  const std::string method = criterion.choice("decoding_method", "greedy_search",
                                              {"greedy_search", "modified_beam_search", "none"},
                                              "How validation decodes, for its error rates.");
  const auto size = criterion.option<int64_t>(
      "beam_size", 4, "The hypotheses of modified_beam_search.", config::in_range(1, 1000));
  const int64_t beam = method == "none" ? 0 : (method == "greedy_search" ? 1 : size);
  return [=](const Model& model, const Task& task) {
    return std::make_unique<PrunedTransducer>(
        options, beam, require_capability<Zipformer>(model, "criterion pruned_transducer"),
        task.dictionary(kTarget));
  };
}

}  // namespace fairtrain::zipformer
