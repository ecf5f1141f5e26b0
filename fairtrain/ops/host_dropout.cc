#include "fairtrain/ops/host_dropout.h"

#include <array>

#include <ATen/Dispatch.h>
#include <ATen/OpMathType.h>
#include <ATen/TensorIterator.h>

#include "fairtrain/ops/fused_parts.h"

namespace fairtrain::ops {
namespace {

/// Drops from the elements `first` to `end` of a flat tensor. A hash serves four of them.
template <class T>
void drop_range(const T* x, T* y, int64_t first, int64_t end, uint64_t seed, uint32_t threshold) {
  using Wide = at::opmath_type<T>;
  const Wide scale = threshold < 65536 ? Wide{65536} / static_cast<Wide>(65536 - threshold) : 0;
  // A table, since a branch on a random bit would often be mispredicted.
  const std::array<Wide, 2> factors = {0, scale};
  const auto drop = [&](int64_t i, uint64_t bits) {
    const uint64_t own = (bits >> (16 * static_cast<uint64_t>(i % 4))) & 0xffff;
    y[i] = static_cast<T>(static_cast<Wide>(x[i]) * factors[own >= threshold ? 1 : 0]);
  };

  int64_t i = first;
  for (; i < end && i % 4 != 0; ++i) drop(i, kernels::Mask::split_mix(seed, i / 4));
  for (; i + 4 <= end; i += 4) {
    uint64_t bits = kernels::Mask::split_mix(seed, i / 4);
#pragma GCC unroll 4
    for (int place = 0; place < 4; ++place, bits >>= 16) {
      const Wide factor = factors[(bits & 0xffff) >= threshold ? 1 : 0];
      y[i + place] = static_cast<T>(static_cast<Wide>(x[i + place]) * factor);
    }
  }
  for (; i < end; ++i) drop(i, kernels::Mask::split_mix(seed, i / 4));
}

at::Tensor apply_mask(const at::Tensor& x, uint64_t seed, uint32_t threshold) {
  const at::Tensor flat = x.contiguous().view({-1}), y = flat.new_empty(flat.sizes());
  // The iterator only deals out ranges to LibTorch's threads.
  at::TensorIterator ranges =
      at::TensorIteratorConfig().add_output(y).add_const_input(flat).build();
  AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, x.scalar_type(), "dropout", [&] {
    const auto* input = flat.const_data_ptr<scalar_t>();
    auto* output = y.data_ptr<scalar_t>();
    ranges.for_each([&](char** data, const int64_t* /*strides*/, int64_t count) {
      const int64_t first = reinterpret_cast<scalar_t*>(data[0]) - output;
      drop_range(input, output, first, first + count, seed, threshold);
    });
  });
  return y.view(x.sizes());
}

struct HostDropout : torch::autograd::Function<HostDropout> {
  static at::Tensor forward(fused::AutogradContext* context, const at::Tensor& x, uint64_t seed,
                            uint32_t threshold) {
    context->saved_data["seed"] = static_cast<int64_t>(seed);
    context->saved_data["threshold"] = int64_t{threshold};
    return apply_mask(x, seed, threshold).detach();
  }

  static fused::variable_list backward(fused::AutogradContext* context,
                                       fused::variable_list gradients) {
    const auto seed = static_cast<uint64_t>(context->saved_data["seed"].toInt());
    const auto threshold = static_cast<uint32_t>(context->saved_data["threshold"].toInt());
    return {apply_mask(gradients[0], seed, threshold), {}, {}};
  }
};

}  // namespace

at::Tensor host_dropout(const at::Tensor& x, double probability, RandomKey key) {
  return HostDropout::apply(x, key.bits(), fused::drop_threshold(probability));
}

}  // namespace fairtrain::ops
