// The cross-entropy of each frame's unit, which is HuBERT's pre-training loss.

#include <cmath>
#include <numbers>

#include "fairtrain/capabilities/unit_predictor.h"
#include "fairtrain/criteria/pre_training.h"

namespace fairtrain::criteria {
namespace {

struct UnitLossOptions {
  double masked_weight;
  double unmasked_weight;
  std::vector<double> loss_weights;

  static UnitLossOptions declare(const config::Reader& reader) {
    config::Section section = reader.section("criterion");
    return {
        .masked_weight = section.option("pred_masked_weight", 1.0,
                                        "The weight of the masked frames.", config::at_least(0)),
        .unmasked_weight = section.option(
            "pred_nomask_weight", 0.0, "The weight of the unmasked frames.", config::at_least(0)),
        .loss_weights = declare_loss_weights(section),
    };
  }
};

/// The masked frames, or the others.
struct Frames {
  std::string_view letter;  ///< In the logged keys.
  double weight;
  std::vector<UnitScores> UnitPrediction::* scores;

  std::string key(std::string_view stem, int64_t set) const {
    return fmt::format("{}_{}_{}", stem, letter, set);
  }
};

/// The loss of the best guess that is the same for every frame, in nats, summed.
at::Tensor loss_of_guessing(const UnitScores& scores) {
  const at::Tensor counts =
      scores.logits.new_zeros({scores.logits.size(1)}).scatter_(0, scores.targets, 1, "add");
  return counts.xlogy(counts.div(std::max<int64_t>(scores.targets.size(0), 1))).sum().neg();
}

class UnitLoss : public Criterion {
 public:
  UnitLoss(const UnitLossOptions& options, const Model& model)
      : predictor_(require_capability<UnitPredictor>(model, "criterion hubert")),
        sets_(predictor_.coverage().sets),
        penalty_weight_(weights_for(options.loss_weights, {"the feature penalty"}).front()) {
    const auto add = [&](bool covered, Frames frames, std::string_view option) {
      if (covered) kinds_.push_back(frames);
      if (covered || frames.weight == 0) return;
      throw UserError(
          {.what = fmt::format("model.skip_{0} is on, but criterion.pred_{0}_weight "
                               "is {1}",
                               option, frames.weight),
           .fix = fmt::format("set model.skip_{0}=false, or criterion.pred_{0}_weight=0", option)});
    };
    const UnitPredictor::Coverage coverage = predictor_.coverage();
    add(coverage.masked, {"m", options.masked_weight, &UnitPrediction::masked}, "masked");
    add(coverage.unmasked, {"u", options.unmasked_weight, &UnitPrediction::unmasked}, "nomask");
    if (options.masked_weight + options.unmasked_weight == 0) {
      throw UserError({.what = "criterion.pred_masked_weight and pred_nomask_weight are both 0",
                       .fix = "set criterion.pred_masked_weight=1"});
    }
  }

  std::vector<std::string> statistics() const override {
    std::vector<std::string> names = {"loss",       std::string(kSampleSize), "ntokens",
                                      "nsentences", "loss_features_pen",      "guessing"};
    for_each_part([&](const Frames& frames, int64_t set) {
      for (const char* stem : {"loss", "count", "correct"}) names.push_back(frames.key(stem, set));
    });
    return names;
  }

  bool couples_utterances() const override { return true; }

  Loss loss(const Pass& pass, Tally& tally) const override {
    tally.add("nsentences", pass.utterances());
    return {sum_over_parts(predictor_.predict_units(pass), [&](const UnitPrediction& prediction) {
      return loss_of(prediction, pass.step, tally);
    })};
  }

  void summarize(const report::Totals& totals, double steps,
                 report::Record& record) const override {
    const auto bits = [&](const std::string& key) {
      return totals[key] / totals[kSampleSize] / std::numbers::ln2;
    };
    record.add("loss", bits("loss"), 3);
    record.add("ppl", std::exp2(bits("loss")), 2);
    for_each_part([&](const Frames& frames, int64_t set) {
      record.add(frames.key("count", set), totals[frames.key("count", set)] / steps);
    });
    for_each_part([&](const Frames& frames, int64_t set) {
      record.add(frames.key("loss", set), bits(frames.key("loss", set)), 3);
    });
    if (penalty_weight_ != 0) record.add("loss_features_pen", bits("loss_features_pen"), 3);
    for_each_part([&](const Frames& frames, int64_t set) {
      record.add(frames.key("correct", set),
                 totals[frames.key("correct", set)] / totals[frames.key("count", set)], 5);
    });
  }

  std::vector<std::string> scores() const override {
    std::vector<std::string> keys = {"loss", "ppl"};
    for_each_part([&](const Frames& frames, int64_t set) {
      keys.insert(keys.end(), {frames.key("loss", set), frames.key("correct", set)});
    });
    return keys;
  }

  std::string collapse_warning(const report::Totals& totals, int64_t updates) const override {
    const Frames& frames = kinds_.front();
    const double count = totals[frames.key("count", 0)] * std::numbers::ln2;
    if (count == 0) return "";
    const double loss = totals[frames.key("loss", 0)] / count, chance = totals["guessing"] / count;
    if (chance < 0.5) {
      return fmt::format(
          "the labels have collapsed: they carry {:.2f} bits a frame, so nearly all are one unit. "
          "Make them again with fairtrain-units, from audio that is not mostly silence",
          chance);
    }
    if (updates < kUpdatesToLeaveChance || loss < chance) return "";
    return fmt::format(
        "the model is at chance: it loses {:.3f} bits a frame, and guessing by the units' "
        "frequency {:.3f}. The usual causes: the labels were made from another manifest; "
        "optimization.lr is too high, or its warm-up too short; an update holds too little "
        "audio; or model.feature_grad_mult is above 0.1 for a Base-style model",
        loss, chance);
  }

 private:
  /// The loss of one microbatch.
  at::Tensor loss_of(const UnitPrediction& prediction, const Step& step, Tally& tally) const {
    at::Tensor loss = prediction.feature_penalty.new_zeros({});
    int64_t counted = 0;
    for_each_part([&](const Frames& frames, int64_t set) {
      const UnitScores& scores = (prediction.*frames.scores)[set];
      step.inspect("final_proj", scores.logits);
      const at::Tensor part =
          scores.logits.log_softmax(1).gather(1, scores.targets.unsqueeze(1)).sum().neg();
      tally.add(frames.key("loss", set), part);
      tally.add(frames.key("count", set), scores.targets.size(0));
      tally.add(frames.key("correct", set), scores.logits.argmax(1).eq(scores.targets).sum());
      if (&frames == &kinds_.front() && set == 0) tally.add("guessing", loss_of_guessing(scores));
      if (frames.weight == 0) return;
      loss = loss.add(part, frames.weight);
      if (set == 0) counted += scores.targets.size(0);
    });
    if (penalty_weight_ != 0) {
      const at::Tensor penalty = prediction.feature_penalty.mul(penalty_weight_ * counted);
      tally.add("loss_features_pen", penalty);
      loss = loss.add(penalty);
    }
    tally.add("loss", loss);
    tally.add(kSampleSize, counted);
    tally.add("ntokens", counted);
    return loss;
  }

  void for_each_part(const std::function<void(const Frames&, int64_t set)>& visit) const {
    for (const Frames& frames : kinds_) {
      for (int64_t set = 0; set < sets_; ++set) visit(frames, set);
    }
  }

  const UnitPredictor& predictor_;
  int64_t sets_;
  double penalty_weight_;
  std::vector<Frames> kinds_;
};

}  // namespace

void register_unit_prediction(Catalog& catalog) {
  catalog.criteria.add({.name = "hubert",
                        .help = "HuBERT's prediction of masked units.",
                        .declare = [](const config::Reader& reader) -> CriterionBuilder {
                          return [options = UnitLossOptions::declare(reader)](
                                     const Model& model, const Task& /*task*/) {
                            return std::make_unique<UnitLoss>(options, model);
                          };
                        }});
}

}  // namespace fairtrain::criteria
