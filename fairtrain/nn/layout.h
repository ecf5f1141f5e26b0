#pragma once

#include <cstdint>
#include <vector>

#include "fairtrain/core/pass.h"
#include "fairtrain/ops/attention.h"
#include "fairtrain/ops/dropout.h"

namespace fairtrain::nn {

/// How the packed rows of a pass divide into sequences, and those into the pass's parts.
class Layout {
 public:
  /// The rows of one part, with its keys.
  struct Segment {
    std::vector<int64_t> lengths;
    RandomKey key;
    RandomKey noise;
    int64_t place = 0;

    int64_t rows() const;
  };

  /// `rows` has a sequence for each of the pass's utterances.
  Layout(const Pass& pass, const Packed& rows);

  /// The same rows with independent keys, for another stack of layers in the same model.
  Layout child(std::string_view name) const;

  /// The layout of just these segments, end to end.
  Layout only(const std::vector<size_t>& segments) const;

  const std::vector<Segment>& segments() const { return segments_; }
  /// Pass::Part::place for each segment.
  std::vector<int64_t> places() const;
  const ops::Boundaries& boundaries() const { return boundaries_; }
  /// The random source for these rows' dropout. Give each dropout its own child of it.
  const ops::Noise& noise() const { return noise_; }

 private:
  Layout(std::vector<Segment> segments, at::Device device);

  std::vector<Segment> segments_;
  ops::Boundaries boundaries_;
  ops::Noise noise_;
};

}  // namespace fairtrain::nn
