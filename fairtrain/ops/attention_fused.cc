// attention() through cuDNN, which uses Hopper's own instructions, and writes the gradients of
// keys, values and queries side by side.
#include <bit>

#include <ATen/ops/randint.h>
#include <torch/csrc/autograd/custom_function.h>

#include "fairtrain/core/upload.h"
#include "fairtrain/kernels/cudnn_attention.h"
#include "fairtrain/ops/attention.h"
#include "fairtrain/ops/packing.h"

namespace fairtrain::ops::fused {
namespace {

using kernels::AttentionPlan;
using kernels::AttentionShape;

/// A plan is compiled for the most that it must hold, so coarse bounds keep plans few.
AttentionShape shape_of(const at::Tensor& kvq, const Boundaries& boundaries, double dropout) {
  const auto bound = [](int64_t size, int64_t least) {
    return static_cast<int64_t>(std::bit_ceil<uint64_t>(std::max(size, least)));
  };
  const int64_t longest = std::ranges::max(boundaries.lengths);
  return {.sequences = bound(std::ssize(boundaries.lengths), 8),
          .longest = bound(longest, 256),
          .rows = bound(kvq.size(0), 1024),
          .heads = kvq.size(2),
          .head_width = kvq.size(3),
          .bfloat = kvq.scalar_type() == at::kBFloat16,
          .dropout = static_cast<float>(dropout)};
}

/// The four rows of AttentionData::table. Sequences past the last are empty.
at::Tensor table_of(const AttentionShape& shape, const Boundaries& boundaries) {
  const std::vector<int64_t> starts = starts_of(boundaries.lengths);
  const int64_t stride = shape.table_stride(), width = shape.heads * shape.head_width;
  std::vector<int32_t> table(4 * stride);
  for (int64_t i = 0; i <= shape.sequences; ++i) {
    const bool real = i < std::ssize(boundaries.lengths);
    const int64_t start = real ? starts[i] : starts.back();
    table[i] = static_cast<int32_t>(real ? boundaries.lengths[i] : 0);
    table[stride + i] = static_cast<int32_t>(start * 3 * width);
    table[2 * stride + i] = static_cast<int32_t>(start * width);
    table[3 * stride + i] = static_cast<int32_t>(start * shape.heads);
  }
  return upload(table, boundaries.starts.device());
}

void execute(const AttentionPlan& plan, const kernels::AttentionData& data, const at::Tensor& kvq) {
  const at::Tensor workspace = kvq.new_empty({plan.workspace_bytes()}, at::kByte);
  plan.run(data, workspace.data_ptr());
}

struct CudnnAttention : torch::autograd::Function<CudnnAttention> {
  static at::Tensor forward(torch::autograd::AutogradContext* context, const at::Tensor& kvq,
                            const Boundaries* boundaries, double dropout) {
    const AttentionShape shape = shape_of(kvq, *boundaries, dropout);
    at::Tensor& table = boundaries->shared->cudnn_table;
    if (!table.defined()) table = table_of(shape, *boundaries);
    // Philox takes an offset that is a multiple of 4. With no dropout any tensor will do.
    const at::Tensor seed =
        dropout > 0 ? at::randint(1 << 30, {4}, kvq.options().dtype(at::kLong)).mul_(4) : table;
    at::Tensor output = kvq.new_empty({kvq.size(0), shape.heads * shape.head_width});
    const at::Tensor statistics = kvq.new_empty({shape.rows, shape.heads}, at::kFloat);
    execute(AttentionPlan::find(shape, AttentionPlan::Direction::kForward),
            {kvq.data_ptr(), output.data_ptr(), statistics.data_ptr(), table.data_ptr<int32_t>(),
             seed.data_ptr()},
            kvq);
    context->save_for_backward({kvq, output, statistics, table, seed});
    context->saved_data["bounds"] = std::vector{shape.sequences, shape.longest, shape.rows};
    context->saved_data["dropout"] = dropout;
    return output;
  }

  static torch::autograd::variable_list backward(torch::autograd::AutogradContext* context,
                                                 torch::autograd::variable_list gradients) {
    const torch::autograd::variable_list saved = context->get_saved_variables();
    const at::Tensor &kvq = saved[0], doutput = gradients[0].contiguous();
    const std::vector<int64_t> bounds = context->saved_data["bounds"].toIntVector();
    const AttentionShape shape{bounds[0],
                               bounds[1],
                               bounds[2],
                               kvq.size(2),
                               kvq.size(3),
                               kvq.scalar_type() == at::kBFloat16,
                               static_cast<float>(context->saved_data["dropout"].toDouble())};
    const at::Tensor dkvq = kvq.new_empty(kvq.sizes());
    execute(AttentionPlan::find(shape, AttentionPlan::Direction::kBackward),
            {kvq.data_ptr(), saved[1].data_ptr(), saved[2].data_ptr(), saved[3].data_ptr<int32_t>(),
             saved[4].data_ptr(), doutput.data_ptr(), dkvq.data_ptr()},
            kvq);
    return {dkvq, {}, {}};
  }
};

}  // namespace

at::Tensor attention(const at::Tensor& kvq, const Boundaries& boundaries, double dropout) {
  return CudnnAttention::apply(kvq.contiguous(), &boundaries, dropout);
}

}  // namespace fairtrain::ops::fused
