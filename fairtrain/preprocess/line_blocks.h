#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <future>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "fairtrain/base/files.h"

namespace fairtrain::preprocess {

/// Consecutive lines of a text file.
struct LineBlock {
  int64_t first_number = 1;
  std::vector<std::string> lines;
};

/// Calls `work` on each block of the file's lines, on up to `threads` threads at once, and hands
/// the results to `take` in the file's order. Memory does not grow with the file.
template <class Work, class Take>
void map_line_blocks(const std::filesystem::path& file, int64_t threads, const Work& work,
                     const Take& take) {
  constexpr size_t kBlockBytes = size_t{1} << 19U;
  std::deque<std::future<std::invoke_result_t<Work, const LineBlock&>>> running;
  const auto wait_until_running = [&](int64_t most) {
    for (; std::ssize(running) > most; running.pop_front()) take(running.front().get());
  };
  LineBlock block;
  size_t bytes = 0;
  const auto start = [&](int64_t next_number) {
    wait_until_running(threads - 1);
    running.push_back(
        std::async(std::launch::async, [&work, own = std::move(block)] { return work(own); }));
    block = {.first_number = next_number};
    bytes = 0;
  };
  for_each_line(file, [&](std::string_view line, int64_t number) {
    block.lines.emplace_back(line);
    bytes += line.size() + sizeof(std::string);
    if (bytes >= kBlockBytes) start(number + 1);
  });
  start(0);
  wait_until_running(0);
}

}  // namespace fairtrain::preprocess
