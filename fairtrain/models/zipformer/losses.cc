#include "fairtrain/models/zipformer/losses.h"

#include <algorithm>

#include "fairtrain/ops/ctc.h"

namespace fairtrain::zipformer {

LossOptions LossOptions::declare(config::Section& criterion) {
  using config::in_range;
  const LossOptions options{
      .band_width = criterion.option<int64_t>(
          "prune_range", 5, "The lattice's nodes for each frame at which the joiner is evaluated.",
          in_range(2, 1000)),
      .smoothing = {criterion.option(
                        "lm_scale", 0.25,
                        "The share of the simple loss's scores that comes from the decoder alone.",
                        in_range(0, 1)),
                    criterion.option("am_scale", 0.0, "The same for the encoder alone.",
                                     in_range(0, 1))},
      .simple_scale = criterion.option("simple_loss_scale", 0.5,
                                       "The weight of the simple loss, after the warm-up.",
                                       config::at_least(0)),
      .ctc_scale = criterion.option("ctc_loss_scale", 0.2,
                                    "The weight of the CTC loss beside a transducer's.",
                                    config::at_least(0)),
      .warmup_updates = criterion.option<int64_t>(
          "warm_step", 2000,
          "The updates in which the weight moves from the simple loss to the pruned one.",
          config::at_least(1)),
  };
  criterion.require(options.smoothing.lm_scale + options.smoothing.am_scale <= 1, "am_scale",
                    "criterion.lm_scale and am_scale add up to more than 1");
  return options;
}

Losses Losses::of(const Zipformer& model, const Batch& batch, Chunking chunking, const Run& run,
                  const LossOptions& options) {
  const Kernels kernels = run.step.kernels;
  const Padded& targets = batch.stream(kTarget);
  Losses losses{.encoded = model.encode(batch, chunking, run)};
  const at::Tensor& encoded = losses.encoded.values;

  if (const TransducerHead* head = model.head()) {
    const ops::Alignments alignments{targets, losses.encoded.lengths, run.reads_padding};
    const at::Tensor decoded = head->decode(targets, run);
    losses.simple =
        ops::simple_transducer_loss(head->simple_acoustic(encoded), head->simple_language(decoded),
                                    alignments, options.smoothing, kernels);
    losses.bands = ops::choose_bands(losses.simple, alignments, options.band_width);
    const at::Tensor logits = head->join(head->acoustic(encoded).unsqueeze(2),
                                         ops::rows_in_bands(head->language(decoded), losses.bands));
    losses.pruned = ops::pruned_transducer_loss(logits, losses.bands, alignments, kernels);

    // Validation has the weights of the update before it.
    const double warmth = std::min(
        1.0, 1.0 * (run.step.update + (run.step.training ? 1 : 0)) / options.warmup_updates);
    losses.total = losses.simple.losses.sum()
                       .mul(1 - warmth * (1 - options.simple_scale))
                       .add(losses.pruned.sum(), 0.1 + 0.9 * warmth);
  }
  if (model.format().has_ctc) {
    // Training skips a transcript that CTC cannot fit. In validation it must not cost the score.
    losses.ctc =
        ops::ctc_loss(without_padding({model.ctc_logits(encoded, run), losses.encoded.lengths}),
                      targets, /*zero_infinity=*/!run.step.training, kernels);
    losses.total =
        losses.total.defined() ? losses.total.add(losses.ctc, options.ctc_scale) : losses.ctc;
  }
  return losses;
}

}  // namespace fairtrain::zipformer
