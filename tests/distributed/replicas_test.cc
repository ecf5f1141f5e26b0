#include "fairtrain/distributed/replicas/replicas.h"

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
                 testing::HasSubstr(" 0 more holders"));
}

}  // namespace
}  // namespace fairtrain::distributed
