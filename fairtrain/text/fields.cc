#include "fairtrain/text/fields.h"

#include "fairtrain/base/strings.h"

namespace fairtrain::text {

std::vector<std::string_view> split_fields(std::string_view text) {
  std::vector<std::string_view> fields;
  size_t start = text.find_first_not_of(kWhitespace);
  while (start != std::string_view::npos) {
    const size_t end = text.find_first_of(kWhitespace, start);
    fields.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(kWhitespace, end);
  }
  return fields;
}

std::vector<std::string_view> split_code_points(std::string_view text) {
  const auto continues = [](char byte) { return (static_cast<unsigned char>(byte) >> 6U) == 0b10; };
  std::vector<std::string_view> points;
  while (!text.empty()) {
    size_t bytes = 1;
    while (bytes < text.size() && continues(text[bytes])) ++bytes;
    points.push_back(text.substr(0, bytes));
    text.remove_prefix(bytes);
  }
  return points;
}

std::optional<int64_t> parse_count(std::string_view field) { return parse_non_negative(field); }

std::optional<std::pair<std::string_view, int64_t>> split_off_count(std::string_view line) {
  size_t digits = line.size();
  while (digits > 0 && line[digits - 1] >= '0' && line[digits - 1] <= '9') --digits;
  const std::optional<int64_t> count = parse_count(line.substr(digits));
  if (!count || digits < 2) return std::nullopt;
  const char gap = line[digits - 1];
  const std::string_view before = trim(line.substr(0, digits - 1));
  if (kWhitespace.find(gap) != std::string_view::npos) return std::pair(before, *count);
  // In 'a.wav 16,000' the comma is not the separator.
  const bool inside_number = parse_count(before.substr(before.find_last_of(kWhitespace) + 1)) &&
                             before.find_first_of(kWhitespace) != std::string_view::npos;
  if ((gap != ',' && gap != ';') || inside_number) return std::nullopt;
  return std::pair(before, *count);
}

}  // namespace fairtrain::text
