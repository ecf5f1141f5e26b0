#include "fairtrain/config/hydra/sweep.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <set>

#include <fmt/format.h>
#include <fnmatch.h>

#include "fairtrain/base/random.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/config/hydra/scanner.h"
#include "fairtrain/config/limits.h"
#include "fairtrain/config/scalar.h"
#include "fairtrain/config/suggest.h"

namespace fairtrain::config {
namespace {

/// In Python a boolean is also a number.
std::optional<double> numeric(const Value& value) {
  if (const auto* flag = value.get<bool>()) return *flag ? 1.0 : 0.0;
  return as_number(value);
}

bool all_integers(const Value::List& values) {
  return std::all_of(values.begin(), values.end(),
                     [](const Value& value) { return value.get<int64_t>() != nullptr; });
}

void shuffle(Value::List& values) {
  std::random_device entropy;
  Random(RandomKey{entropy()}).shuffle(std::span(values));
}

std::optional<Value::Data> cast_scalar(std::string_view type, const Value& value) {
  const auto* text = value.get<std::string>();
  const auto number = numeric(value);
  if (text == nullptr && !number) return std::nullopt;
  if (type == "str") return value.get<bool>() != nullptr ? to_json(value) : to_text(value);
  if (type == "float") return text != nullptr ? parse_number(*text) : number;
  if (type == "int") {
    if (value.get<int64_t>() != nullptr) return value.data();
    return text != nullptr ? parse_integer(*text) : whole_part(*number);
  }
  if (text == nullptr) return *number != 0;
  const std::string word = lower_case(*text);
  if (word != "true" && word != "false") return std::nullopt;
  return word == "true";
}

class Function {
 public:
  Function(FunctionCall call, const Override& context)
      : call_(std::move(call)), context_(context) {}

  Element evaluate() {
    Element result = dispatch();
    if (!call_.keywords.empty()) {
      fail(fmt::format("does not expect the argument '{}' here", call_.keywords.front().first));
    }
    return result;
  }

 private:
  Element dispatch() {
    const std::string& name = call_.name;
    if (name == "int" || name == "float" || name == "str" || name == "bool") return cast();
    if (name == "choice") return choice();
    if (name == "range") return range();
    if (name == "interval") return interval();
    if (name == "glob") return glob();
    if (name == "tag") return tag();
    if (name == "sort") return sort();
    if (name == "shuffle") return shuffled();
    context_.refuse(fmt::format("there is no function '{}'", name),
                    "if the value is text, quote it; or " +
                        offer_choices(name, {"choice", "range", "glob", "sort", "shuffle", "tag",
                                             "int", "float", "str", "bool"}));
  }

  [[noreturn]] void fail(const std::string& why) const {
    context_.refuse(fmt::format("in the value of '{}', {}() {}", context_.key, call_.name, why),
                    "write a call like range(1,10,2), choice(a,b), sort([3,1]) or int(2.5)");
  }

  std::optional<Element> keyword(std::string_view name) {
    const auto found = std::find_if(call_.keywords.begin(), call_.keywords.end(),
                                    [name](const auto& entry) { return entry.first == name; });
    if (found == call_.keywords.end()) return std::nullopt;
    Element element = std::move(found->second);
    call_.keywords.erase(found);
    return element;
  }

  Value plain(const Element& element) const {
    if (element.sweep) fail("cannot take a sweep among its values");
    return element.value;
  }

  /// The value of each parameter, given by place or by name. Null where it is left out.
  Value::List parameters(std::initializer_list<std::string_view> names) {
    if (call_.arguments.size() > names.size()) fail("has too many arguments");
    Value::List values;
    for (const std::string_view name : names) {
      const bool by_place = values.size() < call_.arguments.size();
      values.push_back(
          plain(by_place ? call_.arguments[values.size()] : keyword(name).value_or(Element())));
    }
    return values;
  }

  /// The one thing to work on. Several arguments are a choice between them.
  Element subject(std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) {
      if (!call_.arguments.empty()) break;
      if (auto named = keyword(name)) return std::move(*named);
    }
    if (call_.arguments.size() == 1) return call_.arguments.front();
    return choice_of_arguments(true);
  }

  Element choice_of_arguments(bool bare) const {
    if (call_.arguments.empty()) fail("needs an argument");
    Sweep sweep{.bare = bare};
    for (const Element& argument : call_.arguments) sweep.values.push_back(plain(argument));
    return {.sweep = std::move(sweep)};
  }

  Element choice() {
    if (call_.arguments.size() != 1) return choice_of_arguments(false);
    Element& only = call_.arguments.front();
    if (!only.sweep || !only.sweep->bare) return choice_of_arguments(false);
    only.sweep->bare = false;
    return only;
  }

  Element numbers(Sweep::Kind kind, Value::List values) const {
    for (const Value& value : values) {
      if (!as_number(value)) fail(fmt::format("needs numbers, not {}", to_json(value)));
    }
    return {.sweep = Sweep{.kind = kind, .values = std::move(values)}};
  }

  Element range() {
    Value::List values = parameters({"start", "stop", "step"});
    if (values[1].is_null()) values[1] = std::exchange(values[0], Value(int64_t{0}));
    if (values[2].is_null()) values[2] = Value(int64_t{1});
    return numbers(Sweep::Kind::kRange, std::move(values));
  }

  Element interval() { return numbers(Sweep::Kind::kInterval, parameters({"start", "end"})); }

  Element glob() {
    Value::List values = parameters({"include", "exclude"});
    if (values[1].is_null()) values[1] = Value(Value::List());
    for (Value& patterns : values) {
      if (patterns.get<Value::List>() == nullptr) patterns = Value(Value::List{patterns});
      for (const Value& pattern : *patterns.get<Value::List>()) {
        if (pattern.get<std::string>() == nullptr) fail("needs patterns such as base_*");
      }
    }
    return {.sweep = Sweep{.kind = Sweep::Kind::kGlob, .values = std::move(values)}};
  }

  /// Tags are for Hydra's sweeper plugins, and change no value.
  Element tag() {
    if (auto named = keyword("sweep")) call_.arguments.push_back(std::move(*named));
    if (call_.arguments.empty() || !call_.arguments.back().sweep) fail("must end with a sweep");
    for (size_t i = 0; i + 1 < call_.arguments.size(); ++i) {
      if (call_.arguments[i].value.get<std::string>() == nullptr) fail("takes text for its tags");
    }
    return call_.arguments.back();
  }

  void cast_in_place(Value& value) const {
    if (auto* list = value.get<Value::List>()) {
      for (Value& item : *list) cast_in_place(item);
    } else if (auto* map = value.get<Value::Map>()) {
      for (auto& entry : *map) cast_in_place(entry.second);
    } else if (auto converted = cast_scalar(call_.name, value)) {
      value.data() = std::move(*converted);
    } else {
      fail(fmt::format("cannot convert {}", to_json(value)));
    }
  }

  Element cast() {
    Element element = subject({"value"});
    if (!element.sweep) {
      cast_in_place(element.value);
      return element;
    }
    const bool to_number = call_.name == "int" || call_.name == "float";
    const Sweep::Kind kind = element.sweep->kind;
    if (kind == Sweep::Kind::kGlob || (kind != Sweep::Kind::kChoice && !to_number)) {
      fail("cannot convert this kind of sweep");
    }
    for (Value& value : element.sweep->values) cast_in_place(value);
    return element;
  }

  /// What sort and shuffle work on: a list, a choice, a range, or a lone value.
  Element sequence() {
    Element element = subject({"list", "sweep"});
    if (element.sweep && element.sweep->kind != Sweep::Kind::kChoice &&
        element.sweep->kind != Sweep::Kind::kRange) {
      fail("takes a list, a choice or a range");
    }
    return element;
  }

  bool precedes(const Value& a, const Value& b) const {
    if (numeric(a) && numeric(b)) {
      return std::isnan(*numeric(b)) ? !std::isnan(*numeric(a)) : *numeric(a) < *numeric(b);
    }
    if (a.get<std::string>() != nullptr && b.get<std::string>() != nullptr) {
      return *a.get<std::string>() < *b.get<std::string>();
    }
    const auto* first = a.get<Value::List>();
    const auto* second = b.get<Value::List>();
    if (first == nullptr || second == nullptr) {
      fail(fmt::format("cannot compare {} with {}", to_json(a), to_json(b)));
    }
    return std::lexicographical_compare(
        first->begin(), first->end(), second->begin(), second->end(),
        [this](const Value& x, const Value& y) { return precedes(x, y); });
  }

  /// As in Hydra, the reversed range starts one step short of the old stop, so it has the same
  /// values only if the step divides the span.
  void turn_range(Value::List& range, bool descending) const {
    const double start = *as_number(range[0]);
    const double stop = *as_number(range[1]);
    if (descending ? start >= stop : start <= stop) return;
    const double step = *as_number(range[2]);
    const double shift = descending ? -std::abs(step) : std::abs(step);
    const bool integers = all_integers(range);
    range.clear();
    for (const double number : {stop + shift, start + shift, -step}) {
      if (!whole_part(number)) fail("cannot turn so wide a range");
      // Fifteen digits drop the rounding error of the sum.
      range.push_back(integers ? Value(*whole_part(number))
                               : Value(*parse_number(fmt::format("{:.15g}", number))));
    }
  }

  Element sort() {
    const Value reverse = plain(keyword("reverse").value_or(Element{Value(false)}));
    if (reverse.get<bool>() == nullptr) fail("takes true or false for 'reverse'");
    const bool descending = *reverse.get<bool>();
    Element element = sequence();
    Value::List* items = element.sweep ? &element.sweep->values : element.value.get<Value::List>();
    if (element.sweep && element.sweep->kind == Sweep::Kind::kRange) {
      turn_range(*items, descending);
    } else if (items != nullptr) {
      const auto order = [&](const Value& a, const Value& b) {
        return descending ? precedes(b, a) : precedes(a, b);
      };
      // Equal values, such as 1 and 1.0, keep their order.
      const std::multiset<Value, decltype(order)> sorted(items->begin(), items->end(), order);
      items->assign(sorted.begin(), sorted.end());
    }
    return element;
  }

  Element shuffled() {
    Element element = sequence();
    if (element.sweep) {
      element.sweep->shuffled = true;
    } else if (auto* items = element.value.get<Value::List>()) {
      shuffle(*items);
    } else {
      element.value = Value(Value::List{element.value});
    }
    return element;
  }

  FunctionCall call_;
  const Override& context_;
};

/// How many digits after the point it takes to write `number`.
int decimals(double number) {
  const std::string text = fmt::format("{}", number);
  Scanner scanner(text);
  scanner.take_until(".e");
  const auto fraction = scanner.accept(".") ? std::ssize(scanner.take_while(kDigits)) : 0;
  const int64_t exponent = scanner.accept("e") ? *parse_integer(scanner.rest()) : 0;
  return static_cast<int>(std::max<int64_t>(0, fraction - exponent));
}

Value::List range_values(const Override& swept) {
  const Value::List& range = swept.sweep->values;
  const double step = *as_number(range[2]);
  if (step == 0 || !std::isfinite(step)) {
    swept.refuse(fmt::format("the range of '{}' has a step of {}", swept.key, step),
                 "give a finite step other than 0");
  }
  Value::List values;
  if (all_integers(range)) {
    const int64_t stop = *range[1].get<int64_t>();
    for (int64_t at = *range[0].get<int64_t>(); step > 0 ? at < stop : at > stop;) {
      values.emplace_back(at);
      check_job_count(values.size(), swept);
      if (__builtin_add_overflow(at, *range[2].get<int64_t>(), &at)) break;
    }
    return values;
  }
  // Rounding to the digits that the user wrote makes the third step of 0.1 exactly 0.3.
  const double start = *as_number(range[0]);
  const double stop = *as_number(range[1]);
  const int digits = std::max(decimals(start), decimals(step));
  while (true) {
    const double drifted = start + step * static_cast<double>(values.size());
    const double at = *parse_number(fmt::format("{:.{}f}", drifted, digits));
    if (!(step > 0 ? at < stop : at > stop)) return values;
    values.emplace_back(at == 0 ? 0.0 : at);
    check_job_count(values.size(), swept);
  }
}

bool matches_any(const Value& patterns, const std::string& name) {
  const Value::List& list = *patterns.get<Value::List>();
  return std::any_of(list.begin(), list.end(), [&name](const Value& pattern) {
    return fnmatch(pattern.get<std::string>()->c_str(), name.c_str(), FNM_NOESCAPE) == 0;
  });
}

}  // namespace

Element evaluate(FunctionCall call, const Override& context) {
  return Function(std::move(call), context).evaluate();
}

Value::List sweep_values(const Override& swept, const std::vector<std::string>& group_options) {
  const Sweep& sweep = *swept.sweep;
  if (sweep.kind == Sweep::Kind::kInterval) {
    swept.refuse(fmt::format("'{}' is swept over an interval, which has no steps", swept.key),
                 "use range(START,STOP,STEP), or list the values");
  }
  Value::List values;
  if (sweep.kind == Sweep::Kind::kGlob) {
    for (const std::string& name : group_options) {
      if (matches_any(sweep.values[0], name) && !matches_any(sweep.values[1], name)) {
        values.emplace_back(name);
      }
    }
  } else {
    values = sweep.kind == Sweep::Kind::kRange ? range_values(swept) : sweep.values;
  }
  if (sweep.shuffled) shuffle(values);
  return values;
}

void check_job_count(size_t count, const Override& swept) {
  if (count <= kMaxJobs) return;
  swept.refuse(fmt::format("the sweep goes past the limit of {} jobs", kMaxJobs),
               "sweep over fewer values");
}

}  // namespace fairtrain::config
