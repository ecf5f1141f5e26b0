#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <ATen/core/Tensor.h>

#include "fairtrain/base/random.h"
#include "fairtrain/core/buffers.h"
#include "fairtrain/core/init.h"
#include "fairtrain/core/runtime.h"
#include "fairtrain/core/weight_plan.h"

namespace fairtrain {

using NamedTensors = std::map<std::string, at::Tensor>;

/// Consecutive elements of a flat buffer.
struct Extent {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  at::Tensor of(const at::Tensor& flat) const { return flat.narrow(0, begin, size()); }
  /// The part that also lies in `other`, which may be empty.
  Extent within(Extent other) const;
};

/// How the optimizer treats some weights, relative to its options.
struct ParameterGroup {
  double rate_scale = 1;
  double decay_scale = 1;

  bool operator==(const ParameterGroup&) const = default;
};

/// LoRA's update of a linear layer, whose weight in effect is `weight + scale * up * down`.
struct LowRankUpdate {
  at::Tensor down;  ///< [rank, inputs]
  at::Tensor up;    ///< [outputs, rank]
  double scale = 1;
};

/// All of a model's tensors, with a table of their names. Modules add them through a Scope while
/// they are built; allocate() then gives each its values.
///
/// Weights that train lie in flat buffers, with an fp32 master copy and a gradient. Weights that
/// never train lie in a flat buffer of their own, and the device has them only in the model's
/// precision.
class Parameters {
 public:
  static constexpr int64_t kNever = std::numeric_limits<int64_t>::max();
  /// The length of master(), weights() and gradients() is a multiple of this.
  static constexpr int64_t kBlock = 4096;

  /// A weight as modules and autograd see it.
  struct Leaf {
    at::Tensor tensor;
    std::vector<int64_t> shape;
    Extent extent;         ///< Its range in the flat buffer, including the alignment padding.
    int64_t first_update;  ///< The leaf is frozen until this many updates were made.
    ParameterGroup group;
    WeightRole role = WeightRole::kBody;
    WeightDepth depth;
  };

  enum class Kind { kTrained, kFrozen, kBuffer };

  /// A tensor as checkpoints see it: a leaf, some of a leaf's rows, or a buffer.
  struct Entry {
    std::string name;
    std::vector<int64_t> shape;
    Kind kind;
    size_t index;   ///< Its index among the leaves, the frozen leaves or the buffers, by `kind`.
    Extent extent;  ///< Its range in the flat buffers of its kind.
    Init init;
    std::string tied_to;    ///< The entry of which this is another name; usually empty.
    std::string seed_name;  ///< The name that its random values follow from; usually its own.

    /// Whether it has a gradient and optimizer state of its own.
    bool optimized() const { return kind == Kind::kTrained && tied_to.empty(); }
    at::Tensor of(const at::Tensor& flat) const { return extent.of(flat).view(shape); }
  };

  /// A prefix for names, and how the weights added through it train.
  class Scope {
   public:
    const Runtime& runtime() const { return owner_->runtime_; }
    /// What the names in this scope begin with, up to a final dot.
    const std::string& prefix() const { return prefix_; }
    Scope child(std::string_view name) const { return child_like(name, name); }
    /// A child whose random weights start as copies of those of the child `twin`.
    Scope child_like(std::string_view name, std::string_view twin) const;
    /// A scope whose weights stay frozen for at least `update` updates; with kNever, for good.
    Scope frozen_until(int64_t update) const;
    Scope in_group(ParameterGroup group) const;
    /// A scope for the model's head, which trains even where a WeightPlan freezes the rest.
    Scope as_head() const;

    /// Add weights in the order that a forward pass uses them: their gradients are then ready,
    /// and can be sent, from the end of the buffer backwards.
    at::Tensor add(std::string_view name, std::vector<int64_t> shape, const Init& init) const;

    /// One tensor that checkpoints see as several of `shape`, stacked along the first dimension.
    at::Tensor add_stacked(const std::vector<std::string>& names, std::vector<int64_t> shape,
                           const Init& init) const;

    /// Call after adding `weight`, the [outputs, inputs] of a linear layer. Adds LoRA's update of
    /// it, if the WeightPlan asks for one. The factors are not among entries() until allocate(), so
    /// no family has to know of them.
    std::optional<LowRankUpdate> add_low_rank(int64_t inputs, int64_t outputs) const;
    /// Gives a further name to a weight that add() returned, and returns that weight.
    at::Tensor tie(std::string_view name, const at::Tensor& weight) const;

    Buffer buffer(std::string_view name, std::vector<int64_t> shape, at::ScalarType dtype,
                  const Init& init, BufferRule rule = {}) const;

    /// Each weight so far that has a name under this scope and may train.
    std::vector<at::Tensor> trained_weights() const;
    /// Whether any weight of the whole model so far may train. If none may, no gradient goes below
    /// here.
    bool anything_trains() const { return !owner_->leaves_.empty(); }

   private:
    friend class Parameters;
    explicit Scope(Parameters& owner) : owner_(&owner) {}

    Parameters* owner_;
    std::string prefix_;
    std::string seed_prefix_;
    int64_t first_update_ = 0;
    ParameterGroup group_;
    WeightRole role_ = WeightRole::kBody;
  };

  explicit Parameters(Runtime runtime);
  Parameters(const Parameters&) = delete;
  Parameters& operator=(const Parameters&) = delete;

  Scope root() { return Scope(*this); }
  const Runtime& runtime() const { return runtime_; }
  const WeightPlan& plan() const { return plan_; }
  /// The weights that train, at once or later.
  const std::vector<Leaf>& leaves() const { return leaves_; }
  const std::vector<Entry>& entries() const { return entries_; }
  /// The entry called `name`, or null.
  const Entry* find(std::string_view name) const;
  /// Reorders entries(), and so checkpoints. Among the children of one prefix, those in `parts`
  /// come first and in that order; the others keep theirs.
  void order_names(const std::vector<std::string_view>& parts);
  Buffers& buffers() { return buffers_; }

  /// The number of weights, trained or frozen, with tied ones counted once.
  int64_t count() const;
  /// The whole of master(), weights() or gradients().
  Extent extent() const;
  /// The bytes that the weights and buffers take on the model's device, without gradients.
  int64_t bytes() const;

  /// Gives every tensor its values: from `given` where that has one of its names, and otherwise at
  /// random from `key`. Throws UserError if `given` has different values for tied names, or if the
  /// WeightPlan does not suit the model.
  void allocate(const NamedTensors& given, RandomKey key);

  /// An entry's values as a checkpoint stores them, which for a weight is in fp32. A frozen
  /// weight's are on the host.
  at::Tensor value(const Entry& entry) const;
  void assign(const Entry& entry, const at::Tensor& values);

  /// The trained weights in fp32, which the optimizer changes.
  const at::Tensor& master() const { return master_; }
  /// The trained weights in the model's precision. In fp32 this is master() itself.
  const at::Tensor& weights() const { return weights_; }
  /// Brings a part of weights() up to date after master() changed.
  void refresh(Extent extent);

  /// The frozen weights in the model's precision.
  const at::Tensor& frozen() const { return frozen_; }
  /// Frees the host's fp32 copy of the frozen weights, which lets checkpoints store them without
  /// rounding. For a rank that never saves; value() then gives rounded ones.
  void drop_unrounded_copy() { unrounded_ = frozen_; }

  /// Zeroes the gradients, and lets autograd see just the leaves that train in this update.
  void begin_update(int64_t updates_done);
  /// What begin_update() was last given.
  int64_t updates_done() const { return updates_done_; }
  /// The flat gradients, in the model's precision. Zero for a leaf that trains but that no pass has
  /// used.
  const at::Tensor& gradients() const { return gradients_; }
  /// The leaves that train in this update, as indices into leaves().
  const std::vector<size_t>& training() const { return training_; }

 private:
  /// The values that `given` has for an entry under any of its names; undefined if none.
  at::Tensor given_values(const Entry& entry, const NamedTensors& given) const;
  /// The depth of the weight that is being added.
  WeightDepth descend_to(std::string_view name, WeightRole role);
  /// Checks the WeightPlan against the finished model, and applies its rates and weight decay.
  void finish_plan();

  Runtime runtime_;
  WeightPlan plan_;
  std::set<std::string, std::less<>> layers_;  ///< The names of the layers so far, less the head's.
  std::vector<Entry> low_rank_entries_;        ///< LoRA's factors, until allocate().

  std::vector<Leaf> leaves_;
  std::vector<Leaf> frozen_leaves_;
  Buffers buffers_;
  std::vector<Entry> entries_;
  std::vector<size_t> training_;
  int64_t updates_done_ = 0;
  at::Tensor master_;
  at::Tensor weights_;
  at::Tensor gradients_;
  at::Tensor frozen_;
  at::Tensor unrounded_;
};

using Scope = Parameters::Scope;

}  // namespace fairtrain
