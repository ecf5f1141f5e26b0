#include <algorithm>
#include <numeric>

#include <ATen/ops/cat.h>
#include <ATen/ops/scaled_dot_product_attention.h>

#include "fairtrain/ops/attention_batched.h"
#include "fairtrain/ops/packing.h"

namespace fairtrain::ops {
namespace {

/// Consecutive sequences that are padded to the same lengths.
struct PaddedGroup {
  std::vector<int64_t> query_lengths;
  std::vector<int64_t> key_lengths;
  int64_t query_rows = 0;
  int64_t key_rows = 0;
};

/// Padding adds at most a quarter to a group's rows, or a few rows to a small group.
std::vector<PaddedGroup> group_for_padding(const std::vector<int64_t>& queries,
                                           const std::vector<int64_t>& keys) {
  constexpr int64_t kFreeRows = 256;
  std::vector<PaddedGroup> groups;
  int64_t most_queries = 0, most_keys = 0;
  for (size_t i = 0; i < queries.size(); ++i) {
    most_queries = std::max(most_queries, queries[i]);
    most_keys = std::max(most_keys, keys[i]);
    const auto fits = [&](const PaddedGroup& group) {
      const int64_t rows = group.query_rows + group.key_rows + queries[i] + keys[i];
      return (std::ssize(group.query_lengths) + 1) * (most_queries + most_keys) <=
             rows + rows / 4 + kFreeRows;
    };
    if (groups.empty() || !fits(groups.back())) {
      groups.emplace_back();
      most_queries = queries[i];
      most_keys = keys[i];
    }
    PaddedGroup& group = groups.back();
    group.query_lengths.push_back(queries[i]);
    group.key_lengths.push_back(keys[i]);
    group.query_rows += queries[i];
    group.key_rows += keys[i];
  }
  return groups;
}

}  // namespace

at::Tensor attend_padded(const at::Tensor& queries, const at::Tensor& keys,
                         const at::Tensor& values, const Boundaries& query_bounds,
                         const Boundaries& key_bounds, bool causal, double dropout) {
  const std::vector<PaddedGroup> groups =
      group_for_padding(query_bounds.lengths, key_bounds.lengths);
  std::vector<int64_t> query_rows, key_rows;
  for (const PaddedGroup& group : groups) {
    query_rows.push_back(group.query_rows);
    key_rows.push_back(group.key_rows);
  }
  const std::vector<at::Tensor> q = queries.split_with_sizes(query_rows),
                                k = keys.split_with_sizes(key_rows),
                                v = values.split_with_sizes(key_rows);
  std::vector<at::Tensor> outputs;
  for (size_t i = 0; i < groups.size(); ++i) {
    const PaddedGroup& group = groups[i];
    // A causal query never sees the padding, which comes after it.
    const std::optional<at::Tensor> mask =
        causal ? std::nullopt : std::optional(padding_scores(group.key_lengths, keys.options()));
    const at::Tensor output = at::scaled_dot_product_attention(
        pad_rows({q[i], group.query_lengths}).transpose(1, 2),
        pad_rows({k[i], group.key_lengths}).transpose(1, 2),
        pad_rows({v[i], group.key_lengths}).transpose(1, 2), mask, dropout, causal);
    outputs.push_back(without_padding({output.transpose(1, 2).flatten(2), group.query_lengths}));
  }
  return outputs.size() == 1 ? outputs.front() : at::cat(outputs);
}

}  // namespace fairtrain::ops
