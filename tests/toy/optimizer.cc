// The optimizer `scaled_momentum`, which has state of each layout.

#include "tests/toy/family.h"

namespace fairtrain::toy {
namespace {

/// Momentum, with each tensor's step divided by the running size of its gradient. A tensor whose
/// gradient is tiny beside the whole model's takes a tiny step.
class ScaledMomentum : public Optimizer {
 public:
  explicit ScaledMomentum(const OptimizerContext& context)
      : Optimizer(context.parameters),
        context_(context),
        velocity_(context.parameters.master().new_zeros({context.share.size()})),
        mean_squares_(velocity_.new_zeros({std::ssize(context.parameters.entries())})),
        overall_mean_square_(velocity_.new_zeros({1})) {}

  std::string name() const override { return "scaled momentum"; }

  std::vector<Slot> slots() override {
    return {{"velocity", Slot::Layout::kPerElement, velocity_},
            {"mean_square", Slot::Layout::kPerEntry, mean_squares_},
            {"overall_mean_square", Slot::Layout::kGlobal, overall_mean_square_}};
  }

  void step(double factor, double rate) override {
    constexpr double kForgetting = 0.1;
    Parameters& parameters = context_.parameters;
    const Extent share = context_.share;
    const at::Tensor gradients = share.of(parameters.gradients()).to(at::kFloat).mul(factor);
    const at::Tensor squares = gradients.square().sum(0, /*keepdim=*/true);
    context_.sum_over_shares(squares);
    overall_mean_square_.lerp_(squares.div(parameters.count()), kForgetting);
    velocity_.lerp_(gradients, kForgetting);

    for (int64_t row = 0; row < mean_squares_.size(0); ++row) {
      const Parameters::Entry& entry = parameters.entries()[row];
      if (!entry.optimized() || entry.extent.within(share).size() == 0) continue;
      const Extent own{entry.extent.begin - share.begin, entry.extent.end - share.begin};
      mean_squares_[row].lerp_(own.of(gradients).square().mean(), kForgetting);
      const at::Tensor size = overall_mean_square_.mul(0.01).add(mean_squares_[row]).sqrt();
      entry.extent.of(parameters.master())
          .addcdiv_(own.of(velocity_), size,
                    -rate * parameters.leaves()[entry.index].group.rate_scale);
    }
    parameters.refresh(share);
    for (const size_t leaf : parameters.training()) ++steps()[leaf];
  }

 private:
  OptimizerContext context_;
  at::Tensor velocity_;
  at::Tensor mean_squares_;
  at::Tensor overall_mean_square_;
};

OptimizerBuilder declare_scaled_momentum(const config::Reader& /*reader*/) {
  return {.slots_per_element = 1, .build = [](const OptimizerContext& context) {
            return std::make_unique<ScaledMomentum>(context);
          }};
}

}  // namespace

void register_optimizer(Catalog& catalog) {
  catalog.optimizers.add(
      {"scaled_momentum", "Momentum, scaled for each tensor.", declare_scaled_momentum});
}

}  // namespace fairtrain::toy
