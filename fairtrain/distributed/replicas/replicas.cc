#include "fairtrain/distributed/replicas/replicas.h"

#include <cmath>

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/linalg_vector_norm.h>

#include "fairtrain/distributed/replicas/strategies.h"

namespace fairtrain::distributed {
namespace {

class FlatExchange : public GradientExchange {
 public:
  FlatExchange(bool half_precision, Group& group, Parameters& parameters)
      : group_(group),
        parameters_(parameters),
        narrows_(half_precision && parameters.runtime().dtype == at::kFloat) {}

  int64_t extra_bytes() const override { return narrows_ ? 2 * parameters_.extent().size() : 0; }

  void backward(const at::Tensor& loss, bool /*last*/) override { loss.backward(); }

  void finish() override {
    if (group_.size() == 1) return;
    const auto& leaves = parameters_.leaves();
    const Extent training{leaves[parameters_.training().front()].extent.begin,
                          leaves[parameters_.training().back()].extent.end};
    // Dividing first keeps a 16-bit sum in range.
    const at::Tensor gradients = training.of(parameters_.gradients()).div_(group_.size());
    const at::Tensor sent = narrows_ ? gradients.to(at::kHalf) : gradients;
    group_.all_reduce(sent);
    if (narrows_) gradients.copy_(sent);
  }

 private:
  Group& group_;
  Parameters& parameters_;
  bool narrows_;
};

/// All ranks keep the same weights. With a sharded optimizer each steps its part and passes it on.
class Synchronous : public Replicas {
 public:
  Synchronous(std::unique_ptr<GradientExchange> exchange, bool sharded, Group& group,
              Parameters& parameters)
      : exchange_(std::move(exchange)), sharded_(sharded), group_(group), parameters_(parameters) {}

  Extent share() const override { return sharded_ ? shard(group_.rank()) : parameters_.extent(); }
  int64_t extra_bytes() const override { return exchange_->extra_bytes(); }
  bool ranks_differ() const override { return false; }

  void sum_over_shares(const at::Tensor& tensor) override {
    if (sharded_) group_.all_reduce(tensor);
  }

  void begin_update(int64_t updates_done) override {
    parameters_.begin_update(updates_done);
    exchange_->prepare();
  }

  void backward(const at::Tensor& loss, bool last) override { exchange_->backward(loss, last); }

  Gradients mean_gradients(const Tally& tally, double loss_scale) override {
    exchange_->finish();
    // Each rank measures a part. The sum gives all the very same norm, and so the same clipping.
    const at::Tensor sums = at::cat(
        {tally.sums(), sum_of_squares(blocks_of(group_.rank()).of(parameters_.gradients()))});
    group_.all_reduce(sums);
    const at::Tensor host = sums.cpu();

    Gradients gradients{.totals = tally.read(host)};
    gradients.factor = group_.size() / (std::max(gradients.totals[kSampleSize], 1.0) * loss_scale);
    gradients.norm = std::sqrt(host[-1].item<double>()) * gradients.factor;
    gradients.reported_norm = gradients.norm;
    gradients.overflowed = !std::isfinite(gradients.norm);
    return gradients;
  }

  void finish_update(int64_t /*updates_done*/) override {
    for (int rank = 0; sharded_ && rank < group_.size(); ++rank) {
      if (shard(rank).size() > 0) group_.broadcast(shard(rank).of(parameters_.weights()), rank);
    }
  }

  void with_common_model(const std::function<void()>& use) override { use(); }

  at::Tensor collect(const at::Tensor& own) override {
    if (!sharded_) return group_.leads() ? host_copy(own) : at::Tensor();
    at::Tensor whole;
    if (group_.leads()) whole = at::empty({parameters_.extent().size()}, own.scalar_type());
    for (int rank = 0; rank < group_.size(); ++rank) {
      if (shard(rank).size() == 0) continue;
      const at::Tensor piece = rank == group_.rank() ? own : own.new_empty({shard(rank).size()});
      group_.broadcast(piece, rank);
      if (group_.leads()) shard(rank).of(whole).copy_(piece);
    }
    return whole;
  }

  std::vector<at::Tensor> collect_each(const at::Tensor& /*own*/) override { return {}; }

 private:
  Extent shard(int rank) const { return shard_of(parameters_, rank, group_.size()); }

  /// The blocks of the gradient whose norm a rank measures.
  Extent blocks_of(int rank) const {
    const int64_t blocks = parameters_.extent().size() / Parameters::kBlock;
    return {blocks * rank / group_.size() * Parameters::kBlock,
            blocks * (rank + 1) / group_.size() * Parameters::kBlock};
  }

  std::unique_ptr<GradientExchange> exchange_;
  bool sharded_;
  Group& group_;
  Parameters& parameters_;
};

}  // namespace

Extent shard_of(const Parameters& parameters, int rank, int ranks) {
  const int64_t total = parameters.extent().size();
  const auto start_of = [&](int64_t shard) {
    const int64_t even = total * shard / ranks;
    int64_t nearest = total;
    for (const Parameters::Leaf& leaf : parameters.leaves()) {
      if (std::abs(leaf.extent.begin - even) < std::abs(nearest - even))
        nearest = leaf.extent.begin;
    }
    return nearest;
  };
  return {start_of(rank), start_of(rank + 1)};
}

at::Tensor sum_of_squares(const at::Tensor& flat) {
  // One fp32 sum over a hundred million terms would lose several digits.
  const at::Tensor blocks = flat.view({flat.numel() / Parameters::kBlock, Parameters::kBlock});
  return at::linalg_vector_norm(blocks, 2, 1, /*keepdim=*/false, at::kFloat)
      .to(at::kDouble)
      .square()
      .sum(0, /*keepdim=*/true);
}

at::Tensor host_copy(const at::Tensor& tensor) {
  return at::empty(tensor.sizes(), tensor.scalar_type()).copy_(tensor);
}

ReplicaOptions ReplicaOptions::declare(config::Section& distributed_training) {
  config::Section section = distributed_training.pacing();
  const ReplicaOptions options{
      .exchange = section.choice<Exchange>(
          "ddp_backend",
          {{"pytorch_ddp", Exchange::kOverlapped},
           {"c10d", Exchange::kOverlapped},
           {"legacy_ddp", Exchange::kFlat},
           {"no_c10d", Exchange::kFlat},
           {"gossip", Exchange::kGossip}},
          "pytorch_ddp or c10d send gradients during the backward pass, legacy_ddp or no_c10d all "
          "at once after it. gossip averages weights with one peer instead."),
      .bucket_bytes = section.option<int64_t>("bucket_cap_mb", 25,
                                              "MiB of gradients that pytorch_ddp sends at a time.",
                                              config::in_range(0, 1 << 20)) *
                      (1 << 20),
      .half_precision_exchange =
          distributed_training.choice<bool>("ddp_comm_hook", {{"none", false}, {"fp16", true}},
                                            "fp16 sends an fp32 run's gradients in 16 bits."),
      .shard_optimizer =
          section.choice<bool>("zero_sharding", {{"none", false}, {"os", true}},
                               "With os, each rank holds only its share of the optimizer state."),
  };
  const bool gossip = options.exchange == Exchange::kGossip;
  section.require(!gossip || !options.shard_optimizer, "zero_sharding",
                  "with ddp_backend=gossip each rank needs its whole optimizer state",
                  "set distributed_training.zero_sharding=none");
  section.require(!gossip || !options.half_precision_exchange, "ddp_comm_hook",
                  "ddp_backend=gossip sends no gradients",
                  "set distributed_training.ddp_comm_hook=none");
  return options;
}

std::unique_ptr<Replicas> make_replicas(const ReplicaOptions& options, Group& group,
                                        Parameters& parameters) {
  using Exchange = ReplicaOptions::Exchange;
  // Random numbers may differ in their last bit between kinds of processor.
  group.broadcast(parameters.master(), 0);
  parameters.refresh(parameters.extent());
  if (parameters.frozen().numel() > 0) group.broadcast(parameters.frozen(), 0);
  for (size_t i = 0; i < parameters.buffers().size(); ++i) {
    group.broadcast(parameters.buffers().value(i), 0);
  }

  const bool alone = group.size() == 1;
  if (!alone && options.exchange == Exchange::kGossip) return make_gossip(group, parameters);
  std::unique_ptr<GradientExchange> exchange =
      !alone && options.exchange == Exchange::kOverlapped
          ? make_overlapped_exchange(options, group, parameters)
          : std::make_unique<FlatExchange>(!alone && options.half_precision_exchange, group,
                                           parameters);
  return std::make_unique<Synchronous>(std::move(exchange), !alone && options.shard_optimizer,
                                       group, parameters);
}

}  // namespace fairtrain::distributed
