#include "fairtrain/checkpoint/safetensors.h"

#include <algorithm>
#include <utility>

#include <nlohmann/json.hpp>

namespace fairtrain::checkpoint {
namespace {

using nlohmann::json;

// A tensor takes about 100 bytes.
constexpr uint64_t kMaxHeaderBytes = 8U << 20U;

int64_t to_size(const json& value) {
  if (!value.is_number_integer() || value.get<int64_t>() < 0) {
    fail_damaged("its safetensors header has an impossible size");
  }
  return value.get<int64_t>();
}

std::vector<SafetensorsEntry> parse_header(const std::string& text) {
  std::vector<SafetensorsEntry> entries;
  const json header = json::parse(text);
  for (const auto& [name, tensor] : header.items()) {
    if (name == "__metadata__") continue;
    SafetensorsEntry entry = {.name = name,
                              .dtype = tensor.at("dtype").get<std::string>(),
                              .begin = to_size(tensor.at("data_offsets").at(0)),
                              .end = to_size(tensor.at("data_offsets").at(1))};
    for (const json& size : tensor.at("shape")) entry.shape.push_back(to_size(size));
    entries.push_back(std::move(entry));
  }
  return entries;
}

}  // namespace

std::vector<SafetensorsEntry> read_safetensors_header(Input& input) {
  const auto length = input.number<uint64_t>();
  if (length > kMaxHeaderBytes) fail_damaged("its safetensors header is absurdly long");
  std::vector<SafetensorsEntry> entries;
  try {
    entries = parse_header(input.bytes(length));
  } catch (const json::exception&) {
    fail_damaged("its safetensors header is not a JSON table of tensors");
  }
  std::ranges::sort(
      entries, {}, [](const SafetensorsEntry& entry) { return std::pair(entry.begin, entry.end); });
  int64_t end = 0;
  for (const SafetensorsEntry& entry : entries) {
    if (entry.begin != end || entry.end < entry.begin) {
      fail_damaged(fmt::format("the tensor '{}' overlaps another, or leaves a gap", entry.name));
    }
    end = entry.end;
  }
  input.require(end);
  if (input.left() != static_cast<uint64_t>(end)) fail_damaged("bytes follow its last tensor");
  return entries;
}

}  // namespace fairtrain::checkpoint
