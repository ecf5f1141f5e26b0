#include "fairtrain/checkpoint/pickle/writer.h"

#include <bit>
#include <utility>

#include "fairtrain/base/error.h"
#include "fairtrain/checkpoint/pickle/text.h"
#include "fairtrain/text/unicode.h"

namespace fairtrain::checkpoint::pickle {

template <class T>
void Writer::operand(T value) {
  bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
}

Writer::Writer() {
  emit(Opcode::kProto);
  operand<uint8_t>(2);
}

void Writer::integer(int64_t value) {
  if (std::in_range<int32_t>(value)) {
    emit(Opcode::kBinInt);
    operand(static_cast<int32_t>(value));
  } else {
    emit(Opcode::kLong1);
    operand<uint8_t>(sizeof value);
    operand(value);
  }
}

void Writer::real(double value) {
  emit(Opcode::kBinFloat);
  operand(__builtin_bswap64(std::bit_cast<uint64_t>(value)));
}

void Writer::text(std::string_view value) {
  const std::string encoded = to_python_text(value);
  FT_CHECK(std::in_range<uint32_t>(encoded.size()), "a string of {} bytes", encoded.size());
  emit(Opcode::kBinUnicode);
  operand(static_cast<uint32_t>(encoded.size()));
  bytes_ += encoded;
}

void Writer::bytes(std::string_view value) {
  // Protocol 2 has no bytes, so Python stores them as text that it encodes again in Latin-1.
  std::u32string points;
  for (const unsigned char byte : value) points += byte;
  global("_codecs", "encode");
  text(text::to_utf8(points));
  text("latin1");
  emit(Opcode::kTuple2);
  emit(Opcode::kReduce);
}

void Writer::tuple(std::span<const int64_t> values) {
  emit(Opcode::kMark);
  for (const int64_t value : values) integer(value);
  emit(Opcode::kTuple);
}

void Writer::global(std::string_view module, std::string_view name) {
  const auto [entry, is_new] =
      memo_slots_.try_emplace(fmt::format("{}\n{}\n", module, name), memo_slots_.size());
  if (is_new) {
    emit(Opcode::kGlobal);
    bytes_ += entry->first;
  }
  emit(is_new ? Opcode::kLongBinPut : Opcode::kLongBinGet);
  operand(entry->second);
}

std::string Writer::finish() && {
  emit(Opcode::kStop);
  return std::move(bytes_);
}

}  // namespace fairtrain::checkpoint::pickle
