#include "fairtrain/config/convert.h"

#include <cmath>

#include "fairtrain/base/strings.h"
#include "fairtrain/config/hydra/scanner.h"
#include "fairtrain/config/scalar.h"

namespace fairtrain::config {
namespace {

std::optional<Value> to_boolean(const Value& value) {
  const std::string word = lower_case(to_text(value));
  if (word == "true" || word == "yes" || word == "on" || word == "1") return Value(true);
  if (word == "false" || word == "no" || word == "off" || word == "0") return Value(false);
  return std::nullopt;
}

std::optional<Value> convert_scalar(const Value& value, Scalar scalar) {
  if (value.is_null() || value.is_container() || value.is_missing()) return std::nullopt;
  if (scalar == Scalar::kBoolean) return to_boolean(value);
  if (value.get<bool>() != nullptr) return std::nullopt;
  const std::string text = to_text(value);
  if (scalar == Scalar::kText) return Value(text);
  if (scalar == Scalar::kInteger) {
    if (const auto integer = parse_integer(text)) return Value(*integer);
  }
  const auto number = parse_number(text);
  if (!number || std::isnan(*number)) return std::nullopt;
  if (scalar == Scalar::kNumber) return Value(*number);
  const auto whole = whole_part(*number);
  if (!whole || static_cast<double>(*whole) != *number) return std::nullopt;
  return Value(*whole);
}

bool strip_pair(std::string_view& text, char opening, char closing) {
  if (text.size() < 2 || text.front() != opening || text.back() != closing) return false;
  text = text.substr(1, text.size() - 2);
  return true;
}

/// fairseq evaluates text such as "(0.9, 0.98)" as Python. Any other scalar is a list of one.
Value::List items_of(const Value& value, Scalar scalar) {
  if (const auto* list = value.get<Value::List>()) return *list;
  if (value.get<std::string>() == nullptr) return {value};
  std::string_view text = trim(*value.get<std::string>());
  const bool bracketed = strip_pair(text, '(', ')') || strip_pair(text, '[', ']');
  if (!bracketed && (scalar == Scalar::kText || text.empty())) return {value};
  Value::List items;
  for (Scanner scanner(trim(text)); !scanner.done(); scanner.accept_spaced(",")) {
    std::string_view item = trim(scanner.take_until(","));
    if (!strip_pair(item, '\'', '\'')) strip_pair(item, '"', '"');
    items.emplace_back(std::string(item));
  }
  return items;
}

}  // namespace

std::string type_name(OptionType type) {
  std::string name = type.scalar == Scalar::kBoolean   ? "boolean"
                     : type.scalar == Scalar::kInteger ? "integer"
                     : type.scalar == Scalar::kNumber  ? "number"
                                                       : "string";
  if (type.list) return "list of " + name + "s";
  return name;
}

std::optional<Value> convert(const Value& value, OptionType type) {
  if (!type.list) return convert_scalar(value, type.scalar);
  Value::List list;
  for (const Value& item : items_of(value, type.scalar)) {
    auto converted = convert_scalar(item, type.scalar);
    if (!converted) return std::nullopt;
    list.push_back(std::move(*converted));
  }
  return Value(std::move(list));
}

bool equivalent(const Value& a, const Value& b) {
  if (a == b) return true;
  for (const Scalar scalar : {Scalar::kNumber, Scalar::kBoolean, Scalar::kText}) {
    const auto first = convert(a, {scalar, true});
    if (first && first == convert(b, {scalar, true})) return true;
  }
  return false;
}

}  // namespace fairtrain::config
