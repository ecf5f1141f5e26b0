#include <cmath>

#include <ATen/Context.h>
#include <ATen/ops/randn.h>
#include <nlohmann/json.hpp>

#include "fairtrain/base/files.h"
#include "fairtrain/optim/adam.h"
#include "fairtrain/optim/loss_scaler.h"
#include "tests/support/files.h"
#include "tests/support/tensors.h"

namespace fairtrain::optim {
namespace {

nlohmann::json scaler_table() {
  return nlohmann::json::parse(read_file(testing::fixture("fairseq/tables/loss_scaler.json")));
}

TEST(LossScaler, FollowsFairseqEvenIfRestoredAtEveryStep) {
  const nlohmann::json table = scaler_table();
  for (const auto& trace : table["traces"]) {
    LossScaleOptions options{.initial = trace["init_scale"],
                             .window = trace["scale_window"].get<int64_t>(),
                             .tolerance = trace["tolerance"],
                             .fatal = trace["min_loss_scale"]};
    if (!trace["threshold"].is_null()) options.floor = trace["threshold"].get<double>();
    checkpoint::Node state;
    for (size_t i = 0; i < trace["overflow"].size(); ++i) {
      LossScaler scaler(options, 1);
      scaler.restore(state);
      ASSERT_EQ(scaler.observe(trace["overflow"][i] == 1), trace["fatal_at"] != i) << i;
      ASSERT_EQ(scaler.scale(), trace["scale_after"][i].get<double>()) << i;
      state = scaler.save();
    }
  }
}

TEST(LossScaler, DefaultWindowIsFairseqs) {
  const nlohmann::json table = scaler_table();
  for (const auto& row : table["default_scale_window"]) {
    LossScaler scaler({.initial = 1},
                      row["world_size"].get<int64_t>() * row["update_freq"].get<int64_t>());
    int64_t updates = 0;
    while (scaler.scale() == 1 && scaler.observe(false)) ++updates;
    EXPECT_EQ(updates, row["scale_window"]);
  }
}

TEST(LossScaler, AFloorDoesNotLetADivergedRunGoOnForEver) {
  LossScaler scaler({.initial = 8, .floor = 1, .fatal = 1e-4}, 1);
  int64_t skipped = 0;
  while (skipped < 10000 && scaler.observe(true)) ++skipped;
  EXPECT_EQ(skipped, 200);
}

class AdamOn : public ::testing::TestWithParam<std::tuple<at::DeviceType, Kernels>> {};

INSTANTIATE_TEST_SUITE_P(, AdamOn,
                         ::testing::Combine(::testing::Values(at::kCPU, at::kCUDA),
                                            ::testing::Values(Kernels::reference(),
                                                              Kernels::fused())),
                         [](const auto& test) {
                           const bool tuned = std::get<Kernels>(test.param) == Kernels::fused();
                           return c10::DeviceTypeName(std::get<at::DeviceType>(test.param)) +
                                  (tuned ? "_tuned" : "_reference");
                         });

TEST_P(AdamOn, IsFairseqsAndSkipsWhatDoesNotTrainInEveryPrecision) {
  const auto [device, kernels] = GetParam();
  if (device == at::kCUDA && !at::hasCUDA()) GTEST_SKIP() << "no GPU";
  const AdamOptions options{.beta1 = 0.8, .beta2 = 0.95, .epsilon = 0.1, .weight_decay = 0.2};
  const double rate = 0.05, factor = 0.25;
  for (const at::ScalarType dtype : {at::kFloat, at::kHalf, at::kBFloat16}) {
    Parameters parameters({device == at::kCUDA ? at::Device(device, 0) : at::kCPU, dtype});
    const std::vector<int64_t> first_updates = {0, 2, Parameters::kNever, 0};
    for (size_t i = 0; i < first_updates.size(); ++i) {
      parameters.root()
          .frozen_until(first_updates[i])
          .add(std::to_string(i), {2501}, Init::normal(1));
    }
    parameters.allocate({}, RandomKey(1));
    Adam adam(options, {parameters, parameters.extent(), kernels});

    const at::Tensor expected = parameters.master().to(at::kDouble);
    const at::Tensor means = expected.new_zeros(expected.sizes()), squares = means.clone();
    for (int64_t update = 0; update < 5; ++update) {
      parameters.begin_update(update);
      for (const auto& entry : parameters.entries()) {
        if (!entry.optimized()) continue;
        const int64_t step = update - parameters.leaves()[entry.index].first_update + 1;
        if (step < 1) continue;
        // The last leaf stands for a dropped layer at every other update.
        if (entry.name != "3" || update % 2 == 0)
          entry.of(parameters.gradients()).copy_(at::randn(2501));
        const at::Tensor gradient = entry.of(parameters.gradients()).to(at::kDouble).mul(factor);
        const at::Tensor mean = entry.of(means).lerp_(gradient, 1 - options.beta1);
        const at::Tensor square = entry.of(squares).lerp_(gradient.square(), 1 - options.beta2);
        const double size = rate * std::sqrt(1 - std::pow(options.beta2, step)) /
                            (1 - std::pow(options.beta1, step));
        entry.of(expected)
            .mul_(1 - rate * options.weight_decay)
            .sub_(mean.div(square.sqrt().add(options.epsilon)), size);
      }
      adam.step(factor, rate);
    }
    // fp32 rounding of weights near 1, five times over.
    EXPECT_LT(testing::largest_difference(parameters.master(), expected), 2e-6);
    EXPECT_TRUE(parameters.weights().equal(parameters.master().to(dtype)));
    EXPECT_THAT(adam.steps(), ::testing::ElementsAre(5, 3, 5));
  }
}

TEST(Adam, ScalesTheRateAndTheDecayByGroup) {
  for (const Kernels kernels : {Kernels::reference(), Kernels::fused()}) {
    Parameters parameters({});
    const auto add = [&](const char* name, ParameterGroup group) {
      return parameters.root().in_group(group).add(name, {1}, Init::constant(1));
    };
    const at::Tensor plain = add("plain", {}), slow = add("slow", {.rate_scale = 0.5}),
                     undecayed = add("undecayed", {.decay_scale = 0});
    parameters.allocate({}, RandomKey(1));
    parameters.begin_update(0);
    parameters.gradients().fill_(3);
    Adam({.beta1 = 0.9, .beta2 = 0.99, .epsilon = 1e-9, .weight_decay = 1},
         {parameters, parameters.extent(), kernels})
        .step(1, 0.1);
    // A first step moves a weight by the rate, and here so does the decay.
    EXPECT_NEAR(plain.item<float>(), 0.8, 1e-6);
    EXPECT_NEAR(slow.item<float>(), 0.9, 1e-6);
    EXPECT_NEAR(undecayed.item<float>(), 0.9, 1e-6);
  }
}

}  // namespace
}  // namespace fairtrain::optim
