// Flash attention on packed sequences, which LibTorch has only for CUDA. These become the ops' CPU
// kernels, so that the stand-in device treats them like any other op.

#include <cmath>

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/SDPBackend.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/empty.h>
#include <torch/library.h>

#include "tests/stand_in/backend.h"

namespace fairtrain::stand_in {
namespace {

bool flash_serves(const at::Tensor& x) {
  return x.element_size() == 2 && x.stride(-1) == 1 && x.size(-1) <= 256;
}

int64_t choose_attention(const at::Tensor& query, const at::Tensor& /*key*/,
                         const at::Tensor& /*value*/, const std::optional<at::Tensor>& mask,
                         double /*dropout*/, bool /*is_causal*/, std::optional<double> /*scale*/,
                         bool /*enable_gqa*/) {
  const bool flash = flash_serves(query) && !(mask && mask->defined());
  return static_cast<int64_t>(flash ? at::SDPBackend::flash_attention : at::SDPBackend::math);
}

/// The arguments that the forward and the backward op share, taken off a stack by name.
class FlashCall {
 public:
  FlashCall(const c10::OperatorHandle& op, torch::jit::Stack& stack)
      : schema_(op.schema()), arguments_(torch::jit::pop(stack, schema_.arguments().size())) {
    for (const char* name : {"query", "key", "value"}) {
      const at::Tensor x = tensor(name);
      TORCH_CHECK(flash_serves(x) && x.dim() == 3 && x.size(2) % 8 == 0,
                  "flash attention cannot take this ", name);
    }
    TORCH_CHECK(tensor("cum_seq_q").scalar_type() == at::kInt, "the starts must be int32");
    TORCH_CHECK(get("scale").isNone(), "the stand-in device has only the usual scale");
  }

  at::Tensor tensor(std::string_view name) const { return get(name).toTensor(); }
  double scale() const { return 1 / std::sqrt(tensor("query").size(2)); }

  /// One sequence's rows of a packed tensor, as [heads, frames, head width].
  using Rows = std::function<at::Tensor(const at::Tensor&)>;
  /// Is given a sequence's rows among the queries and among the keys, its attention weights, and
  /// the factors by which dropout scales them.
  using Visit = std::function<void(const Rows& queries, const Rows& keys, const at::Tensor& weights,
                                   const at::Tensor& kept)>;

  void for_each_sequence(const at::Tensor& seed, const Visit& visit) const {
    if (is_skipped({tensor("query")})) return;
    const at::Generator generator = at::detail::createCPUGenerator(seed.item<int64_t>());
    const double keep = 1 - get("dropout_p").toDouble();
    for (int64_t i = 0; i + 1 < tensor("cum_seq_q").size(0); ++i) {
      const Rows queries = rows_of(i, "cum_seq_q", "max_q"),
                 keys = rows_of(i, "cum_seq_k", "max_k");
      at::Tensor scores = queries(wide("query")).bmm(keys(wide("key")).mT()).mul(scale());
      if (get("is_causal").toBool())
        scores.add_(scores.new_full(scores.sizes(), -INFINITY).triu(1));
      const at::Tensor weights = scores.softmax(2);
      visit(queries, keys, weights,
            weights.new_empty(weights.sizes()).bernoulli_(keep, generator).div(keep));
    }
  }

  at::Tensor wide(std::string_view name) const { return tensor(name).to(at::kFloat); }

 private:
  Rows rows_of(int64_t sequence, std::string_view starts, std::string_view longest) const {
    const auto begin = tensor(starts)[sequence].item<int64_t>(),
               end = tensor(starts)[sequence + 1].item<int64_t>();
    TORCH_CHECK(end - begin <= get(longest).toInt(),
                "a sequence is longer than the stated maximum");
    return [=](const at::Tensor& x) { return x.slice(0, begin, end).transpose(0, 1); };
  }

  const c10::IValue& get(std::string_view name) const {
    return arguments_[schema_.argumentIndexWithName(name).value()];
  }

  const c10::FunctionSchema& schema_;
  torch::jit::Stack arguments_;
};

void flash_forward(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const FlashCall call(op, *stack);
  const at::Tensor query = call.tensor("query");
  const at::Tensor output = query.new_empty(query.sizes());
  const at::Tensor seed = at::empty({}, at::kLong).random_();
  call.for_each_sequence(
      seed, [&](const auto& queries, const auto& keys, const auto& weights, const auto& kept) {
        queries(output).copy_(weights.mul(kept).bmm(keys(call.wide("value"))));
      });
  // Only the backward op reads the log-sum-exp, and this one has no need of it.
  const at::Tensor log_sum_exp = at::empty({query.size(1), query.size(0)}, at::kFloat);
  torch::jit::push(*stack, output, log_sum_exp, seed, seed, query.new_empty({0}));
}

void flash_backward(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const FlashCall call(op, *stack);
  const at::Tensor query = call.tensor("query"), key = call.tensor("key");
  const at::Tensor to_query = query.new_empty(query.sizes()), to_key = key.new_empty(key.sizes()),
                   to_value = key.new_empty(key.sizes());
  call.for_each_sequence(call.tensor("rng_state"), [&](const auto& queries, const auto& keys,
                                                       const auto& weights, const auto& kept) {
    const at::Tensor to_output = queries(call.wide("grad_out"));
    const at::Tensor weighted = to_output.bmm(keys(call.wide("value")).mT()).mul(kept).mul(weights);
    const at::Tensor to_scores =
        weighted.sub(weights.mul(weighted.sum(2, /*keepdim=*/true))).mul(call.scale());
    queries(to_query).copy_(to_scores.bmm(keys(call.wide("key"))));
    keys(to_key).copy_(to_scores.mT().bmm(queries(call.wide("query"))));
    keys(to_value).copy_(weights.mul(kept).mT().bmm(to_output));
  });
  torch::jit::push(*stack, to_query, to_key, to_value);
}

}  // namespace

void register_flash_attention() {
  static torch::Library library(torch::Library::IMPL, "aten", std::nullopt, __FILE__, __LINE__);
  library.impl("_fused_sdp_choice", c10::DispatchKey::PrivateUse1, choose_attention);
  library.impl("_flash_attention_forward", c10::DispatchKey::CPU,
               torch::CppFunction::makeFromBoxedFunction<flash_forward>());
  library.impl("_flash_attention_backward", c10::DispatchKey::CPU,
               torch::CppFunction::makeFromBoxedFunction<flash_backward>());
}

}  // namespace fairtrain::stand_in
