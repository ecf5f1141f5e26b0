#pragma once

#include <gmock/gmock.h>

#include "fairtrain/base/child.h"
#include "fairtrain/base/log.h"

namespace fairtrain::distributed {

/// Runs `program` in a new process, which has no threads yet and so may fork, and checks its exit
/// status and its stderr, to which the log goes too.
inline void expect_outcome(const std::function<int()>& program, int status,
                           const ::testing::Matcher<const std::string&>& output) {
  ::testing::FLAGS_gtest_death_test_style = "threadsafe";
  const auto run = [&] {
    log::set_console(log::Console::kStderr);
    exit_now(program());
  };
  EXPECT_EXIT(run(), ::testing::ExitedWithCode(status), output);
}

}  // namespace fairtrain::distributed
