#include "compiler/cache/cache.h"

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "codegen/library/digest.h"
#include "compiler/cache/key.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/support/cancellation.h"
#include "sdfg/support/testing.h"

namespace polyloom {
namespace {

namespace fs = std::filesystem;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::SizeIs;

constexpr int64_t kCount = 1 << 16;
constexpr int64_t kWeightBytes = 4 * kCount;

// Only the last element of the weight depends on `last`.
Sdfg Scale(float last, bool adds = false) {
  std::vector<float> elements(kCount, 1);
  elements.back() = last;
  Sdfg sdfg;
  Builder builder(sdfg);
  const Tensor x = builder.Input("x", DType::kFloat32, {kCount});
  const Tensor w = builder.Constant("w", Array::Of({kCount}, elements));
  CHECK_OK(builder.Output("y", adds ? x + w : x * w));
  return sdfg;
}

class CacheTest : public testing::Test {
 protected:
  // Whether Scale(last) had to be compiled. Checks what it computes.
  bool Compiles(float last) {
    bool compiled = false;
    const CompileOptions options = {
        .progress = [&](std::string_view) { compiled = true; },
        .remark =
            [&](const Remark& remark) {
              remarks_.push_back(remark.ToString());
            }};
    const Program program =
        CompileCached(Scale(last), options, cache_).value().Load().value();
    std::vector inputs = {Array::Of({kCount}, std::vector<float>(kCount, 2))};
    const std::vector outputs = program.Run(absl::MakeSpan(inputs)).value();
    EXPECT_EQ(outputs[0].elements<float>().back(), 2 * last);
    return compiled;
  }

  std::vector<fs::path> Files(std::string_view extension) const {
    std::vector<fs::path> files;
    for (const auto& file : fs::directory_iterator(cache_.folder)) {
      if (file.path().extension() == extension) files.push_back(file);
    }
    return files;
  }

  Cache cache_ = {
      .folder = fs::path(testing::TempDir()) /
                testing::UnitTest::GetInstance()->current_test_info()->name(),
      .most_bytes = 100 * kWeightBytes};
  std::vector<std::string> remarks_;
};

TEST_F(CacheTest, CompilesOnceForEachWeight) {
  EXPECT_TRUE(Compiles(3));
  EXPECT_FALSE(Compiles(3));
  EXPECT_TRUE(Compiles(4));
  EXPECT_FALSE(Compiles(3));
  EXPECT_EQ(fs::status(cache_.folder).permissions(), fs::perms::owner_all);
}

TEST_F(CacheTest, EachOptionHasItsOwnKey) {
  const std::vector<CompileOptions> variants = {
      {},
      {.target = TargetKind::kCuda, .gpu = "sm_80"},
      {.target = TargetKind::kCuda, .gpu = "sm_90"},
      {.target = TargetKind::kCuda,
       .gpu = "sm_90",
       .vendor_libraries = VendorLibraries::kOff},
      {.target = TargetKind::kCuda, .gpu = "sm_90", .tf32_products = true},
      {.target = TargetKind::kCuda, .gpu = "sm_90", .tf32_convolutions = true},
      {.target = TargetKind::kCuda, .gpu = "sm_90", .vendor_relu = true},
      {.optimize = false},
      {.float_mode = FloatMode::kStrict},
      {.cpu = "x86-64-v2"},
      {.threads = 3},
      {.name = "other"},
      {.metadata = "other"},
      {.wants_all_remarks = true}};
  std::set keys = {CacheKey(Scale(3, /*adds=*/true), {}).value()};
  for (const CompileOptions& options : variants) {
    keys.insert(CacheKey(Scale(3), options).value());
  }
  EXPECT_THAT(keys, SizeIs(variants.size() + 1));
}

TEST_F(CacheTest, RepeatsTheRemarksOfTheCompile) {
  std::vector<Remark> heard;
  const CompileOptions options = {
      .remark = [&](const Remark& remark) { heard.push_back(remark); },
      .wants_all_remarks = true};
  ASSERT_OK(CompileCached(Scale(3), options, cache_));
  const std::vector<Remark> first = std::exchange(heard, {});
  ASSERT_OK(CompileCached(Scale(3), options, cache_));
  EXPECT_FALSE(first.empty());
  EXPECT_TRUE(heard == first);
}

TEST_F(CacheTest, EntriesShareEqualWeights) {
  ASSERT_OK(CompileCached(Scale(3), {}, cache_));
  ASSERT_OK(CompileCached(Scale(3), {.name = "other"}, cache_));
  EXPECT_THAT(Files(".entry"), SizeIs(2));
  EXPECT_THAT(Files(".weights"), SizeIs(1));
}

TEST_F(CacheTest, RebuildsWhatIsDamaged) {
  ASSERT_TRUE(Compiles(3));
  for (const std::string_view extension : {".entry", ".weights"}) {
    const fs::path file = Files(extension).at(0);
    std::fstream(file).seekp(-2, std::ios::end).put('\x7f');
    EXPECT_TRUE(Compiles(3));
    fs::resize_file(file, fs::file_size(file) / 2);
    EXPECT_TRUE(Compiles(3));
    fs::resize_file(file, 0);
    EXPECT_TRUE(Compiles(3));
    fs::remove(file);
    EXPECT_TRUE(Compiles(3));
    EXPECT_FALSE(Compiles(3));
  }
}

TEST_F(CacheTest, DropsWhatWasUsedLongestAgo) {
  cache_.most_bytes = 3 * kWeightBytes - 1;
  ASSERT_TRUE(Compiles(3));
  const fs::path unfinished = cache_.folder / ".polyloom-1-2";
  std::ofstream(unfinished) << "as after a kill";
  const fs::path foreign = cache_.folder / "yolo.weights";
  std::ofstream(foreign) << "the user's own";
  ASSERT_TRUE(Compiles(4));
  ASSERT_FALSE(Compiles(3));
  ASSERT_TRUE(Compiles(5));
  EXPECT_TRUE(fs::remove(foreign));
  EXPECT_THAT(Files(".weights"), SizeIs(2));
  EXPECT_FALSE(fs::exists(unfinished));
  EXPECT_FALSE(Compiles(3));
  EXPECT_TRUE(Compiles(4));
}

TEST_F(CacheTest, LeavesOutWhatCannotFit) {
  cache_.most_bytes = kWeightBytes;
  EXPECT_TRUE(Compiles(3));
  EXPECT_TRUE(fs::is_empty(cache_.folder));
  EXPECT_THAT(remarks_, Contains(HasSubstr("larger than the whole cache")));
}

TEST_F(CacheTest, ALibraryOutlastsItsFiles) {
  ASSERT_TRUE(Compiles(3));
  const LibraryFiles library = CompileCached(Scale(3), {}, cache_).value();
  fs::remove_all(cache_.folder);
  EXPECT_OK(library.Load());
}

TEST_F(CacheTest, ALibraryLoadsMoreThanOnceAndThenHoldsNoFile) {
  const auto open_files = [] {
    return std::ranges::distance(fs::directory_iterator("/proc/self/fd"));
  };
  const auto before = open_files();
  const LibraryFiles library = CompileCached(Scale(3), {}, cache_).value();
  EXPECT_OK(library.Load());
  EXPECT_OK(library.Load());
  EXPECT_EQ(open_files(), before);
}

TEST_F(CacheTest, ACancelledCompileEndsInItsStageAndStoresNothing) {
  for (int last = 1;; ++last) {
    std::stop_source stop;
    const CancellationScope scope(stop.get_token());
    int stage = 0;
    const auto count = [&](std::string_view) {
      if (++stage == last) stop.request_stop();
    };
    try {
      ASSERT_OK(CompileCached(Scale(3), {.progress = count}, cache_));
      EXPECT_EQ(stage, last - 1);
      return;
    } catch (const Cancelled&) {
      EXPECT_EQ(stage, last);
      EXPECT_TRUE(fs::is_empty(cache_.folder));
    }
  }
}

TEST_F(CacheTest, IgnoresAFolderThatOthersCanReach) {
  ASSERT_TRUE(Compiles(3));
  fs::permissions(cache_.folder, fs::perms::others_write,
                  fs::perm_options::add);
  EXPECT_TRUE(Compiles(3));
  EXPECT_THAT(remarks_, Contains(HasSubstr("other users have access")));
}

TEST_F(CacheTest, CompilesWithoutAFolder) {
  std::ofstream(cache_.folder) << "a file";
  cache_.folder /= "below";
  EXPECT_TRUE(Compiles(3));
  EXPECT_THAT(remarks_, Contains(HasSubstr("not cached")));
}

TEST_F(CacheTest, UsersRaceWithEachOtherAndWithTrimming) {
  cache_.most_bytes = 2 * kWeightBytes - 1;
  std::vector<std::jthread> users;
  users.reserve(4);
  for (int user = 0; user < 4; ++user) {
    users.emplace_back([this, user] {
      for (int i = 0; i < 4; ++i) {
        const auto last = static_cast<float>(3 + (user / 2 + i) % 2);
        const LibraryFiles library =
            CompileCached(Scale(last), {}, cache_).value();
        EXPECT_TRUE(library.weights->bytes().ends_with(
            Array::Of<float>({}, {last}).bytes()));
        EXPECT_OK(library.Load());
      }
    });
  }
}

TEST(DigestTest, IsXxh3) {
  EXPECT_EQ(Digest(""), "99aa06d3014798d86001c324468d497f");
}

TEST(CacheEnvironmentTest, NamesTheFolderAndTheBound) {
  // Bazel gives tests no home, so none of them reaches the user's cache.
  EXPECT_EQ(Cache::FromEnvironment()->most_bytes, 0);
  setenv("HOME", "/home", 1);
  EXPECT_EQ(Cache::FromEnvironment()->folder, "/home/.cache/polyloom/programs");
  setenv("POLYLOOM_CACHE", "/elsewhere", 1);
  setenv("POLYLOOM_CACHE_MEGABYTES", "2", 1);
  EXPECT_EQ(Cache::FromEnvironment()->folder, "/elsewhere/programs");
  EXPECT_EQ(Cache::FromEnvironment()->most_bytes, 2 << 20);
  setenv("POLYLOOM_CACHE_MEGABYTES", "2G", 1);
  EXPECT_THAT(Cache::FromEnvironment().status().message(), HasSubstr("'2G'"));
}

}  // namespace
}  // namespace polyloom
