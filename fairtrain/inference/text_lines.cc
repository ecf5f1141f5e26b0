#include "fairtrain/inference/text_lines.h"

#include <algorithm>

#include <c10/core/GradMode.h>

#include "fairtrain/base/files.h"
#include "fairtrain/base/printable.h"

namespace fairtrain::inference {

void TextLines::run(LineEncoder& encoder, const Answerer& answer,
                    const std::function<void(std::string_view)>& print) const {
  using config::Value;
  const c10::NoGradGuard no_gradients;
  std::vector<tasks::TokenRow> waiting;
  const auto flush = [&] {
    std::vector<int64_t> order, sizes;
    for (const tasks::TokenRow& row : waiting) {
      if (!row.empty()) order.push_back(std::ssize(sizes));
      sizes.push_back(std::ssize(row));
    }
    std::ranges::stable_sort(order, {}, [&](int64_t line) { return sizes[line]; });
    std::vector<Value> answers(waiting.size(), Value(Value::Map{{"text", Value(std::string())}}));
    for (const data::Microbatch& batch : data::batch_by_size(order, sizes, limits)) {
      std::vector<tasks::TokenRow> sources;
      for (const int64_t line : batch) sources.push_back(std::move(waiting[line]));
      std::vector<Value> found = answer(sources);
      for (size_t row = 0; row < batch.size(); ++row) answers[batch[row]] = std::move(found[row]);
    }
    std::string lines;
    for (const Value& one : answers)
      lines += (json ? printable_json(to_json(one))
                     : as_field(to_text(*one.child("text")), to_terminal)) +
               '\n';
    print(lines);
    waiting.clear();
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
