#include "core/units.h"

#include <gtest/gtest.h>

#include "core/error.h"

namespace flatout {
namespace {

TEST(Units, MemoryIsReadAsPeopleTypeIt) {
  for (const char* text : {"1.5G", "1.5g", "1.5 GB", "1.5GiB", "1.5Gi", "1536M", "1536mb"}) {
    EXPECT_EQ(parse_bytes(text), 1536 * kMegabyte) << text;
  }
}

TEST(Units, MemoryThatWouldBeAGuessIsRefused) {
  for (const char* text :
       {"", "512", "G", "-1G", "0M", "1,5G", "nanG", "infG", "2X", "99999999T"}) {
    EXPECT_THROW(parse_bytes(text), UsageError) << text;
  }
}

TEST(Units, SizesAreWidthFirst) {
  EXPECT_EQ(parse_size("6000x4000"), (Size{4000, 6000}));
  EXPECT_EQ(parse_size("512"), (Size{512, 512}));
  EXPECT_EQ(format_size({4000, 6000}), "6000x4000");
  for (const char* text : {"", "x", "0", "12x", "1x2x3", "-4x4", "99999999999999999999"}) {
    EXPECT_THROW(parse_size(text), UsageError) << text;
  }
}

TEST(Units, LongTimesAreInMinutesAndHours) {
  EXPECT_EQ(format_seconds(0.123), "0.12 s");
  EXPECT_EQ(format_seconds(59.9), "1 min 00 s");
  EXPECT_EQ(format_seconds(7500), "2 h 05 min");
}

TEST(Units, ReadsTimesAndShares) {
  EXPECT_EQ(parse_seconds("30"), 30);
  EXPECT_EQ(parse_seconds("500 ms"), 0.5);
  EXPECT_EQ(parse_seconds("2MIN"), 120);
  EXPECT_EQ(parse_share("5%"), 0.05);
  EXPECT_EQ(parse_share("0.05"), 0.05);
  for (const char* text : {"", "0", "-1s", "inf", "3 days"}) {
    EXPECT_THROW(parse_seconds(text), UsageError) << text;
  }
}

TEST(Units, TakesShortRangesWholeAndSamplesLongOnes) {
  EXPECT_EQ(parse_counts("4, 1..3,2", 99), (std::vector<int64_t>{1, 2, 3, 4}));
  EXPECT_EQ(parse_counts("5..40", 99), (std::vector<int64_t>{5, 6, 8, 12, 16, 24, 32, 40}));
  for (const char* text : {"1,", "1..", "1..100", "1-4"}) {
    EXPECT_THROW(parse_counts(text, 99), UsageError) << text;
  }
}

}  // namespace
}  // namespace flatout
