#include <gmock/gmock.h>

#include "fairtrain/models/zipformer/gradient_editors.h"
#include "fairtrain/models/zipformer/stack_frames.h"
#include "fairtrain/ops/swoosh.h"
#include "fairtrain/ops/transducer.h"
#include "fairtrain/optim/scaled_adam.h"
#include "tests/models/zipformer/recorded.h"

namespace fairtrain::zipformer {
namespace {

constexpr double kUnitTolerance = 7e-5;

class Modules : public ::testing::Test {
 protected:
  void expect_recorded(const std::string& name,
                       const std::function<at::Tensor(const at::Tensor&)>& module) const {
    SCOPED_TRACE(name);
    const at::Tensor x = tensors.at(name + ".x").clone().requires_grad_(), y = module(x);
    y.backward(tensors.at(name + ".grad_out"));
    EXPECT_LE(largest_difference(y, tensors.contains(name + ".y") ? tensors.at(name + ".y") : x),
              kUnitTolerance);
    EXPECT_LE(largest_difference(x.grad(), tensors.at(name + ".grad_in")), kUnitTolerance);
    EXPECT_EQ(!x.grad().equal(tensors.at(name + ".grad_out")), facts[name]["changes_gradient"]);
  }

  const NamedTensors tensors = recorded_tensors("units/modules");
  const Json facts = recorded_facts("units/modules");
};

TEST_F(Modules, EditorsChangeGradientsAsIcefalls) {
  for (const auto& item : facts.items()) {
    const Json& of = item.value();
    if (item.key().starts_with("balancer")) {
      const int64_t axis = of["channel_dim"];
      expect_recorded(item.key(), [&](const at::Tensor& x) {
        return balanced(x.transpose(axis, -1),
                        {of["min_positive"], of["max_positive"], of["min_abs"], of["max_abs"]})
            .transpose(axis, -1);
      });
    }
    if (item.key().starts_with("whiten"))
      expect_recorded(item.key(), [&](const at::Tensor& x) {
        return whitened(x, of["groups"], of["limit"], of["scale"]);
      });
  }
  expect_recorded("limit", [&](const at::Tensor& x) {
    return kept_within(x, facts["limit"]["min"], facts["limit"]["max"]);
  });
  expect_recorded("score_penalty", with_score_penalty);
  expect_recorded("scale_grad", [](const at::Tensor& x) { return with_gradient_times(x, 0.2); });
}

TEST_F(Modules, SwooshIsIcefallsInEachForm) {
  for (const auto& [name, given] :
       {std::pair{"swoosh_l", ops::kSwooshL}, {"swoosh_r", ops::kSwooshR}}) {
    const kernels::SwooshCurve curve = given;
    const auto eight_wide = [](const at::Tensor& x) { return x.unsqueeze(1).repeat({1, 8}); };
    expect_recorded(name, [&](const at::Tensor& x) { return ops::swoosh_reference(x, curve); });
    for (const Kernels kernels : {Kernels::reference(), Kernels::fused()}) {
      expect_recorded(name, [&](const at::Tensor& x) {
        return ops::swoosh(eight_wide(x), curve, kernels).select(1, 5);
      });
    }
  }
}

TEST_F(Modules, BiasNormKeepsItsScaleWithinLimits) {
  for (const std::string name : {"bias_norm_high", "bias_norm_low"}) {
    Parameters parameters({});
    const BiasNorm norm(parameters.root().child(name), tensors.at(name + ".bias").size(0));
    parameters.allocate(tensors, RandomKey(0));
    parameters.begin_update(0);
    expect_recorded(name, [&](const at::Tensor& x) {
      return norm(x, {.chance = {Regularisers::Mode::kEditors, 0, {}, {}}});
    });
    for (const std::string weight : {"log_scale", "bias"}) {
      const at::Tensor gradient =
          parameters.find(fmt::format("{}.{}", name, weight))->of(parameters.gradients());
      EXPECT_LE(largest_difference(gradient, tensors.at(fmt::format("{}.grad_{}", name, weight))),
                kUnitTolerance)
          << weight;
    }
  }
}

TEST_F(Modules, PositionsAreEncodedAsIcefalls) {
  const at::Tensor& expected = tensors.at("position.table");
  EXPECT_LE(largest_difference(position_table(tensors.at("position.offsets"), expected.size(1)),
                               expected),
            kUnitTolerance);
}

TEST(TransducerLosses, AreK2sInEachForm) {
  const NamedTensors tensors = recorded_tensors("units/transducer");
  const Json cases = recorded_facts("units/transducer");
  for (const Kernels kernels : {Kernels::reference(), Kernels::fused()}) {
    for (const auto& item : cases.items()) {
      SCOPED_TRACE(item.key());
      const Json& facts = item.value();
      const auto of = [&](const char* name) {
        return tensors.at(fmt::format("{}.{}", item.key(), name)).clone();
      };
      const auto expect = [&](const at::Tensor& found, const char* name) {
        EXPECT_LE(largest_difference(found, of(name)), kUnitTolerance) << name;
      };
      const at::Tensor am = of("am").requires_grad_(), lm = of("lm").requires_grad_(),
                       logits = of("logits").requires_grad_();
      const ops::Alignments alignments{
          {of("targets"), facts["target_lens"]}, facts["frames"], /*coupled=*/true};

      const ops::LatticeSums simple = ops::simple_transducer_loss(
          am, lm, alignments, {facts["lm_scale"], facts["am_scale"]}, kernels);
      simple.losses.sum().backward();
      expect(simple.losses, "simple_loss");
      expect(simple.symbol_occupancy.transpose(1, 2).slice(1, 0, -1), "symbol_occupancy");
      expect(simple.blank_occupancy.transpose(1, 2), "blank_occupancy");
      expect(am.grad(), "grad_am");
      expect(lm.grad(), "grad_lm");

      const ops::Bands bands = ops::choose_bands(simple, alignments, facts["prune_range"]);
      EXPECT_EQ(to_vector(bands.starts), to_vector(of("range_starts")));
      ASSERT_EQ(bands.nodes.size(2), facts["range_width"]);
      const at::Tensor pruned = ops::pruned_transducer_loss(logits, bands, alignments, kernels);
      pruned.sum().backward();
      expect(pruned, "pruned_loss");
      expect(logits.grad(), "grad_logits");
    }
  }
}

TEST(Eden, HasIcefallsRates) {
  const run::Recipe recipe = recipe_of(Json::object());
  for (const Json& point : recorded_facts("tables/eden")) {
    EXPECT_NEAR(recipe.schedule->rate(point["update"].get<int64_t>() - 1, point["epoch"]),
                point["lr"].get<double>(), 1e-15);
  }
}

TEST(ScaledAdam, MakesIcefallsSteps) {
  const NamedTensors tensors = recorded_tensors("units/scaled_adam");
  const Json facts = recorded_facts("units/scaled_adam");
  const run::Recipe recipe = recipe_of({{"base-lr", facts["base_lr"]},
                                        {"lr-batches", facts["lr_batches"]},
                                        {"lr-epochs", facts["lr_epochs"]}});
  Parameters parameters({});
  NamedTensors start;
  for (const auto& [name, values] : tensors) {
    if (!name.starts_with("start.")) continue;
    parameters.root().add(name.substr(6), values.sizes().vec(), Init::constant(0));
    start[name.substr(6)] = values;
  }
  parameters.allocate(start, RandomKey(0));
  optim::ScaledAdam optimizer({}, {parameters, parameters.extent()});
  std::map<std::string, at::Tensor> state;
  for (const Optimizer::Slot& slot : optimizer.slots()) state[slot.name] = slot.values;

  const std::vector<int64_t> snapshots = facts["snapshots_after"];
  for (int64_t done = 0; done < snapshots.back(); ++done) {
    SCOPED_TRACE(done);
    const auto recorded_now = [&](const char* name) {
      return tensors.at(name)[done].item<double>();
    };
    parameters.begin_update(done);
    for (const Parameters::Entry& entry : parameters.entries()) {
      if (tensors.contains("grad." + entry.name))
        entry.of(parameters.gradients()).copy_(tensors.at("grad." + entry.name)[done].mul(4));
    }
    const double rate =
        recipe.schedule->rate(done, done / facts["updates_per_epoch"].get<int64_t>() + 1);
    EXPECT_NEAR(rate, recorded_now("lr"), 1e-15);
    optimizer.step(0.25, rate);
    EXPECT_NEAR(state["model_norms"][done % 100].item<double>(), recorded_now("scaled_grad_norm"),
                2e-5 * recorded_now("scaled_grad_norm"));
    EXPECT_NEAR(state["model_norm_threshold"].item<double>(), recorded_now("threshold"),
                2e-5 * recorded_now("threshold"));

    const auto snapshot = std::ranges::find(snapshots, done + 1);
    if (snapshot == snapshots.end()) continue;
    for (const Parameters::Entry& entry : parameters.entries()) {
      EXPECT_LE(relative_error(parameters.value(entry),
                               tensors.at("after." + entry.name)[snapshot - snapshots.begin()]),
                2e-5)
          << entry.name;
    }
  }
}

TEST(ScaledAdam, TreatsStackedAndLateWeightsAsTensorsOfTheirOwn) {
  const auto trained = [](bool awkward) {
    Parameters parameters({});
    const Scope root = parameters.root();
    if (awkward) root.add("early", {70}, Init::normal(1));
    const Scope scope = root.frozen_until(awkward ? 3 : 0);
    if (awkward) scope.add_stacked({"a", "b"}, {3, 5}, Init::normal(1));
    for (const char* name : {"a", "b"}) {
      if (!awkward) scope.add(name, {3, 5}, Init::normal(1));
    }
    parameters.allocate({}, RandomKey(1));
    optim::ScaledAdam optimizer({.clipping_scale = 0}, {parameters, parameters.extent()});
    for (int64_t done = 0; done < (awkward ? 12 : 9); ++done) {
      parameters.begin_update(done);
      for (const Parameters::Entry& entry : parameters.entries()) {
        if (done >= parameters.leaves()[entry.index].first_update)
          entry.of(parameters.gradients()).copy_(parameters.value(entry).mul(3).cos());
      }
      optimizer.step(1, 0.1);
    }
    return parameters.value(*parameters.find("a")).add(parameters.value(*parameters.find("b")), 3);
  };
  EXPECT_LE(relative_error(trained(true), trained(false)), 1e-6);
}

}  // namespace
}  // namespace fairtrain::zipformer
