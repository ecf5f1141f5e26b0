#include "fairtrain/ops/fused_parts.h"

#include <algorithm>
#include <cmath>

#include "fairtrain/kernels/column_sums.h"

namespace fairtrain::ops::fused {

at::Tensor aligned(const at::Tensor& x) {
  return !x.defined() || kernels::is_aligned(x) ? x : x.clone(at::MemoryFormat::Contiguous);
}

uint32_t drop_threshold(double probability) {
  return static_cast<uint32_t>(std::lround(probability * 65536));
}

DropoutMask DropoutMask::of(const Dropout& dropout, const at::Tensor& x) {
  const uint32_t threshold = drop_threshold(dropout.probability);
  if (threshold == 0) return {};
  const at::Tensor& seeds = dropout.noise.row_seeds(x.device());
  FT_CHECK(seeds.size(0) == x.size(0), "noise for {} rows met {}", seeds.size(0), x.size(0));
  return {seeds, dropout.noise.salt(), threshold};
}

DropoutMask DropoutMask::saved_in(AutogradContext* context) {
  return {context->saved_data["row seeds"].toTensor(),
          static_cast<uint64_t>(context->saved_data["salt"].toInt()),
          static_cast<uint32_t>(context->saved_data["threshold"].toInt())};
}

void DropoutMask::save_in(AutogradContext* context) const {
  context->saved_data["row seeds"] = row_seeds;
  context->saved_data["salt"] = static_cast<int64_t>(salt);
  context->saved_data["threshold"] = int64_t{threshold};
}

GradientSink::GradientSink(const at::Tensor& weight) {
  if (!weight.defined() || !weight.requires_grad()) return;
  if (weight.is_leaf() && weight.grad().defined() && kernels::is_aligned(weight.grad())) {
    total_ = weight.grad();
  } else {
    total_ = for_autograd_ = weight.new_zeros(weight.sizes());
  }
}

at::Tensor new_partials(const at::Tensor& x, int64_t vectors, int band_rows) {
  return new_floats(x, {kernels::divide_up(x.size(0), band_rows), vectors, x.size(1)});
}

void add_column_sums(const at::Tensor& partials, const std::array<at::Tensor, 3>& totals) {
  const auto wanted = std::ranges::find_if(totals, &at::Tensor::defined);
  if (wanted == totals.end()) return;
  with_element_type(wanted->scalar_type(), [&]<class T> {
    Call call("fairtrain::add_column_sums");
    call.run(kernels::AddColumnSums<T>{
        .partials = call.packs<float>(partials),
        .totals = {call.packs<T>(totals[0]), call.packs<T>(totals[1]), call.packs<T>(totals[2])},
        .bands = partials.size(0),
        .vectors = static_cast<int>(partials.size(1)),
        .width = width_of(partials)});
  });
}

}  // namespace fairtrain::ops::fused
