#include "fairtrain/base/interruption.h"

#include <utility>

namespace fairtrain {
namespace {

std::function<bool()>& interruption_test() {
  thread_local std::function<bool()> wanted;
  return wanted;
}

}  // namespace

std::function<bool()> exchange_interruption_test(std::function<bool()> wanted) {
  return std::exchange(interruption_test(), std::move(wanted));
}

void check_interruption() {
  // A copy, since the test may run code that sets another one meanwhile.
  const std::function<bool()> wanted = interruption_test();
  if (wanted && wanted()) throw Interrupted();
}

}  // namespace fairtrain
