#include "core/power.h"

#include <gtest/gtest.h>

#include <fstream>

#include "core/scratch_folder.h"

namespace flatout {
namespace {

TEST(Power, AJetsonsModeAndClocksAreRead) {
  const ScratchFolder root;
  const auto put = [&](const std::string& name, const char* text) {
    create_directories((root.path() / name).parent_path());
    std::ofstream(root.path() / name) << text;
  };
  EXPECT_EQ(read_power_state(root.path()).mode, "");
  put("var/lib/nvpmodel/status", "pmode:0000 fmode:quiet");
  put("etc/nvpmodel.conf", "< POWER_MODEL ID=10 NAME=MODE_30W >\n< POWER_MODEL ID=0 NAME=MAXN >\n");
  put("sys/class/devfreq/17000000.gpu/cur_freq", "612000000\n");
  put("sys/class/devfreq/17000000.gpu/max_freq", "1300000000\n");
  put("sys/devices/system/cpu/cpufreq/policy0/scaling_cur_freq", "1510000\n");
  const PowerState state = read_power_state(root.path());
  EXPECT_EQ(state.mode, "MAXN");
  ASSERT_EQ(state.clocks.size(), 2);
  EXPECT_EQ(state.clocks[0].mhz, 1510);
  EXPECT_EQ(state.clocks[1].mhz, 612);
  EXPECT_EQ(state.clocks[1].most_mhz, 1300);
}

}  // namespace
}  // namespace flatout
