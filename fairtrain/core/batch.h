#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <ATen/core/Tensor.h>

namespace fairtrain {

/// Sequences as rows, [utterances, longest], padded on the right. Lengths stay on the host, so
/// using them never stalls the GPU.
struct Padded {
  at::Tensor values;
  std::vector<int64_t> lengths;

  /// The rows of all `pieces` in turn, padded with zeros to the widest. Any further dimensions,
  /// such as channels, must agree.
  static Padded join(std::span<const Padded> pieces);
};

/// Sequences end to end, [sum of lengths, channels], with no padding.
struct Packed {
  at::Tensor values;
  std::vector<int64_t> lengths;
};

/// The stream of int64 symbols that a model is to produce, in tasks that have one.
inline constexpr std::string_view kTarget = "target";

/// The sizes of a Padded, without its values.
struct Lengths {
  std::vector<int64_t> rows;
  int64_t padded = 0;

  /// The sizes of a batch that is padded to its longest row.
  static Lengths of(std::vector<int64_t> rows);
  int64_t total() const;
};

/// The sizes of a batch's streams, from which a model estimates its memory.
struct BatchShape {
  std::map<std::string, Lengths, std::less<>> streams;

  const Lengths& stream(std::string_view name) const;
  /// Some consecutive rows, padded as before.
  BatchShape piece(int64_t first, int64_t count) const;
  /// Adds the rows of `other`, and pads all to the wider of the two.
  void append(const BatchShape& other);
};

/// Utterance ids plus named streams.
struct Batch {
  std::vector<int64_t> ids;
  std::map<std::string, Padded, std::less<>> streams;

  /// If this is a piece of a microbatch that was split to fit in memory: that microbatch, and this
  /// piece's first row in it. Choices that couple utterances, such as masks, are made for the
  /// whole.
  std::shared_ptr<const Batch> split_from;
  int64_t first_row = 0;

  int64_t size() const { return std::ssize(ids); }
  const Padded& stream(std::string_view name) const;
  BatchShape shape() const;
  const Batch& whole() const { return split_from ? *split_from : *this; }

  /// Some consecutive rows, as views.
  Batch piece(int64_t first, int64_t count) const;

  /// The rows of host batches with the same streams, padded with zeros to the longest.
  static Batch join(std::span<const Batch> batches);

  /// Starts a copy to `device` without waiting for it.
  Batch to(at::Device device) const;
};

}  // namespace fairtrain
