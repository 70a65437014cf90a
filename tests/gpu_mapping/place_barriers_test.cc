#include "passes/gpu/place_barriers.h"

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "passes/testing.h"

namespace polyloom::gpu {
namespace {

// Expects the barriers of `steps`, which is the body of a kernel, to come back
// once they are removed.
void ExpectBarriers(std::string_view steps) {
  const std::string graph = absl::StrCat(
      R"(
      inout x: int32[8]
      inout y: int32[8]
      local s: int32[8] shared
      local own: int32[8] per_thread
      map b in 0:1 grid local(s, own) {
      )",
      absl::StrReplaceAll(steps,
                          {{"<", "map t in 0:8 thread {\n"}, {">", "\n}"}}),
      "\n}");
  EXPECT_EQ(After(PlaceBarriers, absl::StrReplaceAll(graph, {{"barrier", ""}})),
            ToText(Parse(graph)));
}

TEST(PlaceBarriersTest, SeparatesWritesFromAllOtherAccesses) {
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

TEST(PlaceBarriersTest, LooksAtTheNextIteration) {
  ExpectBarriers(R"(
    loop i in 0:3 step 1 {
      barrier
      <s[t] = x[t]>
      barrier
      <own[t] = s[7 - t]>
    })");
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
