#include "fairtrain/optim/running_average.h"

#include "fairtrain/checkpoint/running_average.h"

namespace fairtrain::optim {
namespace {

class Averaging : public Optimizer {
 public:
  Averaging(std::unique_ptr<Optimizer> inner, int64_t period, const OptimizerContext& context)
      : Optimizer(context.parameters),
        inner_(std::move(inner)),
        period_(period),
        parameters_(context.parameters),
        weights_(context.share.of(parameters_.master())),
        average_(weights_.clone()) {}

  std::string name() const override { return inner_->name(); }
  std::vector<Setting> settings() override { return inner_->settings(); }
  std::vector<int64_t>& steps() override { return inner_->steps(); }

  void step(double factor, double rate) override {
    inner_->step(factor, rate);
    const int64_t update = parameters_.updates_done() + 1;
    if (update % period_ == 0) average_.lerp_(weights_, static_cast<double>(period_) / update);
  }

  std::vector<Slot> slots() override {
    std::vector<Slot> all = inner_->slots();
    all.push_back({checkpoint::RunningAverage::kSlot, Slot::Layout::kPerElement, average_,
                   /*optional=*/true});
    return all;
  }

 private:
  std::unique_ptr<Optimizer> inner_;
  int64_t period_;
  const Parameters& parameters_;
  at::Tensor weights_;
  at::Tensor average_;
};

}  // namespace

OptimizerBuilder with_running_average(OptimizerBuilder inner, int64_t period) {
  if (period == 0) return inner;
  ++inner.slots_per_element;
  inner.build = [build = std::move(inner.build), period](const OptimizerContext& context) {
    return std::make_unique<Averaging>(build(context), period, context);
  };
  return inner;
}

}  // namespace fairtrain::optim
