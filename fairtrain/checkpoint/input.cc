#include "fairtrain/checkpoint/input.h"

#include <utility>
#include <vector>

namespace fairtrain::checkpoint {

void fail_damaged(std::string_view reason) {
  throw UserError({.what = fmt::format("the checkpoint is damaged: {}", reason),
                   .fix = "copy or download it again, or use an earlier checkpoint"});
}

void fail_unsupported(std::string_view thing) {
  throw UserError(
      {.what = fmt::format("the checkpoint holds {}, which fairtrain cannot read", thing),
       .fix = "load it with PyTorch and save a dictionary of plain tensors with torch.save"});
}

UserError placed_at(const UserError& error, const std::filesystem::path& file) {
  std::vector<Problem> problems = error.problems();
  for (Problem& problem : problems) {
    if (problem.where.empty()) problem.where = file.string();
  }
  return UserError::all(std::move(problems));
}

void Input::require(uint64_t count) const {
  if (count > left_) {
    fail_damaged(fmt::format("it is cut short, with {} bytes left where {} belong", left_, count));
  }
}

void Input::read(void* destination, uint64_t count) {
  require(count);
  if (!stream_.read(static_cast<char*>(destination), static_cast<std::streamsize>(count))) {
    fail_damaged("reading it failed part way");
  }
  left_ -= count;
}

std::string Input::bytes(uint64_t count) {
  require(count);
  std::string content(count, '\0');
  read(content.data(), count);
  return content;
}

int64_t checked_product(int64_t a, int64_t b) {
  int64_t product = 0;
  if (a < 0 || b < 0 || __builtin_mul_overflow(a, b, &product)) {
    fail_damaged(fmt::format("it has an impossible size, {} x {}", a, b));
  }
  return product;
}

int64_t checked_sum(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (a < 0 || b < 0 || __builtin_add_overflow(a, b, &sum)) {
    fail_damaged(fmt::format("it has an impossible size, {} + {}", a, b));
  }
  return sum;
}

}  // namespace fairtrain::checkpoint
