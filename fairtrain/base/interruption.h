/// Lets a program that embeds fairtrain cut a model's long call short. Training has stop_signal.h.
#pragma once

#include <functional>
#include <stdexcept>

namespace fairtrain {

class Interrupted : public std::runtime_error {
 public:
  Interrupted() : std::runtime_error("the call was interrupted") {}
};

/// Sets what check_interruption() asks on this thread, and returns what it asked before. Either may
/// be empty.
std::function<bool()> exchange_interruption_test(std::function<bool()> wanted);

/// Call between pieces of work. Throws Interrupted if this thread's test says so.
void check_interruption();

}  // namespace fairtrain
