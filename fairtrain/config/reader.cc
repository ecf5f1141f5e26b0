#include <algorithm>
#include <map>

#include "fairtrain/base/random.h"
#include "fairtrain/config/fairseq/options.h"
#include "fairtrain/config/reader_state.h"
#include "fairtrain/config/section.h"

namespace fairtrain::config {
namespace {

std::string plain_spelling(std::string_view path) {
  while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  while (path.starts_with("./")) path.remove_prefix(2);
  return std::string(path);
}

}  // namespace

ReaderState::ReaderState(Value tree, Reader::Unknown policy)
    : config(std::move(tree)),
      defaults(fairseq_defaults(config)),
      unknown(policy),
      resolver(config, &defaults) {}

ReaderState::Declared* ReaderState::find(std::string_view key) {
  for (Declared& option : declared) {
    if (option.info.key == key) return &option;
  }
  return nullptr;
}

void ReaderState::report(const std::string& key, const Problem& problem) {
  if (!key.empty() && !refused.insert(key).second) return;
  const auto same = [&problem](const Problem& known) { return known.what == problem.what; };
  if (std::none_of(problems.begin(), problems.end(), same)) problems.push_back(problem);
}

Reader::Reader(Value config, Unknown unknown)
    : state_(std::make_shared<ReaderState>(std::move(config), unknown)) {}

Reader Reader::describing() {
  Reader reader(Value(Value::Map{}), Unknown::kIgnore);
  reader.state_->describing = true;
  return reader;
}

Section Reader::section(std::string_view path) const { return {state_, std::string(path)}; }

std::vector<OptionInfo> Reader::options() const {
  std::vector<OptionInfo> options;
  options.reserve(state_->declared.size());
  for (const auto& option : state_->declared) options.push_back(option.info);
  return options;
}

std::vector<std::string> Reader::finish() const {
  Findings findings;
  if (state_->unknown == Unknown::kCheck) findings = judge_undeclared(*state_);
  // Unknown keys come first: a typo is often why a value is missing.
  std::vector<Problem>& problems = findings.problems;
  problems.insert(problems.end(), state_->problems.begin(), state_->problems.end());
  if (!problems.empty()) throw UserError::all(std::move(problems));
  return std::move(findings.notices);
}

Value Reader::effective() const {
  Value tree{Value::Map()};
  for (const auto& option : state_->declared) tree.set(option.info.key, option.in_force);
  return tree;
}

std::string Reader::digest() const {
  // Sorted, so that the order of declarations does not matter.
  std::map<std::string, std::string> values;
  for (const auto& option : state_->declared) {
    if (option.info.incidental || option.in_force == option.info.fallback) continue;
    values[option.info.key] = to_json(
        option.info.is_path ? Value(plain_spelling(to_text(option.in_force))) : option.in_force);
  }
  RandomKey hash(0);
  for (const auto& [key, value] : values) hash = hash.child(key).child(value);
  return fmt::format("{:08x}", hash.bits() >> 32U);
}

}  // namespace fairtrain::config
