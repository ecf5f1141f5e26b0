#include "fairtrain/base/machine.h"

#include "tests/support/files.h"

namespace fairtrain {
namespace {

TEST(FreeHostBytes, IsTheLeastOfTheMachineAndOfEachGroupAboveTheProcess) {
  const testing::TempFolder root;
  root.write("proc/meminfo", "MemTotal: 100 kB\nMemAvailable: 50 kB\n");
  EXPECT_EQ(free_host_bytes(root.path()), 50 * 1024);

  root.write("proc/self/cgroup", "0::/job/step\n");
  root.write("sys/fs/cgroup/job/step/memory.max", "max\n");
  root.write("sys/fs/cgroup/job/step/memory.current", "900\n");
  root.write("sys/fs/cgroup/job/memory.max", "5000\n");
  root.write("sys/fs/cgroup/job/memory.current", "1000\n");
  root.write("sys/fs/cgroup/job/memory.stat", "anon 700\ninactive_file 200\nactive_file 100\n");
  EXPECT_EQ(free_host_bytes(root.path()), 4300);

  root.write("proc/self/cgroup", "5:cpu:/job\n4:memory:/old\n");
  root.write("sys/fs/cgroup/memory/old/memory.limit_in_bytes", "3000\n");
  root.write("sys/fs/cgroup/memory/old/memory.usage_in_bytes", "500\n");
  EXPECT_EQ(free_host_bytes(root.path()), 2500);
}

TEST(DescribeBytes, ChangesUnitBeforeItWouldRoundToAThousand) {
  constexpr int64_t kMebibyte = 1 << 20;
  EXPECT_EQ(describe_bytes(999 * kMebibyte), "999 MiB");
  EXPECT_EQ(describe_bytes(1000 * kMebibyte - 1), "0.98 GiB");
}

}  // namespace
}  // namespace fairtrain
