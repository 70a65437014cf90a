#include "compiler/device/early_start.h"

#include <cstdint>
#include <utility>

#include "absl/strings/str_cat.h"
#include "compiler/compile.h"
#include "passes/analysis/nest.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

constexpr int kKernels = 4;

Sdfg ChainOfTransposes(int64_t side) {
  Sdfg sdfg;
  const auto add = [&](Role role) {
    return sdfg.Add({.name = "matrix", .shape = {side, side}, .role = role});
  };
  const Dimension row = MakeDimension("row", side);
  const Dimension column = MakeDimension("column", side);
  ContainerId from = add(Role::kInput);
  for (int i = 1; i <= kKernels; ++i) {
    const ContainerId to =
        add(i == kKernels ? Role::kOutput : Role::kTemporary);
    const Scalar x =
        Scalar::Read({from, {column.iterator, row.iterator}}, DType::kFloat32);
    const Tasklet step = {{to, {row.iterator, column.iterator}}, x + x};
    sdfg.body.push_back({Map{{row, column}, {{step}}}});
    from = to;
  }
  return sdfg;
}

}  // namespace

absl::StatusOr<Trial> EarlyStartTrial(const Device& device) {
  const int architecture = device.architecture;
  // Each kernel outlasts the launch of the next.
  const int64_t side = 32 + int64_t{12} * device.multiprocessors;
  ASSIGN_OR_RETURN(const Sdfg chain,
                   Optimize(ChainOfTransposes(side),
                            {.target = TargetKind::kCuda,
                             .optimize = false,
                             .gpu = absl::StrCat("sm_", architecture)}));
  const cuda::Options in_turn = {.strict = true, .architecture = architecture};
  Trial trial = {.printing = {in_turn, in_turn}, .is_timed = true};
  trial.printing[Trial::kChallenger].starts_early = true;
  ASSIGN_OR_RETURN(trial.excerpts, MatchingExcerpts(chain, chain, {}));
  return trial;
}

}  // namespace polyloom
