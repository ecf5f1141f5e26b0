// The part of Learner that finds out why gradients are not finite.

#include <algorithm>
#include <ranges>

#include <fmt/ranges.h>

#include "fairtrain/train/learner.h"

namespace fairtrain::train {
namespace {

bool finite(const at::Tensor& values) { return values.isfinite().all().item<bool>(); }

/// The name of the parameter nearest the loss, or nearest the input, whose part of `flat` is not
/// finite. Empty if there is none.
std::string faulty_parameter(const Parameters& parameters, const at::Tensor& flat, bool from_loss) {
  if (finite(flat)) return "";
  std::vector<Parameters::Entry> entries = parameters.entries();
  std::erase_if(entries, [](const auto& entry) { return !entry.optimized(); });
  std::ranges::sort(entries, {}, [&](const Parameters::Entry& entry) {
    return from_loss ? -entry.extent.begin : entry.extent.begin;
  });
  const auto found =
      std::ranges::find_if(entries, [&](const auto& entry) { return !finite(entry.of(flat)); });
  return found == entries.end() ? "" : found->name;
}

}  // namespace

std::string Learner::first_fault(const Batch& utterance, int64_t updates_done, int64_t place) {
  const Parameters& parameters = parts_.model.parameters();
  parts_.replicas.begin_update(updates_done);
  std::string fault;
  Pass pass{{part_of(utterance, updates_done, place)}, training_step(updates_done)};
  pass.step.recompute = parts_.budget.recomputes(pass);
  pass.step.inspector = [&fault](std::string_view layer, const at::Tensor& output) {
    if (fault.empty() && !finite(output)) fault = layer;
  };
  Tally unused = new_tally();
  const at::Tensor loss = parts_.criterion.loss(pass.to(parts_.group.device()), unused).sum;
  pass.step.inspect("the loss", loss);
  if (!fault.empty()) return fault;

  parts_.replicas.backward(loss.mul(parts_.scaler.scale()), /*last=*/false);
  fault = faulty_parameter(parameters, parameters.gradients(), /*from_loss=*/true);
  return fault.empty() ? "" : "the gradient of " + fault;
}

bool Learner::weights_are_sound(int64_t updates_done) {
  std::string answer;
  if (last_learned_.valid() && last_learned_.get().size() > 0) {
    answer = first_fault(last_learned_.get().piece(0, 1), updates_done, 0).empty() ? "yes" : "no";
  }
  const auto answers = parts_.group.gather_text("the trial of the weights", answer);
  return std::ranges::count(answers, "yes") > 0 && std::ranges::count(answers, "no") == 0;
}

void Learner::explain_divergence(const Update& update, int64_t updates_done) {
  constexpr size_t kListedPerRank = 3;
  std::vector<std::string> findings;
  for (const Update::Microbatch& microbatch : update.microbatches) {
    const Batch& batch = microbatch.batch.get();
    for (int64_t row = 0; row < batch.size() && findings.size() < kListedPerRank; ++row) {
      parts_.group.advance("looking for the non-finite layer", updates_done);
      std::string fault;
      try {
        fault = first_fault(batch.piece(row, 1), updates_done, microbatch.place);
      } catch (const std::exception&) {
        continue;  // A diagnosis that fails, as for lack of memory, must not cost the save.
      }
      if (fault.empty()) continue;
      findings.push_back(
          fmt::format("\n    first in {}, for {}", fault, parts_.dataset.describe(batch.ids[row])));
    }
  }
  std::string where = fmt::format(
      "{}", fmt::join(parts_.group.gather_text("the diagnosis of non-finite gradients",
                                               fmt::format("{}", fmt::join(findings, ""))),
                      ""));
  const bool sound = weights_are_sound(updates_done);
  if (where.empty()) {
    where = fmt::format("; no {} shows it alone, only their sum, which begins with {}",
                        parts_.dataset.unit().row(),
                        parts_.dataset.describe(update.plan.microbatches.front().front()));
  }
  const Parameters& parameters = parts_.model.parameters();
  if (const std::string name = faulty_parameter(parameters, parameters.weights(), false);
      !name.empty()) {
    where += fmt::format("\n    the weight {} is itself not finite", name);
  }

  const bool scaled = parts_.scaler.dynamic();
  const Problem problem{
      .what = scaled
                  ? fmt::format("the gradients are not finite even at the minimum loss scale, {}",
                                parts_.scaler.scale())
                  : "the loss or its gradients are not finite",
      .where = fmt::format("update {}{}", updates_done + 1, where),
      .fix = fmt::format("the checkpoints are unharmed. Check those {}, lower "
                         "optimization.lr or set optimization.clip_norm{}",
                         parts_.dataset.unit().rows,
                         scaled ? "; common.bf16 has a wider range than common.fp16" : "")};
  if (!sound) throw RunError(problem);
  // Resuming at the minimum scale would lose small gradients for thousands of updates.
  parts_.scaler = scaler_when_learned_;
  parts_.signals.guard([&] { throw RunError(problem); });
  parts_.signals.count_errors();
}

}  // namespace fairtrain::train
