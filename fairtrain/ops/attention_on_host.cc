
#include "fairtrain/kernels/host_attention.h"
#include "fairtrain/ops/attention_batched.h"
#include "fairtrain/ops/fused_parts.h"
#include "fairtrain/ops/host_threads.h"
#include "fairtrain/ops/packing.h"

namespace fairtrain::ops {
namespace {

/// `tensors` are the queries, keys, values and output, and in a backward pass the three gradients.
/// All are [rows, heads, head width].
void run_heads(fused::AutogradContext* context, const std::vector<at::Tensor>& tensors) {
  const std::vector<int64_t> query_starts = context->saved_data["query starts"].toIntVector(),
                             key_starts = context->saved_data["key starts"].toIntVector();
  const bool causal = context->saved_data["causal"].toBool();
  const auto mask = fused::DropoutMask::saved_in(context);
  const int64_t* seeds = mask.threshold == 0 ? nullptr : mask.row_seeds.const_data_ptr<int64_t>();
  const int64_t sequences = std::ssize(query_starts) - 1;
  std::vector<float*> data;
  for (const at::Tensor& tensor : tensors) data.push_back(tensor.data_ptr<float>());
  // Threads take whole heads, so their shares are equal however the lengths differ.
  share_among_threads(sequences * tensors[0].size(1), [&](int64_t number) {
    const int64_t head = number / sequences, sequence = number % sequences;
    const int64_t query = query_starts[sequence], key = key_starts[sequence];
    const auto rows = [&](size_t i, int64_t first) -> kernels::HeadRows {
      if (i >= tensors.size()) return {};
      return {data[i] + first * tensors[i].stride(0) + head * tensors[i].stride(1),
              tensors[i].stride(0)};
    };
    kernels::attend_head({.queries = rows(0, query),
                          .keys = rows(1, key),
                          .values = rows(2, key),
                          .query_rows = query_starts[sequence + 1] - query,
                          .key_rows = key_starts[sequence + 1] - key,
                          .width = tensors[0].size(2),
                          .causal = causal,
                          .mask = {seeds == nullptr ? nullptr : seeds + query,
                                   kernels::Mask::split_mix(mask.salt, head), mask.threshold},
                          .output = rows(3, query),
                          .query_gradients = rows(4, query),
                          .key_gradients = rows(5, key),
                          .value_gradients = rows(6, key)});
  });
}

struct PackedHostAttention : torch::autograd::Function<PackedHostAttention> {
  static at::Tensor forward(fused::AutogradContext* context, const at::Tensor& queries,
                            const at::Tensor& keys, const at::Tensor& values,
                            const Boundaries* query_bounds, const Boundaries* key_bounds,
                            const AttentionOptions* options) {
    context->saved_data["query starts"] = starts_of(query_bounds->lengths);
    context->saved_data["key starts"] = starts_of(key_bounds->lengths);
    context->saved_data["causal"] = options->causal;
    fused::DropoutMask::of(options->dropout, queries).save_in(context);
    context->save_for_backward({queries, keys, values});
    at::Tensor output = queries.new_empty(queries.sizes());
    run_heads(context, {queries, keys, values, output});
    return output;
  }

  static fused::variable_list backward(fused::AutogradContext* context,
                                       fused::variable_list gradients) {
    fused::variable_list tensors = context->get_saved_variables();
    tensors.push_back(gradients[0].contiguous());
    for (size_t i = 0; i < 3; ++i) tensors.push_back(tensors[i].new_empty(tensors[i].sizes()));
    run_heads(context, tensors);
    return {tensors[4], tensors[5], tensors[6], {}, {}, {}};
  }
};

}  // namespace

at::Tensor attend_packed_on_host(const at::Tensor& queries, const at::Tensor& keys,
                                 const at::Tensor& values, const Boundaries& query_bounds,
                                 const Boundaries& key_bounds, const AttentionOptions& options) {
  const auto prepared = [](const at::Tensor& x) {
    return (x.stride(2) == 1 ? x : x.contiguous()).to(at::kFloat);
  };
  return PackedHostAttention::apply(prepared(queries), prepared(keys), prepared(values),
                                    &query_bounds, &key_bounds, &options)
      .flatten(1)
      .to(queries.scalar_type());
}

}  // namespace fairtrain::ops
