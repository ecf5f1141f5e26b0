// Writes a tree as Python's text, as JSON and as YAML.

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "fairtrain/base/strings.h"
#include "fairtrain/config/hydra/scanner.h"
#include "fairtrain/config/scalar.h"
#include "fairtrain/config/value.h"

namespace fairtrain::config {
namespace {

std::string double_quoted(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') {
      quoted += {'\\', c};
    } else if (c == '\n') {
      quoted += "\\n";
    } else if (static_cast<unsigned char>(c) < 0x20 || c == 0x7F) {
      quoted += fmt::format("\\u{:04x}", static_cast<int>(c));
    } else {
      quoted += c;
    }
  }
  return quoted + '"';
}

std::string python_string(std::string_view text) {
  const bool prefer_double =
      text.find('\'') != std::string_view::npos && text.find('"') == std::string_view::npos;
  const std::string quote = prefer_double ? "\"" : "'";
  const std::string escaped = replace_all(replace_all(text, "\\", "\\\\"), quote, "\\" + quote);
  return quote + replace_all(replace_all(escaped, "\n", "\\n"), "\t", "\\t") + quote;
}

std::string yaml_string(std::string_view text) {
  const bool plain = std::holds_alternative<std::string>(yaml_scalar(text)) &&
                     is_identifier(text, "/.") && !text.starts_with("...");
  return plain ? std::string(text) : double_quoted(text);
}

/// How one notation spells things on a single line.
struct Notation {
  std::string_view null, yes, no, infinity, not_a_number;
  /// Whether `1e-05` must be `1.0e-05`, which is what other YAML readers take for a number.
  bool always_point;
  std::string (*string)(std::string_view);
};

constexpr Notation kPython{"None", "True", "False", "inf", "nan", false, python_string};
constexpr Notation kJson{"null", "true", "false", "Infinity", "NaN", false, double_quoted};
constexpr Notation kYaml{"null", "true", "false", ".inf", ".nan", true, yaml_string};

std::string print_number(double number, const Notation& notation) {
  if (std::isnan(number)) return std::string(notation.not_a_number);
  if (std::isinf(number)) return (number < 0 ? "-" : "") + std::string(notation.infinity);
  std::string text = fmt::format("{}", number);
  const size_t exponent = std::min(text.find('e'), text.size());
  if (text.find('.') == std::string::npos && (notation.always_point || exponent == text.size())) {
    text.insert(exponent, ".0");
  }
  return text;
}

std::string print_line(const Value& value, const Notation& notation) {
  if (const auto* flag = value.get<bool>()) return std::string(*flag ? notation.yes : notation.no);
  if (const auto* integer = value.get<int64_t>()) return std::to_string(*integer);
  if (const auto* number = value.get<double>()) return print_number(*number, notation);
  if (const auto* text = value.get<std::string>()) return notation.string(*text);
  std::string items;
  const auto add = [&items](const std::string& item) {
    items.append(items.empty() ? "" : ", ").append(item);
  };
  if (const auto* list = value.get<Value::List>()) {
    for (const Value& item : *list) add(print_line(item, notation));
    return '[' + items + ']';
  }
  if (const auto* map = value.get<Value::Map>()) {
    for (const auto& [key, item] : *map) {
      add(notation.string(key) + ": " + print_line(item, notation));
    }
    return '{' + items + '}';
  }
  return std::string(notation.null);
}

bool is_block(const Value& value) {
  const auto* map = value.get<Value::Map>();
  return map != nullptr && !map->empty();
}

void print_block(const Value::Map& map, size_t indent, std::string& out) {
  for (const auto& [key, item] : map) {
    out.append(indent, ' ').append(yaml_string(key)).append(":");
    if (is_block(item)) {
      out += '\n';
      print_block(*item.get<Value::Map>(), indent + 2, out);
    } else {
      out.append(" ").append(item.is_missing() ? "???" : print_line(item, kYaml)).append("\n");
    }
  }
}

}  // namespace

std::string to_text(const Value& value) {
  const auto* text = value.get<std::string>();
  return text != nullptr ? *text : print_line(value, kPython);
}

std::string to_key(const Value& scalar) {
  return scalar.get<std::string>() != nullptr ? to_text(scalar) : to_json(scalar);
}

std::string to_json(const Value& value) { return print_line(value, kJson); }

std::string to_yaml(const Value& value) {
  if (!is_block(value)) return print_line(value, kYaml) + '\n';
  std::string out;
  print_block(*value.get<Value::Map>(), 0, out);
  return out;
}

}  // namespace fairtrain::config
