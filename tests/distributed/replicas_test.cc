#include "fairtrain/distributed/replicas/replicas.h"

#include <ATen/TensorOperators.h>
#include <c10/core/CPUAllocator.h>

#include "fairtrain/distributed/launch/launch.h"
#include "fairtrain/distributed/replicas/strategies.h"
#include "tests/distributed/fresh_process.h"

namespace fairtrain::distributed {
namespace {

TEST(OverlappedExchange, HoldsOnToNothingFromEarlierUpdates) {
  const RankBody body = [](Group& group) {
    Parameters parameters(Runtime{group.device()});
    parameters.root().add("weight", {4}, Init::normal(1));
    parameters.allocate({}, RandomKey(0));
    const at::Tensor leaf = parameters.leaves().front().tensor;
    const auto exchange = make_overlapped_exchange({.bucket_bytes = 1024}, group, parameters);
    const auto holders_after_update = [&](int64_t update) {
      parameters.begin_update(update);
      exchange->prepare();
      exchange->backward(leaf.square().sum(), /*last=*/true);
      exchange->finish();
      return static_cast<int64_t>(leaf.use_count());
    };
    const int64_t first = holders_after_update(0);
    log::info("{} more holders", holders_after_update(1) - first);
    return 0;
  };
  expect_outcome([&] { return launch({.world_size = 2}, {.force_cpu = true}, body); }, 0,
                 ::testing::HasSubstr(" 0 more holders"));
}

/// Has no memory for tensors of one size.
struct RefusingAllocator : c10::Allocator {
  c10::DataPtr allocate(size_t bytes) override {
    TORCH_CHECK_WITH(OutOfMemoryError, bytes != refused, "out of memory");
    return c10::GetDefaultCPUAllocator()->allocate(bytes);
  }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

  size_t refused = 0;
};

TEST(OverlappedExchange, NeedsNoNewMemoryToSendSixteenBits) {
  const RankBody body = [](Group& group) {
    Parameters parameters(Runtime{group.device()});
    parameters.root().add("weight", {1001}, Init::normal(1));
    parameters.allocate({}, RandomKey(0));
    const at::Tensor leaf = parameters.leaves().front().tensor;
    const auto exchange = make_overlapped_exchange(
        {.bucket_bytes = 1024, .half_precision_exchange = true}, group, parameters);
    parameters.begin_update(0);
    exchange->prepare();

    static RefusingAllocator allocator;
    allocator.refused = 1001 * sizeof(at::Half);
    c10::SetCPUAllocator(&allocator, /*priority=*/255);
    exchange->backward(leaf.sum() * (1 + group.rank()), /*last=*/true);
    exchange->finish();
    log::info("the mean gradient is {}", leaf.grad().mean().item<double>());
    return 0;
  };
  expect_outcome([&] { return launch({.world_size = 2}, {.force_cpu = true}, body); }, 0,
                 ::testing::HasSubstr("the mean gradient is 1.5\n"));
}

}  // namespace
}  // namespace fairtrain::distributed
