#include <algorithm>

#include "fairtrain/core/upload.h"
#include "fairtrain/kernels/ctc.h"
#include "fairtrain/ops/ctc.h"
#include "fairtrain/ops/fused_parts.h"
#include "fairtrain/ops/packing.h"

namespace fairtrain::ops::fused {
namespace {

/// The gradient is computed with the loss, so the lattice need not be kept.
struct CtcLoss : torch::autograd::Function<CtcLoss> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& log_probabilities,
                            const std::vector<int64_t>& frames, const Padded& targets,
                            bool zero_infinity, bool wants_gradient) {
    const at::Device device = log_probabilities.device();
    const at::Tensor labels = targets.values.contiguous(), counts = upload(targets.lengths, device);
    const at::Tensor starts = upload(starts_of(frames), device);
    const int64_t rows = log_probabilities.size(0);
    const int64_t most_states = 2 * std::ranges::max(targets.lengths) + 1;
    const at::Tensor paths = new_floats(log_probabilities, {2, rows, most_states});
    const at::Tensor losses = new_floats(log_probabilities, {std::ssize(frames)});
    const at::Tensor repeats = labels.new_empty({labels.numel(), 2}, at::kInt);
    const auto lattice_in = [&](Call& call) {
      return kernels::CtcLattice{.log_probabilities = call.elements<float>(log_probabilities),
                                 .labels = call.elements<int64_t>(labels),
                                 .label_counts = call.elements<int64_t>(counts),
                                 .starts = call.elements<int64_t>(starts),
                                 .paths = call.elements<float>(paths),
                                 .losses = call.elements<float>(losses),
                                 .repeats = call.elements<int>(repeats),
                                 .utterances = std::ssize(frames),
                                 .frames = rows,
                                 .symbols = log_probabilities.size(1),
                                 .label_stride = labels.size(1),
                                 .most_states = most_states};
    };
    Call sweep("fairtrain::ctc_paths");
    sweep.run(kernels::CtcPaths{.lattice = lattice_in(sweep)});

    if (wants_gradient) {
      const at::Tensor owner = upload(owners(frames), device);
      const at::Tensor gradient = log_probabilities.new_zeros(log_probabilities.sizes());
      Call call("fairtrain::ctc_gradient");
      call.run(kernels::CtcGradient{.lattice = lattice_in(call),
                                    .owners = call.elements<int64_t>(owner),
                                    .gradients = call.elements<float>(gradient),
                                    .zero_infinity = zero_infinity});
      context->save_for_backward({gradient});
    }
    return (zero_infinity ? losses.masked_fill(losses.isinf(), 0) : losses).sum();
  }

  static variable_list backward(AutogradContext* context, variable_list gradients) {
    return {context->get_saved_variables()[0].mul(gradients[0]), {}, {}, {}, {}};
  }
};

}  // namespace

at::Tensor ctc_loss(const Packed& log_probabilities, const Padded& targets, bool zero_infinity) {
  const at::Tensor values = log_probabilities.values.contiguous();
  return CtcLoss::apply(values, log_probabilities.lengths, targets, zero_infinity,
                        wants_gradient({values}));
}

}  // namespace fairtrain::ops::fused
