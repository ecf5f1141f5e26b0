#include "fairtrain/models/av_hubert/resnet.h"

#include <cmath>
#include <map>

#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/max_pool2d.h>

#include "fairtrain/core/upload.h"
#include "fairtrain/models/av_hubert/masking.h"
#include "fairtrain/nn/layers.h"
#include "fairtrain/ops/recompute.h"

namespace fairtrain::av_hubert {

namespace {

constexpr int64_t kStemFrames = 5;
constexpr int64_t kStemSide = 7;

at::Tensor add_slopes(const Scope& scope, bool learned, int64_t channels) {
  return learned ? scope.add("weight", {channels}, Init::constant(0.25)) : at::Tensor();
}

at::Tensor rectify(const at::Tensor& x, const at::Tensor& slopes) {
  return slopes.defined() ? x.prelu(slopes) : x.relu();
}

/// The normalised pictures of all clips, and last one of zeros.
at::Tensor normalized_pictures(const at::Tensor& video, const data::ClipFormat& format,
                               at::ScalarType dtype) {
  const at::Tensor values = video.flatten(0, 1)
                                .to(at::kFloat)
                                .div_(255)
                                .sub_(format.pixel_mean)
                                .div_(format.pixel_deviation);
  return at::constant_pad_nd(values.to(dtype), {0, 0, 0, 0, 0, 1});
}

/// For each computed frame, the five pictures that the stem reads. Padding shows the one of zeros.
std::vector<int64_t> stem_windows(const ResNet::Input& input) {
  const std::vector<int64_t>& lengths = input.video.lengths;
  const int64_t columns = input.video.values.size(1), zeros = std::ssize(lengths) * columns;
  const auto picture = [&](int64_t clip, int64_t frame) {
    if (frame < 0 || frame >= columns) return zeros;
    const int64_t source =
        input.sources.empty() ? clip * columns + frame : input.sources[clip * columns + frame];
    return source == Choices::kZeros || source % columns >= lengths[source / columns] ? zeros
                                                                                      : source;
  };
  std::vector<int64_t> windows;
  for (int64_t clip = 0; clip < std::ssize(lengths); ++clip) {
    for (int64_t frame = 0; frame < input.computed[clip]; ++frame) {
      for (int64_t tap = 0; tap < kStemFrames; ++tap)
        windows.push_back(picture(clip, frame + tap - kStemFrames / 2));
    }
  }
  return windows;
}

}  // namespace

class ResNet::Convolver {
 public:
  Convolver(bool training, int64_t place) : training_(training), place_(place) {}

  /// Channels last is the faster layout. But on a CPU, LibTorch's batch norm sums imprecisely in
  /// it.
  at::MemoryFormat layout(at::Device device) const {
    return device.is_cpu() && training_ ? at::MemoryFormat::Contiguous
                                        : at::MemoryFormat::ChannelsLast;
  }

  at::Tensor operator()(const Convolution& layer, at::Tensor x) {
    const at::Tensor weight = layer.weight.flatten(1, -3);
    const int64_t padding = weight.size(2) / 2;
    int64_t stride = layer.stride;
    if (weight.size(2) == 1) {
      // oneDNN's strided 1x1 convolution corrupts memory in some backward passes (LibTorch 2.11).
      x = x.slice(2, 0, {}, stride).slice(3, 0, {}, stride).contiguous(layout(x.device()));
      stride = 1;
    }
    if (training_)
      return layer.norm.in_training(at::conv2d(x, weight, {}, stride, padding), place_);
    ops::Affine& folded = folded_[&layer];
    if (!folded.weight.defined()) {
      folded = layer.norm.folded_into(weight);
      folded.weight = folded.weight.contiguous(layout(x.device()));
    }
    return at::conv2d(x, folded.weight, folded.bias, stride, padding);
  }

 private:
  bool training_;
  int64_t place_;
  std::map<const Convolution*, ops::Affine> folded_;
};

ResNet::ResNet(const Scope& scope, const Architecture& architecture, const data::ClipFormat& format)
    : format_(format),
      stem_{scope.add("frontend3D.0.weight",
                      {architecture.resnet_widths.front(), 1, kStemFrames, kStemSide, kStemSide},
                      nn::fan_in_uniform(kStemFrames * kStemSide * kStemSide)),
            {scope.child("frontend3D.1"), architecture.resnet_widths.front()},
            2},
      stem_slopes_(add_slopes(scope.child("frontend3D.2"), architecture.learned_slopes,
                              architecture.resnet_widths.front())),
      stem_weights_(scope.child("frontend3D").trained_weights()) {
  int64_t inputs = architecture.resnet_widths.front();
  for (size_t stage = 0; stage < architecture.resnet_widths.size(); ++stage) {
    const int64_t width = architecture.resnet_widths[stage];
    for (int64_t i = 0; i < 2; ++i, inputs = width) {
      const Scope block = scope.child(fmt::format("trunk.layer{}.{}", stage + 1, i));
      const auto convolution = [&](const char* name, const char* norm, int64_t from, int64_t side,
                                   int64_t stride) {
        const Init init = Init::normal(std::sqrt(2.0 / static_cast<double>(side * side * width)));
        return Convolution{block.child(name).add("weight", {width, from, side, side}, init),
                           {block.child(norm), width},
                           stride};
      };
      const bool shrinks = stage > 0 && i == 0;
      blocks_.push_back(
          {convolution("conv1", "bn1", inputs, 3, shrinks ? 2 : 1),
           add_slopes(block.child("relu1"), architecture.learned_slopes, width),
           convolution("conv2", "bn2", width, 3, 1),
           shrinks ? std::optional(convolution("downsample.0", "downsample.1", inputs, 1, 2))
                   : std::nullopt,
           add_slopes(block.child("relu2"), architecture.learned_slopes, width),
           block.trained_weights()});
    }
  }
}

at::Tensor ResNet::stem(const at::Tensor& pictures, const at::Tensor& windows,
                        Convolver& convolve) const {
  // With the five frames as channels it is a 2-D convolution, for which libraries have better
  // kernels.
  at::Tensor x = pictures.index_select(0, windows)
                     .unflatten(0, {-1, kStemFrames})
                     .contiguous(convolve.layout(pictures.device()));
  x = convolve(stem_, x);
  x = rectify(x, stem_slopes_);
  return at::max_pool2d(x, 3, 2, 1);
}

at::Tensor ResNet::apply(const Block& block, const at::Tensor& x, Convolver& convolve) {
  const at::Tensor y =
      convolve(block.second, rectify(convolve(block.first, x), block.first_slopes));
  return rectify(y.add_(block.shortcut ? convolve(*block.shortcut, x) : x), block.second_slopes);
}

at::Tensor ResNet::operator()(const Input& input, const Step& step, bool recompute) const {
  const at::Tensor pictures =
      normalized_pictures(input.video.values, format_, stem_.weight.scalar_type());
  const at::Tensor all_windows = upload(stem_windows(input), pictures.device());
  Convolver convolve(step.training, input.place);
  const auto run = [&](auto layer, const at::Tensor& x, const std::vector<at::Tensor>& weights) {
    if (!step.training || !recompute) return layer(x, convolve);
    return ops::recomputed(
        [layer, convolve](const std::vector<at::Tensor>& given) mutable {
          return layer(given.front(), convolve);
        },
        {x}, weights);
  };
  // Outside training the frames are independent, so a few at a time bound the memory.
  const int64_t at_once =
      step.training ? all_windows.size(0) : kStemFrames * (pictures.is_cpu() ? 32 : 512);
  std::vector<at::Tensor> outputs;
  for (const at::Tensor& windows : all_windows.split(at_once)) {
    at::Tensor x = run([this, windows](const at::Tensor& all,
                                       Convolver& with) { return stem(all, windows, with); },
                       pictures, stem_weights_);
    step.inspect("resnet.frontend3D", x);
    for (const Block& block : blocks_) {
      x = run([&block](const at::Tensor& y, Convolver& with) { return apply(block, y, with); }, x,
              block.trained_weights);
    }
    outputs.push_back(x.mean(at::IntArrayRef{2, 3}));
  }
  return outputs.size() == 1 ? outputs.front() : at::cat(outputs);
}

ResNet::FrameBytes ResNet::bytes_per_frame() const {
  const int64_t element = stem_.weight.element_size(),
                picture = format_.crop_size * format_.crop_size * element;
  int64_t side = (format_.crop_size + 1) / 2;
  const int64_t convolved = stem_.weight.size(0) * side * side * element;
  side = (side + 1) / 2;
  const int64_t pooled = stem_.weight.size(0) * side * side;
  // The windows; the outputs of the convolution, the norm and the activation; and the pool's
  // indices.
  const int64_t stem = kStemFrames * picture + 3 * convolved + pooled * int64_t{sizeof(int64_t)};
  FrameBytes bytes{stem + pooled * element, picture + pooled * element, stem, 2 * convolved};
  for (const Block& block : blocks_) {
    side = (side + block.first.stride - 1) / block.first.stride;
    const int64_t output = block.first.weight.size(0) * side * side * element;
    bytes.kept += (block.shortcut ? 7 : 6) * output;
    bytes.inputs += output;
  }
  return bytes;
}

}  // namespace fairtrain::av_hubert
