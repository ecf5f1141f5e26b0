#include "fairtrain/inference/text_lines.h"

#include <algorithm>
#include <utility>

#include <c10/core/GradMode.h>

#include "fairtrain/base/files.h"
#include "fairtrain/base/interruption.h"
#include "fairtrain/base/printable.h"

namespace fairtrain::inference {

std::vector<config::Value> answer_in_batches(std::vector<tasks::TokenRow> lines,
                                             const Answerer& answer,
                                             const data::BatchLimits& limits) {
  using config::Value;
  const c10::NoGradGuard no_gradients;
  std::vector<int64_t> order, sizes;
  for (const tasks::TokenRow& row : lines) {
    if (!row.empty()) order.push_back(std::ssize(sizes));
    sizes.push_back(std::ssize(row));
  }
  std::ranges::stable_sort(order, {}, [&](int64_t line) { return sizes[line]; });
  std::vector<Value> answers(lines.size(), Value(Value::Map{{"text", Value(std::string())}}));
  for (const data::Microbatch& batch : data::batch_by_size(order, sizes, limits)) {
    check_interruption();
    std::vector<tasks::TokenRow> sources;
    for (const int64_t line : batch) sources.push_back(std::move(lines[line]));
    std::vector<Value> found = answer(sources);
    for (size_t row = 0; row < batch.size(); ++row) answers[batch[row]] = std::move(found[row]);
  }
  return answers;
}

void TextLines::run(LineEncoder encoder, const Answerer& answer,
                    const std::function<void(std::string_view)>& print) const {
  using config::Value;

  std::vector<tasks::TokenRow> waiting;
  const auto flush = [&] {
    std::string lines;
    for (const Value& one : answer_in_batches(std::exchange(waiting, {}), answer, limits))
      lines += (json ? printable_json(to_json(one))
                     : as_field(to_text(*one.child("text")), to_terminal)) +
               '\n';
    print(lines);
  };
  const auto take = [&](std::string_view line, int64_t number) {
    waiting.push_back(
        encoder.encode(line, fmt::format("{}:{}", file == "-" ? "standard input" : file, number)));
    if (std::ssize(waiting) >= buffer_size) flush();
  };
  if (file == "-") {
    for_each_input_line(take);
  } else {
    for_each_line(file, take);
  }
  flush();
  encoder.log_warnings();
}

}  // namespace fairtrain::inference
