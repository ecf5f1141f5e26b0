// The stand-in device itself: it must catch what would fail or stall on a GPU, and nothing else.

#include "tests/stand_in/device.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/ctc_loss.h>
#include <ATen/ops/mm.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/randn.h>
#include <c10/core/Event.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <gmock/gmock.h>

#include "fairtrain/core/upload.h"
#include "tests/support/tensors.h"

namespace fairtrain::stand_in {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::ThrowsMessage;

Journal journal_of(const std::function<void()>& work) {
  start_journal();
  work();
  return read_journal();
}

std::vector<std::string> waits_of(const std::function<void()>& work) {
  std::vector<std::string> causes;
  for (const Wait& wait : journal_of(work).waits) causes.push_back(wait.cause);
  return causes;
}

class Device : public ::testing::Test {
 protected:
  void SetUp() override {
    start_journal();
    x = host.to(kDevice);
  }

  at::Tensor host = at::randn({4, 6});
  at::Tensor x;
};

TEST_F(Device, ComputesWhatTheCpuDoesForwardAndBackward) {
  const auto loss = [](const at::Tensor& values) {
    return values.slice(1, 1, 5).t().mm(values).tanh_().softmax(1).square().sum();
  };
  loss(x.requires_grad_()).backward();
  loss(host.requires_grad_()).backward();
  EXPECT_EQ(x.grad().device(), kDevice);
  EXPECT_EQ(testing::largest_difference(x.grad(), host.grad()), 0);
}

TEST_F(Device, RefusesAHostTensorBesideItsOwn) {
  const auto refused = [](const char* argument) {
    return ThrowsMessage<c10::Error>(HasSubstr(fmt::format("the host tensor '{}'", argument)));
  };
  EXPECT_THAT([&] { x.add(host); }, refused("other"));
  EXPECT_THAT([&] { host.add_(x); }, refused("self"));
  EXPECT_THAT([&] { x.mm(host.t()); }, refused("mat2"));
  EXPECT_THAT([&] { at::cat({x, host}); }, refused("tensors"));
  EXPECT_THAT([&] { x.index_select(0, at::arange(2)); }, refused("index"));
  EXPECT_THAT([&] { host.sum().add_(x.sum()); }, refused("self"));
}

TEST_F(Device, TakesAHostNumberWithoutWaiting) {
  EXPECT_THAT(waits_of([&] { x.mul(host.sum()).add_(2).fill_(host.sum()); }), IsEmpty());
}

TEST_F(Device, RecordsEachKindOfWait) {
  EXPECT_THAT(waits_of([&] { x.sum().item<float>(); }), ElementsAre("_local_scalar_dense"));
  EXPECT_THAT(waits_of([&] { x.cpu(); }), ElementsAre("a copy to the host"));
  EXPECT_THAT(waits_of([&] { host.to(kDevice); }), ElementsAre("a blocking upload"));
  EXPECT_THAT(waits_of([&] { x.copy_(host, /*non_blocking=*/true); }),
              ElementsAre(HasSubstr("not pinned")));
  EXPECT_THAT(waits_of([&] { x.nonzero(); }), ElementsAre("nonzero"));
  EXPECT_THAT(waits_of([&] { x.masked_select(x.gt(0)); }), ElementsAre("masked_select"));
  EXPECT_THAT(waits_of([&] { x.index({x.gt(0)}); }), ElementsAre("index"));
  EXPECT_THAT(waits_of([&] { x.index({at::arange(2)}); }), ElementsAre("index"));
  const at::Tensor targets = at::ones({1, 1}, x.options().dtype(at::kLong));
  const std::vector<int64_t> frames = {4}, labels = {1};
  EXPECT_THAT(waits_of([&] {
                at::ctc_loss(x.unsqueeze(1), targets, frames, labels, 0, at::Reduction::Sum);
              }),
              ElementsAre("_ctc_loss"));
}

TEST_F(Device, AnEventOrAStreamIsWaitedForOnlyWhileWorkIsQueued) {
  const c10::Stream stream = c10::impl::VirtualGuardImpl(kDevice.type()).getStream(kDevice);
  c10::Event event(kDevice.type());
  EXPECT_THAT(waits_of([&] {
                x.neg_();
                event.record(stream);
                x.neg_();
                event.synchronize();
                stream.synchronize();
                event.synchronize();
                stream.synchronize();
              }),
              ElementsAre("an event", "the stream"));
}

TEST_F(Device, PinnedUploadsAndIndicesOnTheDeviceDoNotWait) {
  EXPECT_THAT(waits_of([&] { x.index({upload<int64_t>({1, 0}, kDevice)}); }), IsEmpty());
}

TEST_F(Device, CountsLaunchesAndBytesButNoViews) {
  const Journal journal = journal_of([&] { x.view({24}).unsqueeze(0).t().expand({24, 5}).exp(); });
  ASSERT_EQ(journal.launches.size(), 1);
  EXPECT_EQ(journal.launches[0].op, "exp");
  EXPECT_EQ(journal.launches[0].bytes_read, 24 * 4);
  EXPECT_EQ(journal.launches[0].bytes_written, 24 * 5 * 4);
}

TEST_F(Device, CountsTheCopyThatAProductOfOverlappingRowsNeeds) {
  const Journal journal = journal_of([&] { x.flatten().unfold(0, 4, 2).mm(x); });
  ASSERT_EQ(journal.launches.size(), 2);
  EXPECT_EQ(journal.launches[0].op, "copy for cuBLAS");
}

TEST_F(Device, TellsWorkOnTheWeightsAloneFromWorkOnAudio) {
  const at::Tensor weights = at::ones({4, 6}, x.options());
  mark_as_weights(weights);
  std::vector<bool> only_weights;
  for (const Launch& launch : journal_of([&] { weights.exp().neg().mul(x).exp(); }).launches) {
    only_weights.push_back(launch.only_weights);
  }
  EXPECT_THAT(only_weights, ElementsAre(true, true, false, false));
}

TEST_F(Device, MemoryThatWasNeverWrittenIsNotANumber) {
  EXPECT_TRUE(x.new_empty({3}, at::kHalf).isnan().all().item<bool>());
}

}  // namespace
}  // namespace fairtrain::stand_in
