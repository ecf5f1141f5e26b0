#include <bit>
#include <cmath>

#include <ATen/ops/cat.h>
#include <ATen/ops/empty_like.h>

#include "fairtrain/core/upload.h"
#include "fairtrain/distributed/replicas/strategies.h"

namespace fairtrain::distributed {
namespace {

/// Stochastic gradient push (Assran, Loizou, Ballas and Rabbat, 2019). Every rank sends one half
/// and receives one at each update, so the method's weight w stays 1 and is not stored.
class Gossip : public Replicas {
 public:
  Gossip(Group& group, Parameters& parameters)
      : group_(group), parameters_(parameters), spare_(at::empty_like(parameters.master())) {}

  Extent share() const override { return parameters_.extent(); }
  int64_t extra_bytes() const override { return spare_.nbytes(); }
  bool ranks_differ() const override { return true; }
  void sum_over_shares(const at::Tensor& /*tensor*/) override {}

  void begin_update(int64_t updates_done) override { parameters_.begin_update(updates_done); }
  void backward(const at::Tensor& loss, bool /*last*/) override { loss.backward(); }

  Gradients mean_gradients(const Tally& tally, double loss_scale) override {
    const at::Tensor own_sums = tally.sums();
    const at::Tensor own = at::cat({own_sums, sum_of_squares(parameters_.gradients())}).cpu();
    const double sample_size = tally.read(own)[kSampleSize];
    Gradients gradients{.factor = 1 / (std::max(sample_size, 1.0) * loss_scale)};
    const double norm = std::sqrt(own[-1].item<double>()) * gradients.factor;
    // A rank without a batch takes no step, rather than one along a zero gradient.
    const bool steps = sample_size > 0 && std::isfinite(norm);
    gradients.norm = steps ? norm : NAN;

    enum Vote { kSumOfNorms, kRanksThatStep, kRanksThatOverflowed, kVotes };
    std::vector<double> votes(kVotes);
    votes[kSumOfNorms] = steps ? norm : 0;
    votes[kRanksThatStep] = steps ? 1 : 0;
    votes[kRanksThatOverflowed] = std::isfinite(norm) ? 0 : 1;
    const at::Tensor sums = at::cat({own_sums, upload(votes, own_sums.device())});
    group_.all_reduce(sums);
    const at::Tensor host = sums.cpu();
    const auto total = [&](Vote vote) { return host[own_sums.size(0) + vote].item<double>(); };
    gradients.totals = tally.read(host);
    gradients.reported_norm = total(kSumOfNorms) / total(kRanksThatStep);
    gradients.overflowed = total(kRanksThatOverflowed) > 0;
    return gradients;
  }

  void finish_update(int64_t updates_done) override {
    const int size = group_.size();
    const int64_t cycle = std::bit_width(static_cast<unsigned>(size - 1));
    const auto distance = static_cast<int>(1U << static_cast<unsigned>(updates_done % cycle));
    group_.exchange(parameters_.master(), (group_.rank() + distance) % size, spare_,
                    (group_.rank() - distance + size) % size);
    parameters_.master().add_(spare_).mul_(0.5);
    parameters_.refresh(share());
  }

  void with_common_model(const std::function<void()>& use) override {
    spare_.copy_(parameters_.master());
    group_.all_reduce(parameters_.master());
    parameters_.master().div_(group_.size());
    parameters_.refresh(share());
    use();
    parameters_.master().copy_(spare_);
    parameters_.refresh(share());
  }

  at::Tensor collect(const at::Tensor& own) override {
    return group_.leads() ? host_copy(own) : at::Tensor();
  }

  std::vector<at::Tensor> collect_each(const at::Tensor& own) override {
    std::vector<at::Tensor> copies;
    const at::Tensor arriving = at::empty_like(own);
    for (int rank = 0; rank < group_.size(); ++rank) {
      const at::Tensor& tensor = rank == group_.rank() ? own : arriving;
      group_.broadcast(tensor, rank);
      if (group_.leads()) copies.push_back(host_copy(tensor));
    }
    return copies;
  }

 private:
  Group& group_;
  Parameters& parameters_;
  /// What arrives from a peer, or this rank's weights while the mean is in use.
  at::Tensor spare_;
};

}  // namespace

std::unique_ptr<Replicas> make_gossip(Group& group, Parameters& parameters) {
  return std::make_unique<Gossip>(group, parameters);
}

}  // namespace fairtrain::distributed
