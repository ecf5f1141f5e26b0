#include "fairtrain/compare/columns.h"

#include <algorithm>

#include <fmt/format.h>

#include "fairtrain/base/printable.h"

namespace fairtrain::compare {
namespace {

/// The columns that UTF-8 text takes on a terminal. fmt knows which characters are wide, but tells
/// only through the padding that it adds.
size_t width_of(std::string_view text) {
  const size_t padding = fmt::formatted_size("{:{}}", text, text.size()) - text.size();
  return text.size() - padding;
}

}  // namespace

std::string in_columns(const Cells& rows) {
  std::vector<size_t> widths(rows.front().size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], width_of(printable(row[i])));
    }
  }
  std::string text;
  for (const auto& row : rows) {
    for (size_t i = 0; i + 1 < row.size(); ++i) {
      text += fmt::format("{:{}}", printable(row[i]), widths[i] + 2);
    }
    text += printable(row.back()) + '\n';
  }
  return text;
}

}  // namespace fairtrain::compare
