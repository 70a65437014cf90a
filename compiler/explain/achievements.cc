#include "compiler/explain/achievements.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "passes/analysis/nest.h"
#include "sdfg/traverse.h"

namespace polyloom::explain {
namespace {

using absl::StrAppend;
using absl::StrCat;

bool Uses(const SymInt& value, const Level& level) {
  return polyloom::Uses(value, level.dimension.iterator.name);
}
bool Uses(const Memlet& memlet, const Level& level) {
  return polyloom::Uses(memlet, level.dimension);
}

// Whether `memlet` moves with a register or a lane that `other` ignores.
bool OutrunsInRegisters(const Placement& placement, const Memlet& memlet,
                        const Memlet& other) {
  return std::ranges::any_of(placement.levels, [&](const Level& level) {
    return level.IsInRegisters() && Uses(memlet, level) && !Uses(other, level);
  });
}

// Whether the elements of a local are merged in the end, and so are parts of
// one result and not results of their own.
bool HoldsPartialResults(const Subjects& subjects, const Placement& update) {
  const ContainerId id = update.tasklet()->output.container;
  return std::ranges::any_of(subjects.placements, [&](const Placement& other) {
    const Tasklet* merge = other.tasklet();
    return merge != nullptr && other.kernel == update.kernel &&
           std::ranges::any_of(ReadsOf(merge->value), [&](const Memlet& read) {
             return read.container == id &&
                    OutrunsInRegisters(other, read, merge->output);
           });
  });
}

// The sides of a block of results that stay in registers while terms go by.
std::vector<int64_t> RegisterTile(const Subjects& subjects,
                                  const Placement& placement) {
  const Memlet& output = placement.tasklet()->output;
  if (!output.reduction ||
      subjects.trace.optimized[output.container].role != Role::kLocal ||
      std::all_of(placement.levels.begin() + DepthOfOutput(placement),
                  placement.levels.end(),
                  [&](const Level& level) { return Uses(output, level); })) {
    return {};
  }
  std::vector<int64_t> sides;
  bool has_several_registers = false;
  for (const SymInt& subscript : output.subscripts) {
    int64_t side = 1;
    for (const Level& level : placement.levels) {
      if (!level.IsInRegisters() || !Uses(subscript, level)) continue;
      side *= Typical(level.dimension.extent());
      has_several_registers |= level.dimension.schedule == Schedule::kUnrolled;
    }
    if (side > 1) sides.push_back(side);
  }
  const std::vector<Memlet> reads = ReadsOf(placement.tasklet()->value);
  const bool is_outer_product =
      reads.size() == 2 && OutrunsInRegisters(placement, reads[0], reads[1]) &&
      OutrunsInRegisters(placement, reads[1], reads[0]);
  const bool is_tile =
      has_several_registers &&
      (is_outer_product || !HoldsPartialResults(subjects, placement));
  return is_tile ? sides : std::vector<int64_t>();
}

// Expressions of which `value` is the minimum or the maximum.
std::vector<SymInt> Operands(const SymInt& value, Atom::Kind extreme) {
  for (const Term& term : value.terms()) {
    const Atom& atom = *term.factors.front();
    if (term.coefficient != 1 || term.factors.size() != 1 ||
        atom.kind != extreme) {
      continue;
    }
    const SymInt rest = value - Apply(extreme, atom.lhs, atom.rhs);
    if (rest.terms().size() >= value.terms().size()) continue;
    std::vector<SymInt> operands = Operands(rest + atom.lhs, extreme);
    for (const SymInt& more : Operands(rest + atom.rhs, extreme)) {
      operands.push_back(more);
    }
    return operands;
  }
  return {value};
}

// A loop through one block of a longer one.
struct PointLoop {
  size_t depth;
  size_t block_depth;  // Of the innermost loop that picks the block.
  int64_t size;
};

std::vector<PointLoop> PointLoops(const std::vector<Level>& levels) {
  std::vector<PointLoop> points;
  for (size_t depth = 0; depth < levels.size(); ++depth) {
    const Level& level = levels[depth];
    std::optional<PointLoop> best;
    for (const SymInt& begin :
         Operands(level.dimension.begin, Atom::Kind::kMax)) {
      for (const SymInt& end :
           Operands(level.dimension.end, Atom::Kind::kMin)) {
        const int64_t span = (end - begin).AsConstant().value_or(0);
        if (span <= 0 || level.step < 1) continue;
        const int64_t size = CeilQuotient(span, level.step) * level.step;
        for (size_t outer = 0; outer < depth; ++outer) {
          const int64_t stride =
              std::abs(Coefficient(begin, levels[outer].dimension.iterator.name)
                           .value_or(0));
          if (size > 1 && stride >= span && (!best || size <= best->size)) {
            best = {depth, outer, std::min(size, stride)};
          }
        }
      }
    }
    if (best) points.push_back(*best);
  }
  return points;
}

// Where the operands of a register tile wait.
std::string Staging(const Subjects& subjects, const Placement& placement) {
  const Sdfg& sdfg = subjects.trace.optimized;
  if (subjects.settings.on_gpu) {
    const bool is_staged = std::ranges::any_of(
        ContainersOf(*placement.Nest()), [&](ContainerId id) {
          return sdfg[id].layout.storage == Storage::kShared;
        });
    return is_staged ? " of a thread, in a kernel with shared memory"
                     : " of a thread";
  }
  std::vector<std::string> shapes;
  for (const Memlet& read : ReadsOf(placement.tasklet()->value)) {
    const Container& operand = sdfg[read.container];
    if (operand.role == Role::kLocal && operand.rank() > 1) {
      shapes.push_back(absl::StrJoin(operand.shape, "x"));
    }
  }
  if (shapes.empty()) return "";
  return StrCat(", from local blocks of ", absl::StrJoin(shapes, " and "));
}

std::optional<std::string> Tiles(const Subjects& subjects,
                                 const Placement& placement) {
  if (const auto sides = RegisterTile(subjects, placement); !sides.empty()) {
    return StrCat(absl::StrJoin(sides, "x"), " results stay in registers",
                  Staging(subjects, placement));
  }
  for (const Placement& update : subjects.placements) {
    if (update.kernel != placement.kernel || update.tasklet() == nullptr ||
        std::ranges::count(ContainersOf(*placement.node),
                           update.tasklet()->output.container) == 0) {
      continue;
    }
    if (const auto sides = RegisterTile(subjects, update); !sides.empty()) {
      return StrCat("it works on ", absl::StrJoin(sides, "x"),
                    " results while they are in registers");
    }
  }
  // One loop that is only cut in pieces runs in its old order.
  const std::vector<PointLoop> points = PointLoops(placement.levels);
  if (std::ranges::all_of(points, [](const PointLoop& point) {
        return point.block_depth + 1 == point.depth;
      })) {
    return std::nullopt;
  }
  std::vector<int64_t> sizes;
  sizes.reserve(points.size());
  for (const PointLoop& point : points) sizes.push_back(point.size);
  return StrCat("in blocks of ", absl::StrJoin(sizes, "x"), " iterations");
}

std::optional<std::string> Vectors(const Subjects& subjects,
                                   const Subject& subject,
                                   const Placement& placement) {
  if (placement.levels.empty()) return std::nullopt;
  const Level& lanes = placement.levels.back();
  if (lanes.dimension.schedule != Schedule::kVector) return std::nullopt;
  const int64_t count = Typical(lanes.dimension.extent());
  if (subjects.settings.on_gpu) {
    return StrCat("a thread takes ", count,
                  " elements, in one access where they are aligned");
  }
  std::string text = StrCat(count, " lanes");
  if (const auto loop = SourceLoopOf(subjects, subject, placement, lanes)) {
    StrAppend(&text, " along ", subject.main->LoopName(*loop));
  }
  if (const auto function = LibraryFunction(*placement.tasklet())) {
    StrAppend(&text, ", but ", Name(*function), " is called for each lane");
  }
  return text;
}

// The source loops that `shared` divide, as in " along i and j". Nothing unless
// all are known.
std::string DividedLoops(const Subjects& subjects, const Subject& subject,
                         const std::vector<const Level*>& shared) {
  std::set<size_t> depths;
  for (const Level* level : shared) {
    std::set<size_t> found;
    for (const Placement* placement : subject.placements) {
      if (placement->tasklet() == nullptr ||
          std::ranges::none_of(placement->levels, [&](const Level& other) {
            return other.IsSameAs(*level);
          })) {
        continue;
      }
      for (const Level& inner : placement->levels) {
        const bool is_block = Uses(inner.dimension.begin, *level) &&
                              Uses(inner.dimension.end, *level);
        if (!inner.IsSameAs(*level) && !is_block) continue;
        if (const auto depth =
                SourceLoopOf(subjects, subject, *placement, inner)) {
          found.insert(*depth);
          break;
        }
      }
    }
    if (found.size() != 1) return "";
    depths.insert(*found.begin());
  }
  return " along " +
         absl::StrJoin(depths, " and ", [&](std::string* out, size_t depth) {
           *out += subject.main->LoopName(depth);
         });
}

// Plans call a loop over the diagonals of two others so.
bool IsWavefront(const Level& level) {
  const std::string_view name = level.dimension.iterator.name;
  return name.substr(0, name.find_last_not_of('_') + 1) == "front";
}

std::optional<std::string> Threads(const Subjects& subjects,
                                   const Subject& subject,
                                   const Placement& placement) {
  // Only the outermost map can be shared.
  const auto map = std::ranges::find_if(
      placement.ancestors, [](const Node* node) { return node->As<Map>(); });
  const auto first =
      std::ranges::find_if_not(placement.levels, &Level::IsOrdered);
  if (first == placement.levels.end() ||
      (first->node != *map && !subjects.settings.on_gpu)) {
    return std::nullopt;
  }
  std::vector<const Level*> shared;
  double tasks = 1;
  double threads = 1;
  for (auto level = first; level != placement.levels.end(); ++level) {
    const Schedule schedule = level->dimension.schedule;
    if (schedule == Schedule::kGrid ||
        (IsThreaded(schedule) && level->node == *map &&
         std::ssize(shared) == level - first)) {
      shared.push_back(&*level);
      tasks *= level->trips;
    } else if (schedule == Schedule::kWarp || schedule == Schedule::kThread) {
      threads *= level->trips;
    }
  }
  if (subjects.settings.on_gpu ? tasks * threads <= 1 : shared.empty()) {
    return std::nullopt;
  }
  const bool is_wavefront =
      std::any_of(placement.levels.begin(), first, IsWavefront);
  const std::string_view plural = About(tasks) == "1" ? "" : "s";
  std::string text =
      subjects.settings.on_gpu
          ? StrCat(About(tasks), " block", plural, " of ",
                   static_cast<int64_t>(threads), " threads")
          : StrCat(About(tasks), " task", plural,
                   is_wavefront ? "" : DividedLoops(subjects, subject, shared),
                   " for the threads");
  if (first->starts > 1) {
    StrAppend(&text, ", in each of ", About(first->starts),
              is_wavefront               ? " wavefronts"
              : subjects.settings.on_gpu ? " launches"
                                         : " rounds");
  }
  return text;
}

}  // namespace

std::optional<std::string> Achievement(Aspect aspect, const Subjects& subjects,
                                       const Subject& subject,
                                       const Placement& placement) {
  if (aspect == Aspect::kTiled) return Tiles(subjects, placement);
  return aspect == Aspect::kVectorized ? Vectors(subjects, subject, placement)
                                       : Threads(subjects, subject, placement);
}

std::optional<size_t> SourceLoopOf(const Subjects& subjects,
                                   const Subject& subject,
                                   const Placement& placement,
                                   const Level& level) {
  if (!subject.IsInSourceLoop()) return std::nullopt;
  const Placement& source = subject.main->source;
  std::vector<size_t> candidates(source.levels.size());
  for (size_t i = 0; i < candidates.size(); ++i) candidates[i] = i;
  bool has_evidence = false;
  // Each axis that moves with the level rules out the loops that never move it.
  const auto narrow = [&](const Memlet& memlet, std::vector<Memlet> originals) {
    std::erase_if(originals, [&](const Memlet& original) {
      return subjects.trace.source[original.container].name !=
                 subjects.trace.optimized[memlet.container].name ||
             original.subscripts.size() != memlet.subscripts.size();
    });
    for (size_t axis = 0; axis < memlet.subscripts.size(); ++axis) {
      if (originals.empty() || !Uses(memlet.subscripts[axis], level)) continue;
      has_evidence = true;
      std::erase_if(candidates, [&](size_t depth) {
        return std::ranges::none_of(originals, [&](const Memlet& original) {
          return Uses(original.subscripts[axis], source.levels[depth]);
        });
      });
    }
  };
  narrow(placement.tasklet()->output, {source.tasklet()->output});
  for (const Memlet& read : ReadsOf(placement.tasklet()->value)) {
    narrow(read, ReadsOf(source.tasklet()->value));
  }
  if (!has_evidence || candidates.size() != 1) return std::nullopt;
  return candidates.front();
}

size_t DepthOfOutput(const Placement& placement) {
  const ContainerId id = placement.tasklet()->output.container;
  size_t depth = 0;
  for (const Node* node : placement.ancestors) {
    depth += std::ranges::count(placement.levels, node, &Level::node);
    const Map* map = node->As<Map>();
    if (map != nullptr && std::ranges::count(map->locals, id) > 0) return depth;
  }
  return 0;
}

std::optional<ScalarOp> LibraryFunction(const Tasklet& tasklet) {
  using enum ScalarOp;
  for (const Scalar& node : PostOrder(tasklet.value)) {
    const ScalarOp op = node.op();
    if ((op >= kExp && op <= kCbrt) || op == kAtan2 || op == kHypot ||
        op == kPow) {
      return op;
    }
  }
  return std::nullopt;
}

}  // namespace polyloom::explain
