#include "fairtrain/config/limits.h"

#include "fairtrain/base/error.h"

namespace fairtrain::config {

void CopyBudget::spend(const Value& value, size_t depth, const std::string& where) {
  check_nesting(depth, where);
  if (const auto* text = value.get<std::string>()) bytes_ += text->size();
  if (++values_ > kMaxCopies || bytes_ > kMaxBytes) {
    throw UserError({
        .what = fmt::format("aliases or interpolations expand past the limit of {} values or {} MB",
                            kMaxCopies, kMaxMegabytes),
        .where = where,
        .fix = "look for copies of values that are themselves made of copies",
    });
  }
  if (const auto* list = value.get<Value::List>()) {
    for (const Value& item : *list) spend(item, depth + 1, where);
  } else if (const auto* map = value.get<Value::Map>()) {
    for (const auto& [key, item] : *map) {
      bytes_ += key.size();
      spend(item, depth + 1, where);
    }
  }
}

void check_nesting(size_t depth, const std::string& where) {
  if (depth <= kMaxNesting) return;
  throw UserError({
      .what = fmt::format("nesting goes past the limit of {} levels", kMaxNesting),
      .where = where,
      .fix = "flatten it",
  });
}

}  // namespace fairtrain::config
