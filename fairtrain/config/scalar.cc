#include "fairtrain/config/scalar.h"

#include <algorithm>
#include <charconv>
#include <initializer_list>
#include <limits>
#include <string>

#include "fairtrain/base/strings.h"
#include "fairtrain/config/hydra/scanner.h"

namespace fairtrain::config {
namespace {

constexpr std::string_view kLooseDigits = "0123456789_";
constexpr double kInfinity = std::numeric_limits<double>::infinity();

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), text) != words.end();
}

bool consists_of(std::string_view text, std::string_view characters) {
  return !text.empty() && text.find_first_not_of(characters) == std::string_view::npos;
}

/// Digits, with single underscores between them.
bool is_grouped(std::string_view digits) {
  return consists_of(digits, kLooseDigits) && digits.front() != '_' && digits.back() != '_' &&
         digits.find("__") == std::string_view::npos;
}

/// A decimal numeral in pieces: SIGN WHOLE . FRACTION e SIGN EXPONENT.
struct Numeral {
  bool has_sign = false;
  std::string_view whole;
  bool has_point = false;
  std::string_view fraction;
  bool has_exponent = false;
  bool exponent_has_sign = false;
  std::string_view exponent;
};

std::optional<Numeral> split_numeral(std::string_view text) {
  Scanner scanner(text);
  Numeral numeral;
  numeral.has_sign = scanner.accept_any("+-");
  numeral.whole = scanner.take_while(kLooseDigits);
  numeral.has_point = scanner.accept(".");
  numeral.fraction = scanner.take_while(kLooseDigits);
  numeral.has_exponent = scanner.accept_any("eE");
  numeral.exponent_has_sign = numeral.has_exponent && scanner.accept_any("+-");
  numeral.exponent = scanner.take_while(kLooseDigits);
  if (!scanner.done() || (numeral.whole.empty() && numeral.fraction.empty())) return std::nullopt;
  if (numeral.has_exponent && numeral.exponent.empty()) return std::nullopt;
  return numeral;
}

std::optional<int64_t> integer_in_base(bool negative, std::string_view digits, int base) {
  const std::string text = (negative ? "-" : "") + replace_all(digits, "_", "");
  int64_t number = 0;
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, number, base);
  if (parsed.ec != std::errc() || parsed.ptr != end) return std::nullopt;
  return number;
}

/// `1:30` is 90 and `1:30.5` is 90.5.
std::optional<Value::Data> base_sixty(bool negative, std::string_view text) {
  Scanner scanner(text);
  if (!scanner.at_any(kDigits)) return std::nullopt;
  double total = parse_number(scanner.take_while(kLooseDigits)).value_or(0);
  while (scanner.accept(":")) {
    const std::string_view digits = scanner.take_while(kDigits);
    if (digits.empty() || digits.size() > 2 || *parse_integer(digits) >= 60) return std::nullopt;
    total = total * 60 + *parse_integer(digits);
  }
  const double sign = negative ? -1 : 1;
  if (scanner.done() && text.front() != '0') return whole_part(sign * total);
  if (!scanner.accept(".")) return std::nullopt;
  const std::string fraction = "0." + std::string(scanner.take_while(kLooseDigits));
  if (!scanner.done()) return std::nullopt;
  return sign * (total + *parse_number(fraction));
}

bool is_yaml_float(const Numeral& numeral) {
  if (numeral.exponent.find('_') != std::string_view::npos) return false;
  const bool standard_exponent = !numeral.has_exponent || numeral.exponent_has_sign;
  if (numeral.whole.empty()) {
    return !numeral.has_sign && numeral.fraction.front() != '_' && standard_exponent;
  }
  if (numeral.whole.front() == '_') return false;
  // OmegaConf adds the forms `1e5` and `1.5e3`, which YAML 1.1 takes for text.
  if (numeral.has_point && standard_exponent) return true;
  return numeral.has_exponent && is_grouped(numeral.whole);
}

std::optional<Value::Data> yaml_number(std::string_view text) {
  if (is_one_of(text, {".nan", ".NaN", ".NAN"})) return std::numeric_limits<double>::quiet_NaN();
  const bool negative = text.starts_with('-');
  const std::string_view body = text.substr(negative || text.starts_with('+') ? 1 : 0);
  if (is_one_of(body, {".inf", ".Inf", ".INF"})) return negative ? -kInfinity : kInfinity;
  if (body.starts_with("0x") && consists_of(body.substr(2), "0123456789abcdefABCDEF_")) {
    return integer_in_base(negative, body.substr(2), 16);
  }
  if (body.starts_with("0b") && consists_of(body.substr(2), "01_")) {
    return integer_in_base(negative, body.substr(2), 2);
  }
  if (consists_of(body, kLooseDigits) && body.front() != '_') {
    return integer_in_base(negative, body, body.front() == '0' ? 8 : 10);
  }
  if (body.find(':') != std::string_view::npos) return base_sixty(negative, body);
  const auto numeral = split_numeral(text);
  if (numeral && is_yaml_float(*numeral)) return parse_number(text);
  return std::nullopt;
}

std::optional<Value::Data> override_number(std::string_view text) {
  if (is_one_of(lower_case(text), {"inf", "+inf", "-inf", "nan", "+nan", "-nan"})) {
    return parse_number(text);
  }
  const auto numeral = split_numeral(text);
  if (!numeral || (numeral->whole.size() > 1 && numeral->whole.front() == '0')) return std::nullopt;
  for (const std::string_view digits : {numeral->whole, numeral->fraction, numeral->exponent}) {
    if (!digits.empty() && !is_grouped(digits)) return std::nullopt;
  }
  if (numeral->has_point || numeral->has_exponent) return parse_number(text);
  return parse_integer(text);
}

}  // namespace

Value::Data yaml_scalar(std::string_view text) {
  if (is_one_of(text, {"", "~", "null", "Null", "NULL"})) return {};
  if (is_one_of(text, {"true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON"})) return true;
  if (is_one_of(text, {"false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF"})) {
    return false;
  }
  return yaml_number(text).value_or(std::string(text));
}

Value::Data override_scalar(std::string_view text) {
  const std::string lower = lower_case(text);
  if (lower == "null") return {};
  if (lower == "true" || lower == "false") return lower == "true";
  return override_number(text).value_or(std::string(text));
}

std::optional<int64_t> parse_integer(std::string_view text) {
  Scanner scanner(trim(text));
  const bool negative = scanner.at("-");
  scanner.accept_any("+-");
  if (!is_grouped(scanner.rest())) return std::nullopt;
  return integer_in_base(negative, scanner.rest(), 10);
}

std::optional<double> parse_number(std::string_view text) {
  Scanner scanner(trim(text));
  const double sign = scanner.at("-") ? -1 : 1;
  scanner.accept_any("+-");
  if (scanner.at_any("+-_")) return std::nullopt;
  const std::string digits = replace_all(scanner.rest(), "_", "");
  double number = 0;
  const char* end = digits.data() + digits.size();
  const auto parsed = std::from_chars(digits.data(), end, number);
  if (parsed.ec == std::errc::invalid_argument || parsed.ptr != end) return std::nullopt;
  if (parsed.ec == std::errc::result_out_of_range) {
    number = lower_case(digits).find("e-") != std::string::npos ? 0 : kInfinity;
  }
  return sign * number;
}

std::optional<double> as_number(const Value& value) {
  if (const auto* integer = value.get<int64_t>()) return static_cast<double>(*integer);
  if (const auto* number = value.get<double>()) return *number;
  return std::nullopt;
}

std::optional<int64_t> whole_part(double number) {
  if (number >= -0x1p63 && number < 0x1p63) return static_cast<int64_t>(number);
  return std::nullopt;
}

}  // namespace fairtrain::config
