#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "fairtrain/checkpoint/pickle/opcode.h"

namespace fairtrain::checkpoint::pickle {

/// Builds a pickle of protocol 2. Its methods use only instructions that
/// `torch.load(weights_only=True)` accepts.
class Writer {
 public:
  Writer();

  /// An instruction without an operand.
  void emit(Opcode opcode) { bytes_ += static_cast<char>(opcode); }

  void boolean(bool value) { emit(value ? Opcode::kNewTrue : Opcode::kNewFalse); }
  void integer(int64_t value);
  void real(double value);
  void text(std::string_view value);
  void bytes(std::string_view value);
  void tuple(std::span<const int64_t> values);
  void global(std::string_view module, std::string_view name);

  /// Ends the pickle, and returns it.
  std::string finish() &&;

 private:
  template <class T>
  void operand(T value);

  std::string bytes_;
  std::map<std::string, uint32_t> memo_slots_;
};

}  // namespace fairtrain::checkpoint::pickle
