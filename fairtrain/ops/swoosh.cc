#include "fairtrain/ops/swoosh.h"

#include <ATen/OpMathType.h>
#include <ATen/ops/softplus.h>

namespace fairtrain::ops {

at::Tensor swoosh_reference(const at::Tensor& x, kernels::SwooshCurve curve,
                            const at::Tensor& factors) {
  const at::Tensor wide = x.to(at::toOpMathType(x.scalar_type()));
  at::Tensor y =
      at::softplus(wide.sub(curve.shift)).sub(wide, kernels::SwooshCurve::kLeak).sub(curve.offset);
  if (factors.defined())
    y = y.reshape({x.size(0), -1, x.size(-1)}).mul(factors.unsqueeze(1)).view(x.sizes());
  return y.to(x.scalar_type());
}

bool can_fuse_swoosh(int64_t width) { return width % kernels::kPack == 0; }

at::Tensor swoosh(const at::Tensor& x, kernels::SwooshCurve curve, Kernels kernels,
                  const at::Tensor& factors) {
  if (kernels.has(TunedOp::kSwoosh) && can_fuse_swoosh(x.size(-1)))
    return fused::swoosh(x, curve, factors, /*on_host=*/false);
  if (x.is_cpu() && x.scalar_type() == at::kFloat)
    return fused::swoosh(x, curve, factors, /*on_host=*/true);
  return swoosh_reference(x, curve, factors);
}

}  // namespace fairtrain::ops
