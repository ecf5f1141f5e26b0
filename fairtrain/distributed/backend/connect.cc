#include "fairtrain/distributed/backend/connect.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include <ATen/ops/empty.h>
#include <ATen/ops/full.h>
#include <ATen/ops/zeros.h>
#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>
// Gloo's own types are only names here: see third_party/gloo_names.h.
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>

#include "fairtrain/base/error.h"
#include "fairtrain/distributed/backend/libtorch.h"
#include "fairtrain/distributed/backend/nccl.h"
#include "fairtrain/distributed/group.h"
#include "fairtrain/distributed/join/c10d_store.h"

namespace fairtrain::distributed {
namespace {

using c10d::ProcessGroupGloo;

c10::intrusive_ptr<c10d::Backend> make_gloo_backend(const ConnectionInfo& info,
                                                    const c10::intrusive_ptr<c10d::Store>& store) {
  c10::intrusive_ptr<ProcessGroupGloo::Options> options;
  if (const char* chosen = std::getenv("GLOO_SOCKET_IFNAME"); chosen && *chosen != '\0') {
    try {
      options = ProcessGroupGloo::Options::create_default(kC10dTimeout);
    } catch (const std::exception&) {
      throw UserError({.what = fmt::format("there is no interface '{}' with an address", chosen),
                       .where = "GLOO_SOCKET_IFNAME",
                       .fix = "unset it, or name one that fairtrain-doctor lists"});
    }
  } else {
    // Gloo would take what the host name resolves to, which is often loopback or the wrong network.
    options = ProcessGroupGloo::Options::create(kC10dTimeout);
    options->devices.push_back(ProcessGroupGloo::createDeviceForHostname(info.address));
  }
  return c10::make_intrusive<ProcessGroupGloo>(store, info.rank, info.size, options);
}

class C10dGroup final : public Group {
 public:
  C10dGroup(ConnectionInfo info, Activity& activity) : info_(std::move(info)), activity_(activity) {
    if (info_.gpu >= 0) select_gpu(info_.gpu);
    if (size() == 1) return;

    const Activity::Wait wait(activity_, "connecting");
    const auto store = connect_c10d_store(info_.store);
    backend_ = uses_nccl() ? make_nccl_backend(info_, store) : make_gloo_backend(info_, store);
    const auto type = uses_nccl() ? c10d::ProcessGroup::NCCL : c10d::ProcessGroup::GLOO;
    process_group_ = c10::make_intrusive<c10d::ProcessGroup>(store, rank(), size());
    process_group_->setDefaultBackend(type);
    process_group_->setBackend(device().type(), type, backend_);
    if (!uses_nccl()) process_group_->setBackend(at::kCPU, type, backend_);

    // The back end counts Reducer's collectives too, which do not pass through this class.
    activity_.count_collectives_with(
        [backend = backend_] { return backend->getSequenceNumberForGroup(); });
  }

  int rank() const override { return info_.rank; }
  int size() const override { return info_.size; }
  int planned_size() const override { return info_.planned_size; }
  int local_size() const override { return info_.local_size; }

  at::Device device() const override {
    return info_.gpu < 0 ? at::Device(at::kCPU)
                         : at::Device(at::kCUDA, static_cast<at::DeviceIndex>(info_.gpu));
  }

  void all_reduce(const at::Tensor& tensor) override {
    if (size() == 1) return;
    const Activity::Wait wait(activity_, "a sum");
    std::vector tensors{tensor};
    backend_->allreduce(tensors)->wait();
  }

  void broadcast(const at::Tensor& tensor, int root) override {
    if (size() == 1) return;
    const Activity::Wait wait(activity_, "a broadcast");
    std::vector tensors{tensor};
    c10d::BroadcastOptions options;
    options.rootRank = root;
    backend_->broadcast(tensors, options)->wait();
  }

  void exchange(const at::Tensor& out, int to, const at::Tensor& in, int from) override {
    if (to == rank()) {
      FT_CHECK(from == rank(), "rank {} sends to itself but receives from {}", to, from);
      in.copy_(out);
      return;
    }
    const Activity::Wait wait(activity_, "an exchange");
    if (uses_nccl()) {
      // The send and the receive form one NCCL group. Otherwise every rank's send would wait for a
      // receive queued behind one.
      std::vector outgoing{out};
      std::vector incoming{in};
      backend_->startCoalescing();
      backend_->send(outgoing, to, 0);
      backend_->recv(incoming, from, 0);
      backend_->endCoalescing()->wait();
    } else {
      // Gloo's send and receive know only host memory.
      std::vector outgoing{out.cpu()};
      std::vector incoming{in.is_cpu() ? in : at::empty(in.sizes(), in.scalar_type())};
      const auto receiving = backend_->recv(incoming, from, 0);
      backend_->send(outgoing, to, 0)->wait();
      receiving->wait();
      if (!in.is_cpu()) in.copy_(incoming.front());
    }
  }

  std::vector<std::string> gather_text(std::string_view purpose, std::string_view text) override {
    if (size() == 1) return {std::string(text)};
    const Activity::Wait wait(activity_, purpose);
    const at::Tensor lengths = gather_rows(at::full({1}, std::ssize(text), at::kLong));
    const at::Tensor row = at::zeros({lengths.max().item<int64_t>() + 1}, at::kByte);
    std::ranges::copy(text, static_cast<char*>(row.data_ptr()));
    const at::Tensor rows = gather_rows(row);

    std::vector<std::string> texts;
    texts.reserve(size());
    for (int peer = 0; peer < size(); ++peer) {
      texts.emplace_back(static_cast<const char*>(rows[peer].const_data_ptr()),
                         lengths[peer].item<int64_t>());
    }
    return texts;
  }

  c10::intrusive_ptr<c10d::ProcessGroup> process_group() override { return process_group_; }

  void advance(std::string_view phase, int64_t update) override {
    activity_.advance(phase, update);
  }

  void note_work(double seconds) override { activity_.note_work(seconds); }

  void connect_eagerly() { backend_->eagerConnectSingleDevice(device()); }

  void close() {
    if (!backend_) return;
    activity_.count_collectives_with(nullptr);
    const Activity::Wait wait(activity_, "disconnecting");
    backend_->shutdown();
  }

 private:
  bool uses_nccl() const { return info_.backend == Backend::kNccl; }

  /// Stacks every rank's `row`. Both are on the host.
  at::Tensor gather_rows(const at::Tensor& row) {
    std::vector input{uses_nccl() ? row.to(device()) : row};
    const at::Tensor rows = at::empty({size(), row.numel()}, input.front().options());
    std::vector<std::vector<at::Tensor>> output{rows.unbind()};
    backend_->allgather(output, input)->wait();
    return rows.cpu();
  }

  ConnectionInfo info_;
  Activity& activity_;
  c10::intrusive_ptr<c10d::Backend> backend_;
  c10::intrusive_ptr<c10d::ProcessGroup> process_group_;
};

void require_filled_with(const at::Tensor& tensor, double expected) {
  if (tensor.eq(expected).all().item<bool>()) return;
  throw RunError({.what = "the ranks exchanged numbers, but wrong ones arrived",
                  .fix = "try NCCL_P2P_DISABLE=1; an IOMMU or PCIe ACS is the usual cause"});
}

}  // namespace

Connection connect_group(const ConnectionInfo& info, Activity& activity) {
  const auto group = std::make_shared<C10dGroup>(info, activity);
  // Makes NCCL's communicator now, under this phase's name, and before any pairwise exchange.
  if (info.size > 1) group->barrier("connecting");
  return {.group = group, .close = [group] { group->close(); }};
}

double time_all_reduce(Group& group, int64_t bytes, int rounds) {
  const at::Tensor values =
      at::empty({bytes / static_cast<int64_t>(sizeof(float))}, at::TensorOptions(group.device()));
  const auto sum_ones = [&](int times) {
    for (int round = 0; round < times; ++round) group.all_reduce(values.fill_(1));
    require_filled_with(values, group.size());
  };
  sum_ones(1);
  const Clock::time_point start = Clock::now();
  sum_ones(rounds);
  return Seconds(Clock::now() - start).count() / rounds;
}

void try_nccl(const ConnectionInfo& info, const std::function<void()>& connected) {
  // Never destroyed: peers may still need this side, and the process is killed when all are done.
  static Activity activity(/*cpu_time_counts=*/false);
  static auto* const group = new C10dGroup(info, activity);
  group->connect_eagerly();
  connected();

  // NCCL has other protocols for small and for large messages.
  time_all_reduce(*group, 1 << 10, 1);
  time_all_reduce(*group, 16 << 20, 1);
  const at::Tensor values = at::full({1 << 10}, 1.0F + info.rank, group->device());
  group->broadcast(values, 0);
  require_filled_with(values, 1);
}

}  // namespace fairtrain::distributed
