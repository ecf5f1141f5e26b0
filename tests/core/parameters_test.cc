#include "fairtrain/core/parameters.h"

#include <ATen/ops/full.h>

#include "tests/support/files.h"

namespace fairtrain {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(Parameters, AFrozenWeightHasNoMasterCopyAndNoGradient) {
  constexpr int64_t kFrozen = 1 << 16;
  Parameters parameters({.dtype = at::kBFloat16});
  const at::Tensor frozen = parameters.root()
                                .frozen_until(Parameters::kNever)
                                .add("frozen", {kFrozen}, Init::constant(0.1));
  parameters.root().add("trained", {3}, Init::constant(1));
  parameters.allocate({}, RandomKey(0));
  parameters.begin_update(0);

  EXPECT_FALSE(frozen.requires_grad());
  EXPECT_EQ(parameters.gradients().numel(), Parameters::kBlock);
  EXPECT_EQ(parameters.value(*parameters.find("frozen"))[0].item<float>(), 0.1F);
  parameters.drop_unrounded_copy();
  EXPECT_EQ(parameters.bytes(), 2 * kFrozen + (4 + 2) * Parameters::kBlock);
}

TEST(Parameters, ATiedWeightIsGivenUnderEitherNameAndCountedOnce) {
  const auto allocated = [](const NamedTensors& given) {
    Parameters parameters({});
    const at::Tensor weight = parameters.root().add("embedding", {4}, Init::constant(0));
    parameters.root().tie("output", weight);
    parameters.allocate(given, RandomKey(0));
    EXPECT_EQ(parameters.count(), 4);
    return weight.sum().item<float>();
  };
  const at::Tensor ones = at::full({4}, 1.0);
  EXPECT_EQ(allocated({{"output", ones}}), 4);
  EXPECT_EQ(allocated({{"embedding", ones}, {"output", ones}}), 4);
  EXPECT_THAT(
      testing::user_error([&] { allocated({{"embedding", ones}, {"output", ones.neg()}}); }),
      HasSubstr("ties 'output' to 'embedding'"));
}

TEST(Parameters, ABufferTakesOnlyWhatTheUpdateThatFinishesRecorded) {
  Parameters parameters({.dtype = at::kHalf});
  const Buffer total = parameters.root().buffer(
      "total", {1}, at::kFloat, Init::constant(0.1),
      {1, [](const at::Tensor& value, const at::Tensor& sums) { return value.add(sums); }});
  parameters.allocate({}, RandomKey(0));
  const auto report = [&] { total.report(at::full({1}, 1.0)); };

  parameters.begin_update(0);
  parameters.buffers().record(report);
  parameters.begin_update(0);  // As after running out of memory.
  parameters.buffers().record(report);
  report();  // As when a layer is recomputed.
  EXPECT_EQ(total.value().item<float>(), 0.1F);

  parameters.buffers().finish_update([](const at::Tensor& sums) { sums.mul_(2); });
  EXPECT_FLOAT_EQ(parameters.value(*parameters.find("total")).item<float>(), 2.1F);
}

TEST(Parameters, OrdersListedNamesAndLeavesTheOthers) {
  Parameters parameters({});
  for (const char* name : {"layers.1.q", "layers.1.k", "layers.0.q", "extra", "norm"}) {
    parameters.root().add(name, {1}, Init::constant(0));
  }
  parameters.order_names({"norm", "layers", "k", "q"});
  std::vector<std::string> names;
  for (const Parameters::Entry& entry : parameters.entries()) names.push_back(entry.name);
  EXPECT_THAT(names, ElementsAre("norm", "layers.1.k", "layers.1.q", "layers.0.q", "extra"));
}

}  // namespace
}  // namespace fairtrain
