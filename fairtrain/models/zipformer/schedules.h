#pragma once

#include <initializer_list>
#include <utility>
#include <vector>

#include "fairtrain/models/zipformer/shape.h"

namespace fairtrain::zipformer {

/// A value that follows the batch count along straight lines, and stays level beyond their ends.
class Ramp {
 public:
  using Point = std::pair<double, double>;  ///< A batch count, and the value there.

  Ramp(double constant) : points_{{0, constant}} {}
  Ramp(std::initializer_list<Point> points) : points_(points) {}

  double at(double count) const;

 private:
  std::vector<Point> points_;
};

struct Balancer {
  Ramp min_positive;
  Ramp max_positive;
  Ramp min_abs;
  Ramp max_abs;
  Ramp probability = {{0, 0.5}, {8000, 0.125}};
};

struct Whitener {
  Ramp limit;
  double scale = 0.01;
};

/// icefall's settings for all that happens only in training.
struct Schedules {
  // The probabilities with which something is left out.
  Ramp dropout = {{0, 0.3}, {20000, 0.1}};
  Ramp position_dropout = 0.15;
  Ramp ctc_dropout = 0.1;
  Ramp feature_mask = 0.125;
  Ramp convnext_skip = {{0, 0.2}, {20000, 0.015}};
  Ramp module_skip = {{0, 0.2}, {4000, 0.05}, {16000, 0}};  ///< Of attention, and of a convolution.
  Ramp feed_forward_skip = {{0, 0.1}, {4000, 0.01}, {50000, 0}};
  Ramp position_skip = {{0, 0.5}, {4000, 0}};
  Ramp even_attention = {{0, 0.25}, {4000, 0.025}};

  Ramp lowest_bypass = {{0, 0.9}, {20000, 0.2}};

  Balancer first_convolution{0.05, 0.95, 0.2, 1};
  Balancer later_convolution{0.05, 0.95, 0.2, 4};
  Balancer hidden{0.3, 1, 0.75, 5};  ///< Before each SwooshL.
  Balancer convnext{0.4, 0.6, 1, 6};
  Balancer keys{0.4, 0.6, 0, 100, 0.025};
  Balancer second_feed_forward{0.3, 0.7, {{0, 0}, {4000, 0.1}}, 2, 0.05};
  Balancer third_feed_forward{0.3, 0.7, {{0, 0}, {4000, 0.2}}, 4, 0.05};
  Balancer attention_gate{{{0, 0.25}, {20000, 0.05}}, {{0, 0.75}, {20000, 0.95}}, 0.5, 5};
  Balancer nonlinear_attention{0.3, 0.7, {{0, 0.004}, {4000, 0.02}}, 100, 0.05};
  Balancer convolution_gate{{{0, 0.05}, {8000, 0.025}}, 1, 1.5, {{0, 5}, {8000, 10}}};
  Balancer depthwise{{{0, 0.1}, {8000, 0.05}}, 1, {{0, 0.2}, {20000, 0.5}}, 10};
  Balancer before_norm{0.45, 0.55, 0.2, 4};
  Balancer layer{0.45, 0.55, 0.1, 4};
  Balancer decoder{0, 1, 0.5, 1, 0.05};

  Whitener white_convnext{5};
  Whitener white_front_end{{{0, 4}, {20000, 8}}, 0.02};
  Whitener white_keys{{{0, 3}, {20000, 6}}, 0.025};
  Whitener white_module{{{0, 7.5}, {20000, 15}}};  ///< Of feed-forwards and convolutions.
  Whitener white_attention_input{{{0, 5}, {20000, 10}}};
  Whitener white_nonlinear_attention{{{0, 5}, {20000, 15}}};
  Whitener white_attention{{{0, 7.5}, {20000, 22.5}}};
  Whitener white_layer{{{0, 4}, {20000, 12}}};
};

const Schedules& schedules();

/// The probability with which an utterance skips a layer. Layers take turns to become reliable,
/// from the first stack's first to the last one's last.
Ramp layer_skip(const Shape& shape, int64_t stack, int64_t layer);

}  // namespace fairtrain::zipformer
