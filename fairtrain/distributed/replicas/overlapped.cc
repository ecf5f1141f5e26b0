// The one file that knows c10d::Reducer, whose constructor changes between LibTorch's releases.

#include <torch/csrc/autograd/function.h>
#include <torch/csrc/autograd/utils/lambda_post_hook.h>
#include <torch/csrc/distributed/c10d/reducer.hpp>
#include <torch/headeronly/version.h>

#include "fairtrain/base/pulse.h"
#include "fairtrain/core/autograd_node.h"
#include "fairtrain/distributed/replicas/strategies.h"

namespace fairtrain::distributed {
namespace {

using torch::autograd::variable_list;

/// Passes the gradient on to its first input and nothing to the others. Those are still visited, so
/// their hooks fire.
struct VisitBackward : torch::autograd::Node {
  variable_list apply(variable_list&& gradients) override {
    gradients.resize(num_outputs());
    return std::move(gradients);
  }
};

/// `loss`, with a backward pass that also visits `leaves`. The Reducer waits for every leaf, and
/// this way hears at once of those in a dropped layer, with no search of the graph and no extra
/// exchange.
at::Tensor also_visiting(const at::Tensor& loss, variable_list leaves) {
  leaves.insert(leaves.begin(), loss);
  return with_backward_node(make_autograd_node<VisitBackward>(), leaves);
}

/// Indices into `leaves`, from the last backwards, which is the order in which gradients are ready.
std::vector<std::vector<size_t>> assign_buckets(const variable_list& leaves, int64_t bucket_bytes) {
  std::vector<std::vector<size_t>> buckets;
  int64_t filled = bucket_bytes;
  for (size_t i = leaves.size(); i-- > 0;) {
    if (filled >= bucket_bytes) {
      buckets.emplace_back();
      filled = 0;
    }
    buckets.back().push_back(i);
    filled += static_cast<int64_t>(leaves[i].nbytes());
  }
  return buckets;
}

/// A Reducer whose buckets never change, so that sums are rounded alike before and after a restart.
struct FixedReducer : c10d::Reducer {
  using Reducer::Reducer;

  /// Until it has rebuilt its buckets, a Reducer lists every gradient that arrives, without end.
  void keep_buckets() { has_rebuilt_bucket_ = true; }
};

/// Sends the buckets in 16 bits. c10d's own hook allocates in mid-pass, after the Reducer has
/// marked a leaf as ready, and running out of memory there cannot be undone. This one allocates up
/// front.
class HalfPrecisionHook
    : public c10d::CppCommHookInterface<c10::intrusive_ptr<c10d::ProcessGroup>> {
 public:
  HalfPrecisionHook(Group& group, const variable_list& leaves,
                    const std::vector<std::vector<size_t>>& buckets)
      : CppCommHookInterface(group.process_group()) {
    for (const std::vector<size_t>& bucket : buckets) {
      int64_t elements = 0;
      for (const size_t leaf : bucket) elements += leaves[leaf].numel();
      halves_.push_back(at::empty({elements}, at::TensorOptions(group.device()).dtype(at::kHalf)));
    }
  }

  c10::intrusive_ptr<c10::ivalue::Future> runHook(c10d::GradBucket& bucket) override {
    const at::Tensor& half = halves_.at(bucket.getIndex());
    // With a hook the Reducer does not divide. Dividing first keeps the sum from overflowing.
    half.copy_(bucket.getBuffer().div_(state_->getSize()));
    std::vector tensors{half};
    const auto widen = [full = bucket.getBuffer(), half](c10::ivalue::Future& sum) {
      sum.value();  // Throws if the exchange failed.
      return c10::IValue(full.copy_(half));
    };
    return state_->allreduce(tensors)->getFuture()->then(widen, c10::TensorType::get());
  }

 private:
  std::vector<at::Tensor> halves_;
};

class OverlappedExchange : public GradientExchange {
 public:
  OverlappedExchange(const ReplicaOptions& options, Group& group, Parameters& parameters)
      : options_(options), group_(group), parameters_(parameters) {}
  OverlappedExchange(const OverlappedExchange&) = delete;
  OverlappedExchange& operator=(const OverlappedExchange&) = delete;
  ~OverlappedExchange() noexcept override { drop_reducer(); }

  int64_t extra_bytes() const override {
    const auto buckets = static_cast<int64_t>(parameters_.weights().nbytes());
    return halves_gradients() ? buckets + buckets / 2 : buckets;
  }

  void prepare() override {
    if (training_ != parameters_.training()) make_reducer();
  }

  void backward(const at::Tensor& loss, bool last) override {
    if (!last) return loss.backward();
    begin();
    also_visiting(loss, leaves_).backward();
  }

  void finish() override {
    // With no last pass, or one that ran out of memory, the other ranks still wait for buckets.
    if (!begun_) begin();
    variable_list waiting;
    for (size_t i = 0; i < leaves_.size(); ++i) {
      if (ready_[i] == 0) waiting.push_back(leaves_[i]);
    }
    if (!waiting.empty()) also_visiting(leaves_.front().new_zeros({}), waiting).backward();
    begun_ = false;
  }

 private:
  bool halves_gradients() const {
    return options_.half_precision_exchange && parameters_.runtime().dtype == at::kFloat;
  }

  void begin() {
    std::ranges::fill(ready_, 0);
    reducer_->prepare_for_backward({});
    begun_ = true;
  }

  void make_reducer() {
    drop_reducer();
    training_ = parameters_.training();
    for (const size_t leaf : training_) leaves_.push_back(parameters_.leaves()[leaf].tensor);
    const auto buckets = assign_buckets(leaves_, options_.bucket_bytes);
    // NOLINTNEXTLINE(modernize-make-unique): it could not deduce the empty braces.
    reducer_.reset(new FixedReducer(
        leaves_, buckets, group_.process_group(),
        /*expect_sparse_gradients=*/{}, options_.bucket_bytes, /*find_unused_parameters=*/false,
        /*gradient_as_bucket_view=*/false, /*param_names=*/{}, options_.bucket_bytes,
        /*skip_all_reduce_unused_params=*/false, /*use_python_reducer=*/false
#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 11
        ,
        /*bucket_bytes_cap_list=*/{}
#endif
        ));
    reducer_->keep_buckets();
    if (halves_gradients()) {
      reducer_->register_comm_hook(std::make_unique<HalfPrecisionHook>(group_, leaves_, buckets));
    }

    ready_.assign(leaves_.size(), 0);
    for (size_t i = 0; i < leaves_.size(); ++i) {
      const auto accumulator = torch::autograd::impl::grad_accumulator(leaves_[i]);
      const auto note = [this, i](const variable_list& outputs, const variable_list& /*inputs*/) {
        ready_[i] = 1;
        pulse::beat();
        return outputs;
      };
      hooks_.emplace_back(accumulator,
                          accumulator->add_post_hook(
                              std::make_unique<torch::autograd::utils::LambdaPostHook>(note)));
    }
  }

  void drop_reducer() {
    for (const auto& [accumulator, key] : hooks_) accumulator->del_post_hook(key);
    hooks_.clear();
    reducer_.reset();
    leaves_.clear();
  }

  ReplicaOptions options_;
  Group& group_;
  Parameters& parameters_;
  std::vector<size_t> training_;
  variable_list leaves_;
  std::unique_ptr<FixedReducer> reducer_;
  std::vector<std::pair<AutogradNodePointer, uintptr_t>> hooks_;
  std::vector<char> ready_;  ///< Which leaves the Reducer has heard of in this update.
  bool begun_ = false;
};

}  // namespace

std::unique_ptr<GradientExchange> make_overlapped_exchange(const ReplicaOptions& options,
                                                           Group& group, Parameters& parameters) {
  return std::make_unique<OverlappedExchange>(options, group, parameters);
}

}  // namespace fairtrain::distributed
