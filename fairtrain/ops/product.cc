#include "fairtrain/ops/product.h"

#include <algorithm>

#include <ATen/Parallel.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/mm.h>

#include "fairtrain/kernels/avx512_product.h"
#include "fairtrain/ops/fused_parts.h"
#include "fairtrain/ops/host_threads.h"

namespace fairtrain::ops {
namespace {

bool has_amd_avx512() {
#ifdef __x86_64__
  return __builtin_cpu_is("amd") && __builtin_cpu_supports("avx512dq");
#else
  return false;
#endif
}

/// Whether Eigen takes the product of `a` with a matrix of so many columns.
bool suits_eigen(const at::Tensor& a, int64_t columns) {
  constexpr int64_t kFewestTerms = 1 << 20;
  return a.is_cpu() && a.scalar_type() == at::kFloat && a.dim() == 2 &&
         a.numel() * columns >= kFewestTerms && has_amd_avx512();
}

/// Each thread takes one block of the result, and the blocks are as square as can be.
void multiply_by_eigen(const at::Tensor& result, const at::Tensor& a, const at::Tensor& b,
                       bool adds) {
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
    kernels::multiply_with_avx512({x.row(i), x.stride, x.step},
                                  {y.data + j * y.step, y.stride, y.step}, {z.row(i) + j, z.stride},
                                  std::min(height, rows - i), std::min(width, columns - j),
                                  a.size(1), adds);
  });
}

struct EigenLinear : torch::autograd::Function<EigenLinear> {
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

void multiply_into(at::Tensor result, const at::Tensor& a, const at::Tensor& b, bool adds) {
  if (suits_eigen(a, b.size(1))) {
    multiply_by_eigen(result, a, b, adds);
  } else if (adds) {
    result.addmm_(a, b);
  } else {
    at::mm_out(result, a, b);
  }
}

at::Tensor plain_linear(const at::Tensor& x, const Affine& weights) {
  if (!suits_eigen(x, weights.weight.size(0))) return at::linear(x, weights.weight, weights.bias);
  return EigenLinear::apply(x, weights.weight, fused::if_defined(weights.bias));
}

}  // namespace fairtrain::ops
