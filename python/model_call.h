#pragma once

#include <atomic>
#include <chrono>
#include <thread>

#include <nanobind/nanobind.h>

#include "fairtrain/api/v1.h"

namespace fairtrain::python {

/// Guards a model's call from Python, and releases the GIL for it. On the main thread it lets
/// signal handlers run, and one that raises, as Ctrl-C's does, ends the call. On a daemon thread
/// the call ends with SystemExit when Python exits, which would otherwise destroy LibTorch under
/// it.
class ModelCall {
 public:
  /// For `atexit`. It waits for the calls to end, but not for ever: a forked child counts those of
  /// threads that it lacks.
  static void end_all() {
    using namespace std::chrono_literals;
    exiting() = true;
    const nanobind::gil_scoped_release released;
    const auto deadline = std::chrono::steady_clock::now() + 60s;
    while (running() > 0 && std::chrono::steady_clock::now() < deadline)
      std::this_thread::sleep_for(5ms);
  }

 private:
  /// Counts the call, from before it gives up the GIL until it has that again.
  class Entry {
   public:
    Entry() {
      const nanobind::module_ threading = nanobind::module_::import_("threading");
      on_main_thread_ = threading.attr("current_thread")().is(threading.attr("main_thread")());
      if (should_end()) throw nanobind::python_error();
      ++running();
    }
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry() { --running(); }

    /// If so, it has set Python's exception.
    bool should_end() const {
      if (!on_main_thread_ && !exiting()) return false;
      const nanobind::gil_scoped_acquire gil;
      if (on_main_thread_) return PyErr_CheckSignals() != 0;
      PyErr_SetNone(PyExc_SystemExit);
      return true;
    }

   private:
    bool on_main_thread_;
  };

  static std::atomic<bool>& exiting() {
    static std::atomic<bool> flag = false;
    return flag;
  }
  static std::atomic<int>& running() {
    static std::atomic<int> calls = 0;
    return calls;
  }

  Entry entry_;
  v1::InterruptCheck check_{[this] { return entry_.should_end(); }};
  nanobind::gil_scoped_release released_;
};

}  // namespace fairtrain::python
