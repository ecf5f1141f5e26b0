#include "fairtrain/models/zipformer/model.h"

#include <algorithm>

#include "fairtrain/models/zipformer/chunk_stream.h"
#include "fairtrain/models/zipformer/icefall_run.h"
#include "fairtrain/ops/packing.h"

namespace fairtrain::zipformer {

Zipformer::Zipformer(const Shape& shape, Options options, int64_t symbols, Runtime runtime)
    : Model(runtime),
      shape_(shape),
      options_(std::move(options)),
      symbols_(symbols),
      encoder_(parameters().root(), shape) {
  options_.check_chunks(shape);
  if (shape.has_transducer) head_.emplace(parameters().root(), shape, symbols);
  if (shape.has_ctc)
    ctc_head_ = make_weights(parameters().root().child("ctc_output.1"), {symbols, shape.width()});
}

Run Zipformer::run_of(const Pass::Part& part, const Step& step) const {
  Run run{.step = step, .reads_padding = options_.reads_padding};
  run.step.recompute = step.recompute || options_.recompute;
  if (step.training)
    run.chance = {options_.regularisers, options_.batch_count(step), dice_of(part.noise),
                  parameters().runtime()};
  return run;
}

Padded Zipformer::encode(const Batch& batch, Chunking chunking, const Run& run) const {
  const Padded& input = batch.stream(kFilterBanks);
  return encoder_(
      {input.values.narrow(1, 0, std::ranges::max(input.lengths)).to(parameters().runtime().dtype),
       input.lengths},
      chunking, run);
}

at::Tensor Zipformer::ctc_logits(const at::Tensor& encoded, const Run& run) const {
  return project(ctc_head_, masked(encoded, run.chance.dropout("ctc_output.0", encoded.sizes(),
                                                               schedules().ctc_dropout)));
}

OpUses Zipformer::tuned_ops() const {
  // The kernel treats all widths alike, so the narrowest and the widest are tried.
  OpUses uses{{TunedOp::kSwoosh, {shape_.front_end_channels.front()}}};
  const StackShape& widest =
      *std::ranges::max_element(shape_.stacks, {}, &StackShape::feedforward_width);
  uses.push_back({TunedOp::kSwoosh, {widest.feedforward_width}});
  return uses;
}

std::optional<checkpoint::Node> Zipformer::translate_run(const checkpoint::Node& content,
                                                         const std::filesystem::path& file) const {
  return translate_icefall_run(content, file);
}

Transducer::Format Zipformer::format() const {
  // A causal model emits late, so icefall gives it some silence to finish in.
  constexpr int64_t kCausalTail = 30;
  return {.context = shape_.has_transducer ? shape_.context : 0,
          .has_ctc = shape_.has_ctc,
          .fewest_frames = FrontEnd::filter_banks(1),
          .tail_frames = shape_.causal ? kCausalTail : 0,
          .frame_seconds = 0.04};
}

Packed Zipformer::encode(const Batch& batch) const {
  return without_padding(encode(batch, options_.widest_chunking(), {}));
}

std::unique_ptr<EncoderStream> Zipformer::begin_stream() const {
  const Chunking chunking = options_.widest_chunking();
  if (!shape_.causal || !chunking.streams()) return nullptr;
  return std::make_unique<ChunkStream>(encoder_, chunking, shape_.width(), parameters().runtime());
}

at::Tensor Zipformer::join(const at::Tensor& prepared, const at::Tensor& histories) const {
  return head()->join(prepared, head()->language(head()->decode_histories(histories)));
}

Packed without_padding(const Padded& x) { return {ops::without_padding(x), x.lengths}; }

}  // namespace fairtrain::zipformer
