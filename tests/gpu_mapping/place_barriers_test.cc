#include "passes/gpu/place_barriers.h"

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "passes/testing.h"

namespace polyloom::gpu {
namespace {

// Expects the barriers of `steps`, which is the body of a kernel, to come back
// once they are removed, all of them or all but the first.
void ExpectBarriers(std::string_view steps, bool keeps_first = false) {
  const std::string graph = absl::StrCat(
      R"(
      inout x: int32[8]
      inout y: int32[8]
      local s: int32[8] shared
      local ring: int32[4, 8] shared
      local own: int32[8] per_thread
      map b in 0:1 grid local(s, ring, own) {
      )",
      absl::StrReplaceAll(
          steps,
          {{"<", "map t in 0:8 thread {\n"}, {">", "\n}"}, {">=", ">="}}),
      "\n}");
  const size_t kept = keeps_first ? graph.find("barrier") + 1 : 0;
  const std::string bare =
      graph.substr(0, kept) +
      absl::StrReplaceAll(graph.substr(kept), {{"barrier", ""}});
  EXPECT_EQ(After(PlaceBarriers, bare), ToText(Parse(graph)));
}

TEST(PlaceBarriersTest, SeparatesWritesFromOtherThreadsAccesses) {
  ExpectBarriers(R"(
    <s[t] = x[t]>
    <own[t] = x[7 - t]>
    barrier
    <y[t] = s[7 - t] + own[t]>
    <x[t] = own[t]>
    barrier
    <s[t] = own[t]>
    barrier
    <s[7 - t] = own[t]>)");
}

TEST(PlaceBarriersTest, LetsAThreadReadWhatItWrote) {
  ExpectBarriers(R"(
    <s[7 - t] = x[t]>
    <x[t] = s[7 - t]>
    loop i in 0:3 step 1 {
      <s[7 - t] = s[7 - t] + x[t]>
    })");
}

TEST(PlaceBarriersTest, LooksAtTheNextIteration) {
  ExpectBarriers(R"(
    loop i in 0:3 step 1 {
      barrier
      <s[t] = x[t]>
      barrier
      <own[t] = s[7 - t]>
    })");
}

TEST(PlaceBarriersTest, LooksAtAllLaterIterations) {
  ExpectBarriers(R"(
    loop i in 0:9 step 1 {
      barrier
      <ring[i % 4, t] = x[t]>
      <own[t] = ring[(i + 2) % 4, 7 - t]>
    })");
  ExpectBarriers(R"(
    loop i in 8:-1 step -1 {
      barrier
      <ring[i % 4, t] = ring[(i + 2) % 4, 7 - t]>
    })");
}

TEST(PlaceBarriersTest, TellsTheSlotsOfARingApart) {
  constexpr std::string_view kRing = R"(
    loop i in 0:9 step 1 {
      FIRST
      let slot in 0:4 = index(i % 4)
      if x[0] == 0:int32 {
        <ring[slot, (t * 5 + i // 3) % 8] = x[t]>
      }
      SECOND
      <own[t] = ring[(i + AHEAD) % 4, (t // 2 + 3 * (t % 2)) % 8]>
    })";
  ExpectBarriers(
      absl::StrReplaceAll(
          kRing, {{"FIRST", "barrier"}, {"SECOND", ""}, {"AHEAD", "1"}}),
      /*keeps_first=*/true);
  ExpectBarriers(
      absl::StrReplaceAll(
          kRing, {{"FIRST", "barrier"}, {"SECOND", "barrier"}, {"AHEAD", "4"}}),
      /*keeps_first=*/true);
  ExpectBarriers(absl::StrReplaceAll(kRing, {{"FIRST", "sync slot_free 0"},
                                             {"SECOND", "sync slot_full 0"},
                                             {"AHEAD", "4"}}));
}

TEST(PlaceBarriersTest, KnowsOnlyThisIterationsValueOfALet) {
  ExpectBarriers(R"(
    loop i in 0:3 step 1 {
      let at in 0:8 = int64(x[i])
      barrier
      <s[(at + t) % 8] = x[t]>
      <y[t] = s[(at + t) % 8]>
    })");
}

TEST(PlaceBarriersTest, KnowsThatTheFirstLaneWritesAReduction) {
  constexpr std::string_view kSum = R"(
    map w in 0:2 warp, l in 0:32 thread {
      if holds(LANE - l >= 0 && l - LANE >= 0) {
        s[w] = 0:int32
      }
    }
    FIRST
    map w in 0:2 warp, l in 0:32 thread {
      s[w] add= x[l % 8]
    }
    barrier
    map w in 0:2 warp, l in 0:32 thread {
      if holds(7 - l >= 0) {
        ring[w, l % 8] = s[w]
      }
    })";
  ExpectBarriers(absl::StrReplaceAll(kSum, {{"LANE", "0"}, {"FIRST", ""}}));
  ExpectBarriers(
      absl::StrReplaceAll(kSum, {{"LANE", "1"}, {"FIRST", "barrier"}}));
}

TEST(PlaceBarriersTest, CountsOnNoBarrierThatMayBeSkipped) {
  ExpectBarriers(R"(
    <s[t] = x[t]>
    if y[0] == 0:int32 {
      barrier
      <own[t] = s[0]>
    }
    barrier
    <own[t] = s[1]>)");
}

TEST(PlaceBarriersTest, ProtectsConditionsAndLets) {
  ExpectBarriers(R"(
    <s[t] = 0:int32>
    barrier
    while s[0] != 3:int32 {
      barrier
      <s[t] = s[t] + 1:int32>
      barrier
    }
    <x[t] = 1:int32>
    barrier
    let at in 0:8 = int64(x[0])
    <y[t] = s[at]>)");
}

}  // namespace
}  // namespace polyloom::gpu
