#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include <ATen/core/Tensor.h>

#include "fairtrain/core/kernels.h"
#include "fairtrain/core/runtime.h"

namespace fairtrain::tuning {

using Tensors = std::vector<at::Tensor>;

struct Input {
  enum class Kind {
    kActivation,
    kWeight,  ///< It has a gradient before the backward pass, as in training.
  };

  std::string name;
  at::Tensor values;
  Kind kind = Kind::kActivation;
};

/// An op with random inputs, and three ways to compute its outputs from them.
struct Workload {
  using Form = std::function<Tensors(const Tensors& inputs)>;

  std::vector<Input> inputs;
  std::vector<std::string> outputs;  ///< Their names.
  Form tuned;
  Form reference;
  /// Takes the inputs in fp64, and uses the tuned form's dropout masks.
  Form exact;
};

/// How one op is tried.
struct OpEntry {
  std::function<bool(const OpUse&, const Runtime&)> serves;
  /// Draws from the device's generator. The largest activation has about `elements` values.
  std::function<Workload(const OpUse&, const Runtime&, int64_t elements)> workload;
};

using OpTable = std::map<TunedOp, OpEntry>;

}  // namespace fairtrain::tuning
