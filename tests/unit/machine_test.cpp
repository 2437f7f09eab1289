#include "core/machine.h"

#include <gtest/gtest.h>

#include <fstream>

#include "core/scratch_folder.h"

namespace flatout {
namespace {

namespace fs = std::filesystem;

class Container : public testing::Test {
 protected:
  void put(const fs::path& path, const char* text) const {
    fs::create_directories((root_.path() / path).parent_path());
    std::ofstream(root_.path() / path) << text;
  }
  ContainerLimits limits() const { return read_container_limits(root_.path()); }

 private:
  ScratchFolder root_;
};

TEST_F(Container, TheTightestGroupAboveTheProcessCounts) {
  put("proc/self/cgroup", "0::/pod/job\n");
  put("sys/fs/cgroup/pod/cpu.max", "150000 100000\n");
  put("sys/fs/cgroup/pod/memory.max", "max\n");
  put("sys/fs/cgroup/pod/job/cpu.max", "max 100000\n");
  put("sys/fs/cgroup/pod/job/memory.max", "1000\n");
  put("sys/fs/cgroup/pod/job/memory.current", "900\n");
  put("sys/fs/cgroup/pod/job/memory.stat", "anon 400\ninactive_file 300\nactive_file 200\n");
  EXPECT_EQ(limits().cores, 1.5);
  EXPECT_EQ(limits().free_bytes, 600);
}

TEST_F(Container, VersionOneIsFoundWhereOnlyItsOwnGroupIsMounted) {
  put("proc/self/cgroup", "5:cpu,cpuacct:/docker/abc\n4:memory:/docker/abc\n");
  put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "200000\n");
  put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "50000\n");
  put("sys/fs/cgroup/memory/memory.limit_in_bytes", "1000\n");
  put("sys/fs/cgroup/memory/memory.usage_in_bytes", "250\n");
  EXPECT_EQ(limits().cores, 4);
  EXPECT_EQ(limits().free_bytes, 750);
}

TEST_F(Container, NoLimitIsNoLimit) {
  put("proc/self/cgroup", "1:cpu:/\n0::/\n");
  put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  put("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_FALSE(limits().cores);
  EXPECT_FALSE(limits().free_bytes);
}

}  // namespace
}  // namespace flatout
