#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>

#include "fairtrain/base/error.h"
#include "fairtrain/base/interruption.h"

namespace fairtrain::v1 {

/// The lock by which calls on one model take turns. Waiting for it can be interrupted.
class Turn {
 public:
  void lock() {
    if (holder_ == std::this_thread::get_id()) {
      throw UserError({.what = "this model was called from within one of its own calls",
                       .fix = "do not use it in a signal handler or an InterruptCheck"});
    }
    while (!mutex_.try_lock_for(std::chrono::milliseconds(50))) check_interruption();
    holder_ = std::this_thread::get_id();
  }

  void unlock() {
    holder_ = std::thread::id();
    mutex_.unlock();
  }

 private:
  std::timed_mutex mutex_;
  std::atomic<std::thread::id> holder_;
};

}  // namespace fairtrain::v1
