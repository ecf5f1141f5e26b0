#include "fairtrain/models/wav2vec2/contrastive_criterion.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include <fmt/ranges.h>

#include "fairtrain/criteria/pre_training.h"
#include "fairtrain/models/wav2vec2/contrastive_predictor.h"

namespace fairtrain::wav2vec2 {
namespace {

struct Wav2VecOptions {
  std::vector<double> loss_weights;
  std::vector<std::string> log_keys;

  static Wav2VecOptions declare(const config::Reader& reader) {
    config::Section section = reader.section("criterion");
    section.require(section.option("infonce", false, "Use cross-entropy. Must be true."), "infonce",
                    "criterion.infonce is false, which fairseq's wav2vec2 cannot train with either",
                    "set criterion.infonce=true");
    Wav2VecOptions options{
        .loss_weights = criteria::declare_loss_weights(section),
        .log_keys = section.incidental().option<std::vector<std::string>>(
            "log_keys", {},
            "More to log, of: prob_perplexity, code_perplexity, temp, features_pen."),
    };
    const std::vector<std::string> known = {"prob_perplexity", "code_perplexity", "temp",
                                            "features_pen"};
    for (const std::string& key : options.log_keys) {
      section.require(std::ranges::count(known, key) > 0, "log_keys",
                      fmt::format("there is no '{}' to log", key),
                      fmt::format("use any of: {}", fmt::join(known, ", ")));
    }
    return options;
  }
};

class Wav2Vec : public Criterion {
 public:
  Wav2Vec(const Wav2VecOptions& options, const Model& model)
      : predictor_(require_capability<ContrastivePredictor>(model, "criterion wav2vec")),
        codebook_(predictor_.codebook()),
        log_keys_(options.log_keys) {
    std::vector<std::string> terms;
    if (codebook_) terms.emplace_back("the codebook's diversity");
    terms.emplace_back("the feature penalty");
    weights_ = criteria::weights_for(options.loss_weights, terms);
  }

  std::vector<std::string> statistics() const override {
    return {"loss",
            std::string(kSampleSize),
            "ntokens",
            "nsentences",
            "loss_0",
            "loss_1",
            "loss_2",
            "correct",
            "batches",
            "temp",
            "repeats",
            "prob_perplexity",
            "code_perplexity",
            "features_pen"};
  }

  bool couples_utterances() const override { return true; }

  Loss loss(const Pass& pass, Tally& tally) const override {
    tally.add("nsentences", pass.utterances());
    return {criteria::sum_over_parts(predictor_.contrast(pass), [&](const Contrast& contrast) {
      return loss_of(contrast, tally);
    })};
  }

  void summarize(const report::Totals& totals, double steps,
                 report::Record& record) const override {
    record.add("loss", bits(totals, "loss"), 3);
    record.add("ntokens", totals["ntokens"] / steps);
    record.add("nsentences", totals["nsentences"] / steps);
    for (const std::string& key : log_keys_) {
      if (codebook_ || key == "features_pen") record.add(key, totals[key] / totals["batches"], 3);
    }
    const auto further = std::ranges::count_if(weights_, [](double weight) { return weight != 0; });
    for (int64_t i = 0; further > 0 && i <= further; ++i) {
      const std::string key = fmt::format("loss_{}", i);
      record.add(key, bits(totals, key), 3);
    }
    record.add("accuracy", totals["correct"] / totals[kSampleSize], 5);
  }

  std::vector<std::string> scores() const override { return {"loss", "accuracy"}; }

  std::string collapse_warning(const report::Totals& totals, int64_t updates) const override {
    if (totals[kSampleSize] == 0) return "";
    // A negative that equals its target is not counted, so a codebook that has shrunk to a few
    // codes shows a falling loss and a high accuracy.
    const double repeats = totals["repeats"] / (totals[kSampleSize] * predictor_.negatives());
    const double perplexity = totals["code_perplexity"] / totals["batches"];
    if (repeats > 0.5 || (codebook_ && perplexity < 1.5 * codebook_->groups)) {
      return fmt::format(
          "the targets have collapsed: {:.0f}% of the negatives equal their target{}, so the loss "
          "and the accuracy mean nothing. The usual causes: the first of criterion.loss_weights is "
          "0 or too low; {}",
          100 * repeats,
          codebook_ ? fmt::format(" and the code perplexity is {:.1f} of {}", perplexity,
                                  codebook_->groups * codebook_->codes)
                    : "",
          kCauses);
    }
    const double chance = std::log2(1 + predictor_.negatives() * (1 - repeats));
    if (updates < criteria::kUpdatesToLeaveChance || bits(totals, "loss_0") < 0.99 * chance)
      return "";
    return fmt::format(
        "the model is at chance: its contrastive loss is {:.3f}, and guessing gives {:.3f}. The "
        "usual causes: {}",
        bits(totals, "loss_0"), chance, kCauses);
  }

 private:
  static constexpr std::string_view kCauses =
      "optimization.lr is too high, or its warm-up too short, for the audio in an update (the "
      "recipes take over an hour; raise optimization.update_freq); model.feature_grad_mult is "
      "above 0.1 for a Base-style model; or the audio is mostly silence";

  /// The loss of one microbatch.
  at::Tensor loss_of(const Contrast& contrast, Tally& tally) const {
    const at::Tensor& logits = contrast.logits;
    const int64_t frames = logits.size(0);
    at::Tensor loss = logits.log_softmax(1).select(1, 0).sum().neg();
    tally.add("loss_0", loss);

    std::vector<at::Tensor> terms;
    if (const auto& use = contrast.codebook; use && codebook_) {
      const double codes = codebook_->groups * codebook_->codes;
      terms.push_back(use->prob_perplexity.div(-codes).add(1));
      tally.add("prob_perplexity", use->prob_perplexity);
      tally.add("code_perplexity", use->code_perplexity);
      tally.add("temp", use->temperature);
    }
    terms.push_back(contrast.feature_penalty);
    for (size_t i = 0, number = 1; i < terms.size(); ++i) {
      if (weights_[i] == 0) continue;
      const at::Tensor weighted = terms[i].mul(weights_[i] * frames);
      tally.add(fmt::format("loss_{}", number++), weighted);
      loss = loss.add(weighted);
    }

    // Where every logit is the same, the first is the largest only by its place.
    tally.add("correct", logits.argmax(1).eq(0).logical_and(logits.argmin(1).ne(0)).sum());
    tally.add("repeats", logits.isinf().sum());
    tally.add("features_pen", contrast.feature_penalty);
    tally.add("batches", 1);
    tally.add("loss", loss);
    tally.add(kSampleSize, frames);
    tally.add("ntokens", frames);
    return loss;
  }

  static double bits(const report::Totals& totals, std::string_view key) {
    return totals[key] / totals[kSampleSize] / std::numbers::ln2;
  }

  const ContrastivePredictor& predictor_;
  std::optional<CodebookShape> codebook_;
  std::vector<std::string> log_keys_;
  std::vector<double> weights_;
};

}  // namespace

void register_contrastive_criterion(Catalog& catalog) {
  catalog.criteria.add({.name = "wav2vec",
                        .help = "wav2vec 2.0's contrastive loss.",
                        .declare = [](const config::Reader& reader) -> CriterionBuilder {
                          return [options = Wav2VecOptions::declare(reader)](const Model& model,
                                                                             const Task& /*task*/) {
                            return std::make_unique<Wav2Vec>(options, model);
                          };
                        }});
}

}  // namespace fairtrain::wav2vec2
