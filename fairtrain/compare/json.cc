#include "fairtrain/compare/json.h"

#include <cmath>

#include "fairtrain/base/printable.h"

namespace fairtrain::compare {
namespace {

using config::Value;

/// JSON has no infinity or NaN, so an option with such a value becomes text.
Value with_finite_numbers(Value value) {
  if (const auto* number = value.get<double>(); number != nullptr && !std::isfinite(*number)) {
    return Value(to_text(value));
  }
  if (auto* items = value.get<Value::List>()) {
    for (Value& item : *items) item = with_finite_numbers(item);
  }
  return value;
}

Value run_object(const Run& run, int64_t rank, const std::vector<std::string>& keys) {
  Value::Map options;
  for (const std::string& key : keys) {
    const Value* value = run.options.find(key);
    if (value != nullptr) options.emplace_back(key, with_finite_numbers(*value));
  }
  return Value(Value::Map{{"rank", run.best ? Value(rank) : Value()},
                          {"run", Value(run.folder)},
                          {"status", Value(run.status)},
                          {"updates", Value(run.updates)},
                          {"best", run.best ? Value(run.best->value) : Value()},
                          {"at_update", run.best ? Value(run.best->update) : Value()},
                          {"options", Value(std::move(options))}});
}

}  // namespace

std::string as_json(const std::vector<Leaderboard>& boards) {
  Value::List tables;
  for (const Leaderboard& board : boards) {
    Value::List runs;
    for (const Run& run : board.runs) runs.push_back(run_object(run, runs.size() + 1, board.keys));
    tables.emplace_back(Value::Map{{"metric", Value(board.score().metric)},
                                   {"subset", Value(board.score().subset)},
                                   {"maximize", Value(board.score().maximize)},
                                   {"runs", Value(std::move(runs))}});
  }
  return printable_json(to_json(Value(Value::Map{{"tables", Value(std::move(tables))}}))) + '\n';
}

}  // namespace fairtrain::compare
