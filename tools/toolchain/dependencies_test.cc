// Checks that each third-party library compiles, links and loads.

#include <string>

#include "CLI/Version.hpp"
#include "absl/container/flat_hash_map.h"
#include "absl/log/check.h"
#include "benchmark/benchmark.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "isl/version.h"
#include "nlohmann/json.hpp"
#include "zip.h"

namespace polyloom {
namespace {

TEST(DependenciesTest, AbseilWorksWithAssertionsOn) {
  absl::flat_hash_map<std::string, int> map;
  for (int i = 0; i < 100; ++i) map[std::to_string(i)] = i;
  EXPECT_EQ(map.at("42"), 42);
  EXPECT_DEATH(DCHECK(map.empty()), "map.empty");
}

TEST(DependenciesTest, LibrariesAnswer) {
  EXPECT_THAT(isl_version(), testing::HasSubstr("IMath-32"));
  EXPECT_STREQ(zip_libzip_version(), LIBZIP_VERSION);
  EXPECT_GT(benchmark::CPUInfo::Get().num_cpus, 0);
}

}  // namespace
}  // namespace polyloom
