#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "passes/polyhedral/alignment.h"
#include "passes/polyhedral/apply_plan.h"
#include "passes/polyhedral/check_plan.h"
#include "passes/polyhedral/compute_at.h"
#include "passes/polyhedral/satisfiable.h"
#include "passes/testing.h"

namespace polyloom {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

std::vector<Nest> NestsOf(const Sdfg& sdfg) {
  std::vector<Nest> nests;
  for (const Node& node : sdfg.body) nests.push_back(AsNest(node).value());
  return nests;
}

// Applies a plan to all nests, with all temporaries as scratch, and compares
// the results.
absl::StatusOr<std::string> Apply(std::string_view text, const LoopPlan& plan,
                                  FloatMode mode = FloatMode::kRelaxed) {
  Sdfg sdfg = Parse(text);
  const std::vector<Array> expected = Results(sdfg);
  std::vector<ContainerId> scratch = sdfg.ContainerIds();
  std::erase_if(scratch, [&](ContainerId id) {
    return sdfg[id].role != Role::kTemporary;
  });
  ASSIGN_OR_RETURN(sdfg.body,
                   ApplyPlan(sdfg, NestsOf(sdfg), plan, scratch, mode));
  sdfg.RemoveUnusedContainers();
  EXPECT_TRUE(AllClose(Results(sdfg), expected, 1e-6)) << ToText(sdfg);
  return ToText(sdfg);
}

const Symbol kI = MakeIterator("i", 0, 10);
const Symbol kJ = MakeIterator("j", 0, 8);

LoopPlan Both() {
  return LoopPlan::Sequence(
      {LoopPlan::Run(0).In({{"j", kJ}}), LoopPlan::Run(1).In({{"j", kJ}})});
}

std::string TwoNests(std::string_view read) {
  return absl::StrCat(R"(
    input x: float32[10, 8]
    temporary t: float32[10, 8]
    output y: float32[10, 8]
    map i in 0:10, j in 0:8 { t[i, j] = x[i, j] + 1.0 }
    map i in 0:10, j in 0:8 { y[i, j] = )",
                      read, " }");
}

constexpr char kRowSums[] = R"(
    input x: float32[10, 8]
    inout y: float32[10]
    map i in 0:10, j in 0:8 { y[i] add= x[i, j] })";

absl::Status Check(std::string_view text, const LoopPlan& plan,
                   FloatMode mode = FloatMode::kRelaxed) {
  const Sdfg sdfg = Parse(text);
  return CheckPlan(sdfg, NestsOf(sdfg), plan, mode);
}

TEST(CheckPlan, LetsNoDependenceCrossBlocks) {
  const LoopPlan rows = Both().In({{"i", kI, Schedule::kGrid}});
  EXPECT_TRUE(Check(TwoNests("t[i, 7 - j]"), rows).ok());
  EXPECT_THAT(Check(TwoNests("t[i - 1, j | i >= 1]"), rows).message(),
              HasSubstr("grid loop i carries a dependence through t"));
}

TEST(CheckPlan, LetsOnlyLanesShareASumThatMayBeReordered) {
  const auto terms_in = [](Schedule schedule) {
    return LoopPlan::Run(0).In(
        {{"i", kI, Schedule::kGrid}, {"j", kJ, schedule}});
  };
  EXPECT_TRUE(Check(kRowSums, terms_in(Schedule::kVector)).ok());
  EXPECT_FALSE(Check(kRowSums, terms_in(Schedule::kThread)).ok());
  EXPECT_FALSE(
      Check(kRowSums, terms_in(Schedule::kVector), FloatMode::kStrict).ok());
}

TEST(CheckPlan, TrustsAMapWhoseSubscriptsAreNotAffine) {
  constexpr char kSquares[] = R"(
    inout y: float32[10, 50]
    map i in 0:10, j in 0:8 { y[i, j*j] = 1.0 })";
  EXPECT_TRUE(
      Check(kSquares, LoopPlan::Run(0).In({{"i", kI, Schedule::kGrid},
                                           {"j", kJ, Schedule::kThread}}))
          .ok());
}

TEST(Solver, SeesIntoRemaindersButNotIntoProducts) {
  Solver solver;
  EXPECT_FALSE(solver.MayHold({Mod(kI, 4) - Mod(kI + 1, 4)}));
  EXPECT_TRUE(solver.MayHold({Mod(kI, 4) - Mod(kJ, 4)}, {kI - kJ - 1}));
  EXPECT_TRUE(solver.MayHold({SymInt(kI) * kI - 2}));
}

TEST(Solver, TellsSymbolsOfOneNameApartByTheirRanges) {
  Solver solver;
  const auto reaches_twenty = [&](const Symbol& i) {
    return solver.MayHold({SymInt(i) - kJ - 7}, {SymInt(i) + kJ - 20});
  };
  EXPECT_FALSE(reaches_twenty(MakeIterator("i", 0, 14)));
  EXPECT_TRUE(reaches_twenty(MakeIterator("i", 0, 15)));
}

TEST(ApplyPlan, FusesAndKeepsOneRowOfScratch) {
  ASSERT_OK_AND_ASSIGN(const std::string text,
                       Apply(TwoNests("t[i, 7 - j]"),
                             Both().In({{"i", kI, Schedule::kParallel}})));
  EXPECT_THAT(text, AllOf(HasSubstr("local t_local: float32[8]"),
                          HasSubstr("i in 0:10 parallel local(t_local)")));
}

TEST(ApplyPlan, OrdersALoopThatCarriesADependence) {
  ASSERT_OK_AND_ASSIGN(
      const std::string text,
      Apply(TwoNests("t[i - 1, j | i >= 1]"), Both().In({{"i", kI}})));
  EXPECT_THAT(text, AllOf(HasSubstr("loop i in 0:10"),
                          HasSubstr("local t_local: float32[10, 8]")));
}

TEST(ApplyPlan, MasksTheVectorOfAPartialTile) {
  ASSERT_OK_AND_ASSIGN(
      const std::string text,
      Apply(kRowSums,
            LoopPlan::Run(0).In({{"tile", FloorDiv(kI, 4)},
                                 {"j", kJ},
                                 {"i", Mod(kI, 4), Schedule::kVector}})));
  EXPECT_THAT(text,
              AllOf(HasSubstr("tile in 0:3"), HasSubstr("i in 0:4 vector"),
                    HasSubstr("if holds(")));
}

TEST(ApplyPlan, RefusesWhatBreaksADependence) {
  EXPECT_THAT(Apply(TwoNests("t[9 - i, j]"), Both().In({{"i", kI}})),
              FailsWith("loop i reverses a dependence through t"));
  EXPECT_THAT(Apply(TwoNests("t[i - 1, j | i >= 1]"),
                    Both().In({{"i", kI, Schedule::kParallel}})),
              FailsWith("parallel loop i carries a dependence through t"));
  EXPECT_THAT(Apply(TwoNests("t[i, j]"),
                    LoopPlan::Sequence({LoopPlan::Run(1), LoopPlan::Run(0)})),
              FailsWith("the order of statements breaks a dependence"));
}

TEST(ApplyPlan, AssumesADependenceWhereASubscriptIsNotAffine) {
  EXPECT_THAT(Apply(TwoNests("t[(i*j) % 10, j]"), Both().In({{"i", kI}})),
              FailsWith("reverses a dependence"));
}

TEST(ApplyPlan, ReordersAReductionOnlyWhenRelaxedAndNeverOnThreads) {
  const auto along_row = [](Schedule schedule) {
    return LoopPlan::Run(0).In({{"i", kI}, {"j", kJ, schedule}});
  };
  EXPECT_OK(Apply(kRowSums, along_row(Schedule::kVector)));
  EXPECT_THAT(Apply(kRowSums, along_row(Schedule::kVector), FloatMode::kStrict),
              FailsWith("vector loop j carries"));
  EXPECT_THAT(Apply(kRowSums, along_row(Schedule::kParallel)),
              FailsWith("parallel loop j carries"));
}

TEST(ApplyPlan, RefusesAPlanThatLosesOrRepeatsPoints) {
  EXPECT_THAT(Apply(kRowSums, LoopPlan::Run(0).Where(Less(kI, 9))),
              FailsWith("leaves out some points"));
  EXPECT_THAT(Apply(kRowSums,
                    LoopPlan::Sequence({LoopPlan::Run(0),
                                        LoopPlan::Run(0).Where(Less(kI, 1))})),
              FailsWith("twice"));
}

TEST(AlignedDimensions, FollowsATranspose) {
  const std::vector<Nest> nests = NestsOf(Parse(R"(
    input x: float32[4, 4]
    temporary t: float32[4, 4]
    output y: float32[4, 4]
    map i in 0:4, j in 0:4 { t[i, j] = x[i, j] }
    map a in 0:4, b in 0:4 { y[a, b] = t[b, 3 - a] })"));
  ASSERT_OK_AND_ASSIGN(const auto aligned,
                       AlignedDimensions(nests[0], nests[1]));
  EXPECT_EQ(aligned,
            (DimensionPairs{{nests[0].dimensions[0], nests[1].dimensions[1]}}));
}

TEST(AlignToProducer, InvertsAReshapeAndRefusesABroadcast) {
  const Sdfg sdfg = Parse(R"(
    input x: float32[12]
    temporary t: float32[12]
    output y: float32[3, 4]
    map i in 0:12 { t[i] = x[i] }
    map a in 0:3, b in 0:4 { y[a, b] = t[4*a + b] }
    map a in 0:3, b in 0:4 { y[a, b] = t[b] })");
  const std::vector<Nest> nests = NestsOf(sdfg);
  ASSERT_OK_AND_ASSIGN(
      const Nest aligned,
      AlignToProducer(nests[0], nests[1], nests[1].Reads()[0]));
  EXPECT_THAT(ToText(sdfg, ToNode(sdfg, aligned)),
              HasSubstr("y[i0 // 4, i0 - 4*(i0 // 4)] = t[i0]"));
  EXPECT_THAT(AlignToProducer(nests[0], nests[2], nests[2].Reads()[0]),
              FailsWith("each element once"));
}

TEST(ComputeAt, TakesTheHaloOfATileAndOnlyTheBorderBesideIt) {
  const Sdfg sdfg = Parse(R"(
    input x: float32[20, 4]
    temporary t: float32[21, 4]
    inout y: float32[10, 4]
    map j in 0:4 { t[0, j] = 0.0 }
    map i in 0:20, j in 0:4 { t[i + 1, j] = x[i, j] }
    map i in 0:10, j in 0:4, k in 0:3 { y[i, j] add= t[2*i + k, j] })");
  std::vector<Nest> nests = NestsOf(sdfg);
  const Symbol first = MakeIterator("first", 0, 9);
  nests[2].dimensions[0].begin = first;
  nests[2].dimensions[0].end = first + 2;
  ASSERT_OK_AND_ASSIGN(const ProducerTile tile,
                       ComputeAt(sdfg, {nests[0], nests[1]}, nests[2]));
  EXPECT_EQ(tile.elements[0].begin, 2 * first);
  EXPECT_EQ(ExtentsOf(tile.elements), (Shape{5, 4}));
  EXPECT_TRUE(Substitute(tile.producers[0].guard, {{"first", 0}}).always());
  EXPECT_TRUE(Substitute(tile.producers[0].guard, {{"first", 1}}).never());
  EXPECT_EQ(tile.producers[1].dimensions[0].begin, Max(2 * first - 1, 0));
  EXPECT_EQ(tile.producers[1].dimensions[0].end, 2 * first + 4);
}

TEST(ComputeAt, RefusesAProducerThatWouldWriteBeyondTheTile) {
  const Sdfg sdfg = Parse(R"(
    temporary t: float32[12]
    output y: float32[6]
    map i in 0:3, j in 0:4 { t[4*i + j] = 1.0 }
    map i in 0:6 { y[i] = t[i] })");
  const std::vector<Nest> nests = NestsOf(sdfg);
  EXPECT_THAT(ComputeAt(sdfg, {nests[0]}, nests[1]), FailsWith("no box"));
}

TEST(ApplyPlan, DropsAClampWhereItHasNoEffect) {
  const auto part = [](const Predicate& points) {
    return LoopPlan::Run(0).In({{"i", kI}}).Where(points);
  };
  ASSERT_OK_AND_ASSIGN(
      const std::string text,
      Apply(R"(
    input x: float32[7]
    output y: float32[10]
    map i in 0:10 { y[i] = x[min(i, 6)] })",
            LoopPlan::Sequence({part(Less(kI, 5)), part(LessEqual(5, kI))})));
  EXPECT_THAT(text, AllOf(HasSubstr("x[i]"), HasSubstr("x[min(")));
}

}  // namespace
}  // namespace polyloom
