#include "fairtrain/models/zipformer/chunk_stream.h"

#include <algorithm>

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>

namespace fairtrain::zipformer {

at::Tensor ChunkStream::advance(const at::Tensor& filter_banks, bool last) {
  const at::Tensor more = filter_banks.to(runtime_.dtype);
  waiting_ = waiting_.defined() ? at::cat({waiting_, more}) : more;
  const int64_t window = FrontEnd::filter_banks(chunking_.size + FrontEnd::kReach),
                fewest = last ? FrontEnd::filter_banks(1) : window;
  std::vector<at::Tensor> outputs{at::empty({0, width_}, runtime_.options())};
  while (waiting_.size(0) >= fewest) {
    const int64_t count = std::min(chunking_.size, FrontEnd::frames(waiting_.size(0)));
    outputs.push_back(
        encoder_.advance(waiting_.slice(0, 0, window).unsqueeze(0), count, chunking_, state_)
            .squeeze(0));
    waiting_ = waiting_.slice(0, 2 * count);
  }
  return at::cat(outputs);
}

}  // namespace fairtrain::zipformer
