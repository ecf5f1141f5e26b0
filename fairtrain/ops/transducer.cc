#include "fairtrain/ops/transducer.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include <ATen/ops/arange.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/embedding.h>
#include <ATen/ops/where.h>

#include "fairtrain/core/upload.h"

namespace fairtrain::ops {
namespace {

at::Tensor counting_to(int64_t end, const at::Tensor& beside) {
  return at::arange(end, beside.options().dtype(at::kLong));
}

at::Tensor as_column(const std::vector<int64_t>& values, const at::Tensor& beside) {
  return upload(values, beside.device()).unsqueeze(1);
}

/// The symbol that each node emits, [utterances, longest target + 1].
at::Tensor next_symbols(const Padded& targets) {
  return at::constant_pad_nd(targets.values.narrow(1, 0, std::ranges::max(targets.lengths)),
                             {0, 1});
}

/// For each utterance, the rows of its table that `places` name. Unlike that of gather(), the
/// backward pass of an embedding adds in a fixed order on a GPU.
at::Tensor rows_of_each(const at::Tensor& tables, const at::Tensor& places) {
  const at::Tensor firsts = counting_to(tables.size(0), places).mul(tables.size(1)).unsqueeze(1);
  return at::embedding(tables.flatten(0, 1), places.flatten(1).add(firsts).view(places.sizes()));
}

/// How often the language side predicts each symbol, [utterances or 1, 1, symbols].
at::Tensor unigram(const at::Tensor& language, const Alignments& alignments) {
  const at::Tensor predictions = language.softmax(2);
  if (alignments.coupled) return predictions.mean(at::IntArrayRef{0, 1}, /*keepdim=*/true);
  const at::Tensor symbols = as_column(alignments.targets.lengths, language);
  const at::Tensor shares = counting_to(language.size(1), language).le(symbols).div(symbols.add(1));
  return shares.unsqueeze(1).bmm(predictions);
}

/// The running minimum along the frames, from the last one backwards.
at::Tensor lowest_ahead(const at::Tensor& x) { return std::get<0>(x.flip(1).cummin(1)).flip(1); }

}  // namespace

LatticeSums simple_transducer_loss(const at::Tensor& acoustic, const at::Tensor& language,
                                   const Alignments& alignments, Smoothing smoothing,
                                   Kernels kernels) {
  constexpr float kTiny = std::numeric_limits<float>::min();
  const auto [lm_scale, am_scale] = smoothing;
  const double joint_scale = 1 - lm_scale - am_scale;
  const auto below_peak = [](const at::Tensor& logits) {
    return logits.to(at::kFloat).sub(logits.detach().amax(2, /*keepdim=*/true));
  };
  const at::Tensor am = below_peak(acoustic), lm = below_peak(language);
  const at::Tensor normalizers =
      am.exp().bmm(lm.exp().transpose(1, 2)).add(kTiny).log().mul(joint_scale);

  // Beside the normalizer, an arc's log weight has a term of its frame and one of its node.
  at::Tensor of_frames = am.mul(joint_scale);
  if (am_scale != 0)
    of_frames =
        of_frames.add(am.add(unigram(lm, alignments).add(kTiny).log()).log_softmax(2), am_scale);
  const at::Tensor of_nodes = lm.mul(joint_scale).add(lm.log_softmax(2), lm_scale);

  const at::Tensor symbols = next_symbols(alignments.targets);
  const at::Tensor symbol_arcs = rows_of_each(of_frames.transpose(1, 2), symbols)
                                     .add(of_nodes.gather(2, symbols.unsqueeze(2)))
                                     .transpose(1, 2);
  const at::Tensor blank_arcs =
      of_frames.narrow(2, 0, 1).add(of_nodes.narrow(2, 0, 1).transpose(1, 2));
  return sum_lattice({symbol_arcs.sub(normalizers),
                      blank_arcs.sub(normalizers),
                      {},
                      alignments.frames,
                      alignments.targets.lengths},
                     kernels);
}

Bands choose_bands(const LatticeSums& simple, const Alignments& alignments, int64_t width) {
  const at::Tensor& blanks = simple.blank_occupancy;
  const std::vector<int64_t>& symbols = alignments.targets.lengths;
  const int64_t nodes = blanks.size(2);
  std::vector<int64_t> own_widths, reach = symbols;
  for (size_t i = 0; i < symbols.size(); ++i) {
    own_widths.push_back(
        std::min(std::max(width, (symbols[i] - 1) / alignments.frames[i] + 2), symbols[i] + 1));
  }
  const int64_t widest = std::ranges::max(own_widths);
  if (alignments.coupled) {
    std::ranges::fill(own_widths, widest);
    std::ranges::fill(reach, nodes - 1);
  }
  const at::Tensor widths = as_column(own_widths, blanks), climb = widths.sub(1);

  // A band holds the paths that leave it by a blank, less those that enter it from below.
  const at::Tensor firsts = counting_to(nodes, blanks);
  const at::Tensor below = at::constant_pad_nd(blanks.cumsum(2, at::kDouble), {1, 0});
  const at::Tensor ends = firsts.add(widths).clamp_max(nodes).unsqueeze(1).expand(blanks.sizes());
  const at::Tensor held = below.gather(2, ends)
                              .sub(below.narrow(2, 0, nodes))
                              .sub(at::constant_pad_nd(simple.symbol_occupancy, {1, -1}));
  const at::Tensor too_high = firsts.gt(as_column(reach, blanks).sub(climb)).unsqueeze(1);
  at::Tensor starts = held.masked_fill(too_high, -INFINITY).argmax(2);

  // The last band holds the last node. No band lies above a later one, or too far below the next.
  const at::Tensor times = counting_to(blanks.size(1), blanks), steepest = times.mul(climb);
  starts = at::where(times.ge(as_column(alignments.frames, blanks).sub(1)),
                     as_column(symbols, blanks).sub(climb).clamp_min(0), starts);
  starts = steepest.sub(lowest_ahead(steepest.sub(lowest_ahead(starts))).clamp_min(0));
  return {starts, widths,
          starts.unsqueeze(2).add(counting_to(widest, blanks)).clamp_max(nodes - 1)};
}

at::Tensor rows_in_bands(const at::Tensor& language, const Bands& bands) {
  return rows_of_each(language, bands.nodes);
}

at::Tensor pruned_transducer_loss(const at::Tensor& logits, const Bands& bands,
                                  const Alignments& alignments, Kernels kernels) {
  const at::Tensor symbols =
      next_symbols(alignments.targets).gather(1, bands.nodes.flatten(1)).view(bands.nodes.sizes());
  const at::Tensor outside =
      counting_to(logits.size(2), logits).ge(bands.widths).view({logits.size(0), 1, -1, 1});
  const std::vector<at::Tensor> arcs =
      logits.log_softmax(3, at::kFloat)
          .gather(3, at::constant_pad_nd(symbols.unsqueeze(3), {0, 1}))
          .masked_fill(outside, -INFINITY)
          .unbind(3);
  return sum_lattice(
             {arcs[0], arcs[1], bands.starts, alignments.frames, alignments.targets.lengths},
             kernels)
      .losses;
}

}  // namespace fairtrain::ops
