#include "fairtrain/ops/product.h"

#include <algorithm>

#include <ATen/Parallel.h>
#include <ATen/ops/linear.h>

#include "fairtrain/kernels/avx2_product.h"
#include "fairtrain/kernels/avx512_product.h"
#include "fairtrain/ops/fused_parts.h"
#include "fairtrain/ops/host_threads.h"

namespace fairtrain::ops {
namespace {

using HostProduct = decltype(&kernels::multiply_with_avx2);

/// The kernel that beats LibTorch's product of `a` with a matrix of so many columns; null if none
/// does.
HostProduct faster_product([[maybe_unused]] const at::Tensor& a, [[maybe_unused]] int64_t columns) {
#ifdef __x86_64__
  constexpr int64_t kFewestTerms = 1 << 20, kFewestRows = 96;
  if (!a.is_cpu() || a.scalar_type() != at::kFloat || a.dim() != 2 ||
      a.numel() * columns < kFewestTerms || !__builtin_cpu_is("amd"))
    return nullptr;
  if (__builtin_cpu_supports("avx512dq")) return kernels::multiply_with_avx512;
  if (__builtin_cpu_supports("avx2") && a.stride(1) == 1 && a.size(0) >= kFewestRows)
    return kernels::multiply_with_avx2;
#endif
  return nullptr;
}

/// Each thread takes one block of the result, and the blocks are as square as can be.
void multiply_on_threads(HostProduct multiply, const at::Tensor& result, const at::Tensor& a,
                         const at::Tensor& b, bool adds) {
  const auto dense = [](const at::Tensor& x) {
    return x.stride(0) == 1 || x.stride(1) == 1 ? x : x.contiguous();
  };
  const auto view = [](const at::Tensor& x) {
    return kernels::Matrix{x.data_ptr<float>(), x.stride(0), x.stride(1)};
  };
  const at::Tensor left = dense(a), right = dense(b);
  const kernels::Matrix x = view(left), y = view(right), z = view(result);
  const int64_t rows = a.size(0), columns = b.size(1), threads = at::get_num_threads();
  const auto edges = [&](int64_t down) { return rows / down + columns / (threads / down); };
  int64_t down = 1;
  for (int64_t tried = 2; tried <= threads; ++tried) {
    if (threads % tried == 0 && edges(tried) < edges(down)) down = tried;
  }
  const auto share = [](int64_t size, int64_t parts) {
    return (size + 16 * parts - 1) / (16 * parts) * 16;
  };
  const int64_t height = share(rows, down), width = share(columns, threads / down);
  share_among_threads(threads, [&](int64_t block) {
    const int64_t i = block % down * height, j = block / down * width;
    if (i >= rows || j >= columns) return;
    multiply({x.row(i), x.stride, x.step}, {y.data + j * y.step, y.stride, y.step},
             {z.row(i) + j, z.stride}, std::min(height, rows - i), std::min(width, columns - j),
             a.size(1), adds);
  });
}

struct HostLinear : torch::autograd::Function<HostLinear> {
  static at::Tensor forward(fused::AutogradContext* context, const at::Tensor& x,
                            const at::Tensor& weight, const std::optional<at::Tensor>& bias) {
    context->save_for_backward({x, weight, bias.value_or(at::Tensor())});
    at::Tensor y = x.new_empty({x.size(0), weight.size(0)});
    if (bias) y.copy_(*bias);
    multiply_into(y, x, weight.t(), /*adds=*/bias.has_value());
    return y;
  }

  static fused::variable_list backward(fused::AutogradContext* context,
                                       fused::variable_list gradients) {
    const fused::variable_list saved = context->get_saved_variables();
    const at::Tensor &x = saved[0], &weight = saved[1], dy = gradients[0].contiguous();
    const fused::GradientSink dweight(weight), dbias(saved[2]);
    if (dweight.total().defined()) multiply_into(dweight.total(), dy.t(), x, /*adds=*/true);
    if (dbias.total().defined()) dbias.total().add_(dy.sum(0));
    at::Tensor dx;
    if (context->needs_input_grad(0))
      multiply_into(dx = x.new_empty(x.sizes()), dy, weight, /*adds=*/false);
    return {dx, dweight.for_autograd(), dbias.for_autograd()};
  }
};

}  // namespace

void multiply_into(const at::Tensor& result, const at::Tensor& a, const at::Tensor& b, bool adds) {
  if (a.dim() == 3 && a.size(0) > 0 && a.is_cpu() && faster_product(a[0], b.size(2)) != nullptr) {
    for (int64_t i = 0; i < a.size(0); ++i) multiply_into(result[i], a[i], b[i], adds);
  } else if (a.dim() == 3) {
    result.baddbmm_(a, b, adds ? 1 : 0);
  } else if (const HostProduct multiply = faster_product(a, b.size(1))) {
    multiply_on_threads(multiply, result, a, b, adds);
  } else {
    result.addmm_(a, b, adds ? 1 : 0);
  }
}

at::Tensor plain_linear(const at::Tensor& x, const Affine& weights) {
  if (faster_product(x, weights.weight.size(0)) == nullptr)
    return at::linear(x, weights.weight, weights.bias);
  return HostLinear::apply(x, weights.weight, fused::if_defined(weights.bias));
}

}  // namespace fairtrain::ops
