// Whichever candidates a chooser names, the loops keep their meaning.

#include <algorithm>
#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "passes/loops/optimize_loops.h"
#include "passes/testing.h"

namespace polyloom {
namespace {

using ::testing::IsSupersetOf;

// Plans for large sizes, and compares the results at small ones, once for each
// rank of candidates. Each gives other code, but for `repeats`.
void ExpectCandidatesAreRight(std::string_view loops,
                              const std::set<std::string>& varied,
                              size_t repeats = 0) {
  const Sdfg original = Parse(absl::StrCat(R"(
    symbol n in [1, 4000] typical 1000
    inout a: int64[n, n]
    inout b: int64[n, n]
  )",
                                           loops));
  const auto results = [](const Sdfg& sdfg) {
    std::vector<Array> arrays = {RandomArray(DType::kInt64, {37, 37}, 1),
                                 RandomArray(DType::kInt64, {37, 37}, 2)};
    EXPECT_OK(Interpret(sdfg, absl::MakeSpan(arrays)));
    return arrays;
  };
  const std::vector<Array> expected = results(original);
  std::set<std::string> kinds;
  std::set<std::string> texts;
  size_t ranks = 1;
  for (size_t rank = 0; rank < ranks; ++rank) {
    const auto chooser = [&](const Decision& decision) {
      kinds.insert(decision.kind);
      if (!varied.contains(decision.kind)) return std::string("unheard of");
      ranks = std::max(ranks, decision.candidates.size());
      return decision.candidates[rank % decision.candidates.size()];
    };
    Sdfg sdfg = original;
    OptimizeLoops(sdfg, {.chooser = chooser});
    EXPECT_EQ(results(sdfg), expected) << rank << "\n" << ToText(sdfg);
    texts.insert(ToText(sdfg));
    if (rank > 0) continue;
    Sdfg plain = original;
    OptimizeLoops(plain, {});
    EXPECT_EQ(ToText(sdfg), ToText(plain));
  }
  EXPECT_THAT(kinds, IsSupersetOf(varied));
  EXPECT_EQ(texts.size() + repeats, ranks);
}

TEST(LoopCandidatesTest, Product) {
  ExpectCandidatesAreRight(
      R"(
    loop i in 0:n step 1 {
      loop j in 0:n step 1 {
        loop k in 0:n step 1 {
          a[i, j] = a[i, j] + b[i, k] * b[k, j]
        }
      }
    })",
      {"register tile", "packed terms", "packed KiB", "block rows"});
}

TEST(LoopCandidatesTest, Elimination) {
  ExpectCandidatesAreRight(R"(
    loop k in 0:n step 1 {
      loop i in k + 1:n step 1 {
        loop j in k + 1:n step 1 {
          a[i, j] = a[i, j] - a[i, k] * a[k, j]
        }
      }
    })",
                           {"register tile", "block side"});
}

TEST(LoopCandidatesTest, Stencil) {
  ExpectCandidatesAreRight(R"(
    loop t in 0:n // 8 step 1 {
      loop i in 1:n - 1 step 1 {
        loop j in 1:n - 1 step 1 {
          b[i, j] = a[i - 1, j] + a[i + 1, j] - a[i, j - 1] + a[i, j + 1]
        }
      }
      loop i in 1:n - 1 step 1 {
        loop j in 1:n - 1 step 1 {
          a[i, j] = b[i, j]
        }
      }
    })",
                           {"tile of loop 0", "tile of loop 1"});
}

constexpr std::string_view kTranspose = R"(
    loop i in 0:n step 1 {
      loop j in 0:n step 1 {
        a[i, j] = a[i, j] + b[j, i]
      }
    })";

TEST(LoopCandidatesTest, Chunks) {
  ExpectCandidatesAreRight(kTranspose, {"chunk of loop 0", "chunk of loop 1"});
}

TEST(LoopCandidatesTest, NextLoop) {
  // One of the named steps is the one that the cost model takes.
  ExpectCandidatesAreRight(kTranspose, {"next loop"}, /*repeats=*/1);
}

}  // namespace
}  // namespace polyloom
