#include "fairtrain/nn/batch_norm.h"

#include <ATen/ops/batch_norm.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/zeros.h>
#include <gmock/gmock.h>

#include "tests/support/tensors.h"

namespace fairtrain::av_hubert {
namespace {

TEST(BatchNorm, ReachesPyTorchsStatisticsInWhateverOrderTheMicrobatchesCome) {
  Parameters parameters({});
  const nn::BatchNorm norm(parameters.root(), 3);
  parameters.allocate({}, RandomKey(0));
  const at::Tensor mean = at::zeros({3}), variance = at::ones({3});
  std::vector<at::Tensor> microbatches;
  for (int64_t i = 0; i < 4; ++i) {
    at::batch_norm(microbatches.emplace_back(at::randn({2 + i, 3, 4, 4}).mul(i + 1).add(i)), {}, {},
                   mean, variance, true, 0.1, 1e-5, false);
  }
  // The first try stands for one that ran out of memory.
  for (int tries = 0; tries < 2; ++tries) {
    parameters.begin_update(0);
    parameters.buffers().record([&] {
      for (const int64_t place : {2, 0, 3, 1}) norm.in_training(microbatches[place], place);
    });
  }
  parameters.buffers().finish_update([](const at::Tensor&) {});
  EXPECT_LT(testing::relative_error(parameters.value(*parameters.find("running_mean")), mean),
            1e-6);
  EXPECT_LT(testing::relative_error(parameters.value(*parameters.find("running_var")), variance),
            1e-6);
  EXPECT_EQ(parameters.value(*parameters.find("num_batches_tracked")).item<int64_t>(), 4);
}

}  // namespace
}  // namespace fairtrain::av_hubert
