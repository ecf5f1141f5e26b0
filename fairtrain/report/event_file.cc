#include "fairtrain/report/event_file.h"

#include <algorithm>
#include <bit>
#include <chrono>

#include <fmt/format.h>

#include "fairtrain/base/log.h"

namespace fairtrain::report {
namespace {

namespace fs = std::filesystem;

template <class Number>
std::string bytes_of(Number number) {
  static_assert(std::endian::native == std::endian::little);
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

// The little of Protocol Buffers that an event needs. Linking the library would put a second copy
// beside the one inside LibTorch.

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7U) bytes += static_cast<char>(value | 0x80U);
  return bytes + static_cast<char>(value);
}

std::string integer_field(unsigned number, uint64_t value) {
  return varint(number << 3U) + varint(value);
}

std::string double_field(unsigned number, double value) {
  return varint(number << 3U | 1U) + bytes_of(value);
}

std::string bytes_field(unsigned number, const std::string& value) {
  return varint(number << 3U | 2U) + varint(value.size()) + value;
}

std::string float_field(unsigned number, float value) {
  return varint(number << 3U | 5U) + bytes_of(value);
}

// Field numbers, from TensorBoard's event.proto, summary.proto and tensor.proto.
constexpr unsigned kEventTime = 1, kEventStep = 2, kEventVersion = 3, kEventSummary = 5;
constexpr unsigned kEventSessionLog = 7, kSessionStatus = 1, kSessionStart = 1;
constexpr unsigned kSummaryValue = 1, kValueTag = 1, kValueNumber = 2, kValueTensor = 8;
constexpr unsigned kValueMetadata = 9, kMetadataPlugin = 1, kPluginName = 1;
constexpr unsigned kTensorType = 1, kTensorShape = 2, kTensorString = 8, kStringType = 7;

std::string masked_crc32c(const std::string& bytes) {
  uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1U) ^ ((crc & 1U) != 0 ? 0x82F63B78U : 0U);
  }
  return bytes_of<uint32_t>(std::rotr(~crc, 15) + 0xA282EAD8U);
}

double seconds_since_1970() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

/// An event with this content, framed as a TFRecord.
std::string event(int64_t step, const std::string& content) {
  const std::string body =
      double_field(kEventTime, seconds_since_1970()) + integer_field(kEventStep, step) + content;
  const std::string length = bytes_of<uint64_t>(body.size());
  return length + masked_crc32c(length) + body + masked_crc32c(body);
}

std::string session_start(int64_t step) {
  return event(step, bytes_field(kEventSessionLog, integer_field(kSessionStatus, kSessionStart)));
}

std::string scalar_value(const Field& field) {
  return bytes_field(kSummaryValue, bytes_field(kValueTag, field.name) +
                                        float_field(kValueNumber, static_cast<float>(field.value)));
}

std::string examples_value(const std::vector<Example>& examples) {
  // Markdown shows indented lines as they are.
  std::string text;
  for (const Example& example : examples) {
    text += fmt::format("    REF: {}\n    HYP: {}\n\n", example.reference, example.hypothesis);
  }
  const std::string tensor = integer_field(kTensorType, kStringType) +
                             bytes_field(kTensorShape, "") + bytes_field(kTensorString, text);
  const std::string metadata = bytes_field(kMetadataPlugin, bytes_field(kPluginName, "text"));
  return bytes_field(kSummaryValue, bytes_field(kValueTag, "examples") +
                                        bytes_field(kValueTensor, tensor) +
                                        bytes_field(kValueMetadata, metadata));
}

}  // namespace

EventFiles::EventFiles(fs::path folder, int64_t first_update)
    : folder_(std::move(folder)), first_update_(first_update) {}

EventFiles::Split& EventFiles::split_of(const Record& record) {
  if (const auto found = splits_.find(record.split); found != splits_.end()) return found->second;
  // TensorBoard reads a folder's files in the order of their names.
  const std::string name =
      fmt::format("events.out.tfevents.{:.6f}.fairtrain", seconds_since_1970());
  // A resumed run first makes any validation that was due, and logs it at the update it starts
  // from.
  const int64_t first_new = std::min(first_update_ + 1, record.updates);
  Split split{ReportFile(folder_ / record.split / name),
              event(0, bytes_field(kEventVersion, "brain.Event:2")) + session_start(first_new)};
  return splits_.emplace(record.split, std::move(split)).first->second;
}

void EventFiles::append(const Record& record) {
  std::string summary;
  for (const auto* fields : {&record.fields, &record.details}) {
    for (const Field& field : *fields) {
      if (field.name != "num_updates") summary += scalar_value(field);
    }
  }
  if (!record.examples.empty()) summary += examples_value(record.examples);
  auto& [file, header] = split_of(record);
  if (file.append(header + event(record.updates, bytes_field(kEventSummary, summary)))) {
    header.clear();
  }
  if (const std::string warning = file.take_warning(); !warning.empty()) log::notice("{}", warning);
}

}  // namespace fairtrain::report
