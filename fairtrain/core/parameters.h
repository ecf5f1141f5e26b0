#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <ATen/core/Tensor.h>

#include "fairtrain/base/random.h"
#include "fairtrain/core/runtime.h"

namespace fairtrain {

using NamedTensors = std::map<std::string, at::Tensor>;

/// How a parameter starts when no file gives it.
struct Init {
  enum class Kind { kConstant, kNormal, kUniform };
  Kind kind;
  double first;
  double second = 0;

  static Init constant(double value) { return {Kind::kConstant, value}; }
  static Init normal(double deviation) { return {Kind::kNormal, 0, deviation}; }
  static Init uniform(double low, double high) { return {Kind::kUniform, low, high}; }
};

/// Consecutive elements of a flat buffer.
struct Extent {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  at::Tensor of(const at::Tensor& flat) const { return flat.narrow(0, begin, size()); }
  /// The part that also lies in `other`, which may be empty.
  Extent within(Extent other) const;
};

/// All of a model's weights and gradients, as flat buffers with a name table. Modules add their
/// parameters through a Scope while they are built; allocate() then makes each a view of the
/// buffer.
class Parameters {
 public:
  static constexpr int64_t kNever = std::numeric_limits<int64_t>::max();
  /// The buffers' length is a multiple of this.
  static constexpr int64_t kBlock = 4096;

  /// A tensor as modules and autograd see it.
  struct Leaf {
    at::Tensor tensor;
    std::vector<int64_t> shape;
    Extent extent;         ///< Up to the next leaf, so with the zeros that align it.
    int64_t first_update;  ///< It trains once this many updates were made.
  };

  /// A tensor as checkpoints see it: a leaf, or some of its rows.
  struct Entry {
    std::string name;
    std::vector<int64_t> shape;
    Extent extent;
    size_t leaf;
    Init init;

    at::Tensor of(const at::Tensor& flat) const { return extent.of(flat).view(shape); }
  };

  /// A prefix for names, and the update from which the parameters added through it train.
  class Scope {
   public:
    const Runtime& runtime() const { return owner_->runtime_; }
    Scope child(std::string_view name) const;
    /// Parameters stay frozen until `update` at least; kNever for those that nothing uses.
    Scope frozen_until(int64_t update) const;

    /// Add parameters in the order that a forward pass uses them: their gradients are then ready,
    /// and can be sent, from the end of the buffer backwards.
    at::Tensor add(std::string_view name, std::vector<int64_t> shape, Init init) const;

    /// One tensor that checkpoints see as several of `shape`, stacked along the first dimension.
    at::Tensor add_stacked(const std::vector<std::string>& names, std::vector<int64_t> shape,
                           Init init) const;

    /// Moves the names under the child `name` to the end of the table, so that checkpoints can
    /// list them in fairseq's order.
    void list_last(std::string_view name) const;

   private:
    friend class Parameters;
    Scope(Parameters& owner, std::string prefix, int64_t first_update)
        : owner_(&owner), prefix_(std::move(prefix)), first_update_(first_update) {}

    Parameters* owner_;
    std::string prefix_;
    int64_t first_update_;
  };

  explicit Parameters(Runtime runtime) : runtime_(runtime) {}
  Parameters(const Parameters&) = delete;
  Parameters& operator=(const Parameters&) = delete;

  Scope root() { return {*this, "", 0}; }
  const Runtime& runtime() const { return runtime_; }
  const std::vector<Leaf>& leaves() const { return leaves_; }
  const std::vector<Entry>& entries() const { return entries_; }

  /// The number of parameters, without alignment.
  int64_t count() const;
  /// The whole of a flat buffer.
  Extent extent() const;

  /// Makes the weights, from `given` where it has the name and otherwise at random from `key`.
  void allocate(const NamedTensors& given, RandomKey key);

  /// The fp32 weights, which the optimizer changes.
  const at::Tensor& master() const { return master_; }
  /// The weights in the model's precision. In fp32 this is master() itself.
  const at::Tensor& weights() const { return weights_; }
  /// Brings a part of weights() up to date after master() changed.
  void refresh(Extent extent);

  /// Zeroes the gradients, and lets autograd see just the leaves that train in this update.
  void begin_update(int64_t updates_done);
  /// In the model's precision. Zero for a leaf that trains but that no pass has used.
  const at::Tensor& gradients() const { return gradients_; }
  /// The leaves that train in this update, as indices into leaves().
  const std::vector<size_t>& training() const { return training_; }

 private:
  Runtime runtime_;
  std::vector<Leaf> leaves_;
  std::vector<Entry> entries_;
  std::vector<size_t> training_;
  at::Tensor master_;
  at::Tensor weights_;
  at::Tensor gradients_;
};

using Scope = Parameters::Scope;

}  // namespace fairtrain
