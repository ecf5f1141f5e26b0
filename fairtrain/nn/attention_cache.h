#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "fairtrain/core/batch.h"

namespace fairtrain::nn {

/// The keys and values that a decoder keeps while it generates, `beam` hypotheses for each
/// sentence. A step has a row for each hypothesis, sentence by sentence.
///
/// Keys and values stay where they were written when hypotheses replace each other. A sentence's
/// queries all read the same ones, and a mask lets each see just those of its ancestors.
class AttentionCache {
 public:
  /// `source` is the encoder's output.
  AttentionCache(Packed source, int64_t beam);

  /// Begins a step in which each row continues the row `parents[row]` of the step before.
  void advance(const std::vector<int64_t>& parents);
  /// Between two steps: goes on with just these sentences, in this order. Only those that change
  /// their place are copied.
  void keep(const std::vector<int64_t>& sentences);
  /// How many steps have begun.
  int64_t steps() const { return steps_; }

  /// Stores a layer's keys and values of this step, and attends to those of all steps. `kvq` is
  /// [rows, 3, heads, head width]. Returns [rows, heads * head width].
  at::Tensor attend_to_own(int64_t layer, const at::Tensor& kvq);

  /// Gives the keys and values of source rows, as [rows, 2, heads, head width].
  using Projection = std::function<at::Tensor(const at::Tensor& source)>;
  /// Attends to the source, which is projected in the first step. `queries` is [rows, heads, head
  /// width].
  at::Tensor attend_to_source(int64_t layer, const at::Tensor& queries, const Projection& project);

 private:
  at::Tensor attend(const at::Tensor& queries, const at::Tensor& stored,
                    const at::Tensor& mask) const;

  Packed source_;
  int64_t beam_;
  int64_t steps_ = 0;
  /// By layer, [sentences, 2, heads, places, head width]. A step takes `beam` places of `own_`.
  std::map<int64_t, at::Tensor> own_;
  std::map<int64_t, at::Tensor> of_source_;
  at::Tensor ancestry_;     ///< [sentences, beam, places]: 0 where a row may look, else -infinity.
  at::Tensor only_itself_;  ///< [beam, beam]: the part of `ancestry_` for a row's own step.
  at::Tensor source_mask_;
};

}  // namespace fairtrain::nn
