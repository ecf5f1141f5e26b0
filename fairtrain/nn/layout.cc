#include "fairtrain/nn/layout.h"

#include <numeric>

#include "fairtrain/base/error.h"

namespace fairtrain::nn {
namespace {

std::vector<Layout::Segment> segments_of(const Pass& pass, const std::vector<int64_t>& lengths) {
  FT_CHECK(pass.utterances() == std::ssize(lengths), "{} sequences for {} utterances",
           lengths.size(), pass.utterances());
  std::vector<Layout::Segment> segments;
  auto next = lengths.begin();
  for (const Pass::Part& part : pass.parts) {
    segments.push_back({{next, next + part.batch.size()}, part.key, part.noise, part.place});
    next += part.batch.size();
  }
  return segments;
}

std::vector<int64_t> lengths_of(const std::vector<Layout::Segment>& segments) {
  std::vector<int64_t> lengths;
  for (const Layout::Segment& segment : segments) {
    lengths.insert(lengths.end(), segment.lengths.begin(), segment.lengths.end());
  }
  return lengths;
}

ops::Noise noise_of(const std::vector<Layout::Segment>& segments) {
  std::vector<ops::Noise::Source> sources;
  for (const Layout::Segment& segment : segments)
    sources.push_back({segment.rows(), segment.noise});
  return ops::Noise(std::move(sources));
}

}  // namespace

int64_t Layout::Segment::rows() const { return std::reduce(lengths.begin(), lengths.end()); }

Layout::Layout(const Pass& pass, const Packed& rows)
    : Layout(segments_of(pass, rows.lengths), rows.values.device()) {}

Layout::Layout(std::vector<Segment> segments, at::Device device)
    : segments_(std::move(segments)),
      boundaries_(lengths_of(segments_), device),
      noise_(noise_of(segments_)) {}

std::vector<int64_t> Layout::places() const {
  std::vector<int64_t> all;
  for (const Segment& segment : segments_) all.push_back(segment.place);
  return all;
}

Layout Layout::child(std::string_view name) const {
  Layout other = *this;
  for (Segment& segment : other.segments_) {
    segment.key = segment.key.child(name);
    segment.noise = segment.noise.child(name);
  }
  other.noise_ = noise_of(other.segments_);
  return other;
}

Layout Layout::only(const std::vector<size_t>& segments) const {
  if (segments.size() == segments_.size()) return *this;
  std::vector<Segment> chosen;
  for (const size_t segment : segments) chosen.push_back(segments_[segment]);
  return {std::move(chosen), boundaries_.starts.device()};
}

}  // namespace fairtrain::nn
