#include "passes/loops/block_products.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "passes/analysis/bounds.h"
#include "passes/contraction/block_kernel.h"
#include "passes/loops/loop_cost.h"
#include "passes/loops/search_form.h"
#include "passes/polyhedral/plan_parts.h"
#include "passes/polyhedral/projection.h"

namespace polyloom {
namespace {

// Below this in any dimension, packing costs more than it saves.
constexpr int64_t kSmallestProduct = 12;
// The rows of a tile over this many terms fill about half of an L1 cache.
constexpr int64_t kDepthStep = 256;
constexpr int64_t kMostPackedKib = 384;
// Enough rows to pay for packing the columns.
constexpr int64_t kBlockRows = 256;
// Where blocks depend on themselves, that slow part grows with their side.
constexpr int64_t kDependentBlockSide = 64;
constexpr double kVectorsPerCycle = 1.6;

// A product, and the subscripts of its output that its row and its column step
// through. The latter is free of the row.
struct MatrixProduct : Contraction {
  size_t row_axis = 0;
  size_t column_axis = 0;
};

// The first subscript that `dimension` steps through one by one.
std::optional<size_t> AxisOf(const Memlet& memlet, const Dimension& dimension) {
  for (size_t axis = 0; axis < memlet.subscripts.size(); ++axis) {
    const auto slope =
        Coefficient(memlet.subscripts[axis], dimension.iterator.name);
    if (std::abs(slope.value_or(0)) == 1) return axis;
  }
  return std::nullopt;
}

std::optional<MatrixProduct> WithAxes(
    const std::optional<Contraction>& product) {
  if (!product) return std::nullopt;
  const Memlet& output = product->update.tasklet.output;
  const std::optional<size_t> row = AxisOf(output, product->rows[0]);
  const std::optional<size_t> column = AxisOf(output, product->column);
  if (!row || !column || UsesAny(output.subscripts[*column], product->rows)) {
    return std::nullopt;
  }
  return MatrixProduct{*product, *row, *column};
}

// One of the two directions in which the result is cut.
struct Cut {
  size_t axis = 0;
  int64_t size = 0;
  int64_t count = 0;
  // Negative where blocks run from high subscripts to low ones.
  int64_t direction = 1;
  PlannedLoop loop;

  SymInt Position(const Memlet& memlet) const {
    return memlet.subscripts[axis] * direction;
  }
  SymInt Block(const Memlet& memlet) const {
    return FloorDiv(Position(memlet), size);
  }
  // The first position of the current block, as a kernel knows it.
  SymInt Origin() const { return Symbol{KernelVariable(loop.name)} * size; }
};

// The terms of a product that read nothing from their own block.
struct Interior {
  Predicate filter;
  Predicate in_block;  // The same, in terms of the cuts' origins.
  bool runs_last = false;
};

class BlockPlanner {
 public:
  BlockPlanner(const SearchContext& context, const SearchState& state)
      : context_(context), state_(state) {}

  std::optional<RatedPlan> Run() && {
    if (!FindProducts() || !ChooseCuts()) return std::nullopt;
    const double blocks = static_cast<double>(cuts_[0].count * cuts_[1].count);
    SearchState inside =
        state_.Inside(cuts_[0].loop, blocks).Inside(cuts_[1].loop, 1);
    inside.may_use_threads = false;
    inside.is_in_cache = true;
    std::optional<RatedPlan> block = PlanBlock(std::move(inside));
    if (!block) return std::nullopt;
    std::vector<PlannedLoop> loops = BlockLoops(block->cycles);
    return RatedPlan{std::move(block->plan).In(std::move(loops)),
                     block->cycles};
  }

 private:
  const Nest& NestAt(size_t position) const { return context_.nests[position]; }

  bool FindProducts() {
    if (!state_.tiled.empty() || state_.is_skewed) return false;
    for (const Member& member : state_.graph.members()) {
      const Nest& nest = NestAt(member.nest);
      const Dimensions& loops = state_.free[member.nest];
      if (loops.size() < 3) continue;
      const auto product =
          WithAxes(MatchMatrixProduct(context_.sdfg, nest, loops));
      if (!product || std::ranges::any_of(loops, [&](const Dimension& loop) {
            return Extent(state_, nest, loop) < kSmallestProduct;
          })) {
        return false;
      }
      products_.emplace(member.nest, *product);
    }
    return !products_.empty();
  }

  void ChooseSizes(const Nest& nest, const MatrixProduct& product) {
    const Target& target = context_.options.target;
    const Chooser& chooser = context_.options.chooser;
    const KernelForm form = FormOf(context_, state_);
    const auto choose = [&](std::string_view kind,
                            absl::Span<const int64_t> sizes) {
      return ChooseSize(chooser, kind, form, sizes);
    };
    const int64_t rows = Extent(state_, nest, product.rows[0]);
    const int64_t columns = Extent(state_, nest, product.column);
    const ReductionShape shape{
        .rows = RoundUp(rows, std::min<int64_t>(rows, 120)),
        .columns = RoundUp(columns, std::min<int64_t>(columns, 96)),
        .dtype = nest.tasklet.value.dtype(),
        .is_contraction = true,
        .column_operands = std::ssize(product.FindOperands().of_column),
        .rows_vary = true};
    const TileSizes& tile = sizes_.tile = ChooseTile(
        RankTileSizes(shape,
                      InstructionsOf(target, shape.dtype, shape.term).front(),
                      target),
        chooser, form);
    sizes_.terms = choose("packed terms",
                          {kDepthStep, kDepthStep / 2, kDepthStep * 3 / 2});
    if (std::ranges::any_of(nest.Reads(), [&](const Memlet& read) {
          return IsWritten(read);
        })) {
      sizes_.may_be_thin = false;
      const int64_t side = choose(
          "block side", {kDependentBlockSide, kDependentBlockSide * 3 / 2,
                         kDependentBlockSide / 2, kDependentBlockSide * 2});
      cuts_[0].size = cuts_[1].size =
          RoundUp(side, std::lcm(tile.rows, tile.columns()));
    } else {
      const int64_t block_rows =
          choose("block rows", {kBlockRows, 2 * kBlockRows, kBlockRows / 2});
      const int64_t half_of_l2 =
          std::min(kMostPackedKib, target.l2_bytes >> 11);
      const int64_t packed_kib =
          choose("packed KiB", {half_of_l2, half_of_l2 / 2, kMostPackedKib});
      cuts_[0].size = EvenSize(rows, block_rows, tile.rows);
      int64_t bytes = 0;
      for (const Scalar& operand : product.FindOperands().of_column) {
        bytes += ByteSize(operand.dtype());
      }
      cuts_[1].size = EvenSize(
          columns, (packed_kib << 10) / sizes_.terms / bytes, tile.columns());
    }
    sizes_.columns = cuts_[1].size;
    cuts_[0].count = CeilQuotient(rows, cuts_[0].size);
    cuts_[1].count = CeilQuotient(columns, cuts_[1].size);
  }

  bool ChooseCuts() {
    const auto& [position, product] = *products_.begin();
    const Nest& nest = NestAt(position);
    cuts_ = {Cut{product.row_axis}, Cut{product.column_axis}};
    ChooseSizes(nest, product);
    for (const Member& member : state_.graph.members()) {
      if (NestAt(member.nest).tasklet.output.subscripts.size() !=
          nest.tasklet.output.subscripts.size()) {
        return false;
      }
    }
    return std::ranges::all_of(
               products_,
               [&](const auto& other) {
                 return other.second.row_axis == product.row_axis &&
                        other.second.column_axis == product.column_axis;
               }) &&
           ChooseDirection(cuts_[0], "block_row", state_.graph) &&
           ChooseDirection(cuts_[1], "block_column",
                           state_.graph.Inside(cuts_[0].loop.value_by_nest));
  }

  bool ChooseDirection(Cut& cut, const std::string& name,
                       const DependenceGraph& graph) const {
    cut.loop.name = name;
    for (const int64_t direction : {1, -1}) {
      cut.direction = direction;
      for (const Member& member : graph.members()) {
        cut.loop.value_by_nest[member.nest] =
            cut.Block(NestAt(member.nest).tasklet.output);
      }
      if (graph.Test(cut.loop.value_by_nest) != Carries::kIllegal) return true;
    }
    return false;
  }

  bool IsWritten(const Memlet& read) const {
    return std::ranges::any_of(
        state_.graph.members(), [&](const Member& member) {
          return NestAt(member.nest).tasklet.output.container == read.container;
        });
  }

  std::optional<Interior> InteriorOf(const Nest& nest,
                                     const MatrixProduct& product) const {
    const Memlet& output = nest.tasklet.output;
    Interior interior;
    for (const Cut& cut : cuts_) {
      interior.in_block =
          interior.in_block &&
          InRange(cut.Position(output), cut.Origin(), cut.Origin() + cut.size);
    }
    for (const Memlet& read : nest.Reads()) {
      if (!IsWritten(read)) continue;
      if (read.subscripts.size() != output.subscripts.size())
        return std::nullopt;
      const auto* cut = std::ranges::find_if(cuts_, [&](const Cut& candidate) {
        return Uses(candidate.Position(read), product.terms[0].iterator.name);
      });
      if (cut == cuts_.end()) return std::nullopt;
      const auto ahead = Project(
          nest.dimensions,
          nest.guard && Less(cut->Position(output), cut->Position(read)),
          nest.dimensions);
      // Old values ahead have to be read before their block runs, and this
      // block's own must not have changed by then.
      if (ahead.ok() && ahead->never()) {
        interior.filter =
            interior.filter && Less(cut->Block(read), cut->Block(output));
        interior.in_block =
            interior.in_block && Less(cut->Position(read), cut->Origin());
      } else {
        interior.filter =
            interior.filter && Less(cut->Block(output), cut->Block(read));
        interior.in_block =
            interior.in_block &&
            LessEqual(cut->Origin() + cut->size, cut->Position(read));
        interior.runs_last = true;
      }
    }
    return interior;
  }

  std::optional<RatedPlan> PlanBlock(SearchState rest) const {
    std::vector<LoopPlan> first;
    std::vector<LoopPlan> last;
    double cycles = 0;
    for (size_t i = rest.graph.members().size(); i-- > 0;) {
      const Member member = rest.graph.members()[i];
      const auto product = products_.find(member.nest);
      if (product == products_.end()) continue;
      const Nest& nest = NestAt(member.nest);
      const std::optional<Interior> interior =
          InteriorOf(nest, product->second);
      if (!interior) return std::nullopt;
      absl::StatusOr<Kernel> kernel = BlockKernel(
          context_.sdfg, product->second, member.filter && interior->in_block,
          sizes_, context_.options);
      if (!kernel.ok()) return std::nullopt;
      LoopPlan leaf =
          LoopPlan::Run(member.nest).Where(member.filter && interior->filter);
      leaf.kernel = *std::move(kernel);
      (interior->runs_last ? last : first).push_back(std::move(leaf));
      rest.graph = rest.graph.Split(i, Complement(interior->filter));
      const int64_t lanes = sizes_.tile.instruction.n;
      cycles +=
          PointCount(nest) / static_cast<double>(lanes) / kVectorsPerCycle;
    }
    if (!rest.graph.members().empty()) {
      for (const Member& member : rest.graph.members()) {
        for (const Dimension& loop : rest.free[member.nest]) {
          rest.tiled[loop.iterator.name] = cuts_[1].size;
        }
      }
      std::optional<RatedPlan> plan = context_.plan_rest(rest);
      if (!plan) return std::nullopt;
      first.push_back(std::move(plan->plan));
      cycles += plan->cycles / static_cast<double>(cuts_[1].count);
    }
    std::ranges::move(last, std::back_inserter(first));
    return RatedPlan{LoopPlan::Sequence(std::move(first)), cycles};
  }

  // Independent cuts run on threads. If there is none, the blocks of each
  // anti-diagonal do.
  std::vector<PlannedLoop> BlockLoops(double& cycles) const {
    std::vector<PlannedLoop> loops;
    double tasks = 1;
    double rounds = state_.runs;
    for (const Cut& cut : cuts_) {
      if (state_.graph.Test(cut.loop.value_by_nest) == Carries::kNothing) {
        loops.insert(loops.begin(), cut.loop)->schedule = Schedule::kBalanced;
        tasks *= static_cast<double>(cut.count);
      } else {
        loops.push_back(cut.loop);
      }
    }
    if (!IsThreaded(loops[0].schedule)) {
      loops[0].schedule = Schedule::kBalanced;
      loops.insert(loops.begin(), Wavefront(cuts_[0].loop, cuts_[1].loop));
      const auto fronts =
          static_cast<double>(cuts_[0].count + cuts_[1].count - 1);
      tasks = static_cast<double>(cuts_[0].count * cuts_[1].count) / fronts;
      rounds *= fronts;
      if (state_.graph.Test(cuts_[1].loop.value_by_nest) == Carries::kIllegal)
        tasks = 1;
    }
    const std::optional<double> shared =
        CyclesOnThreads(context_, state_, cycles, rounds, tasks);
    if (!state_.may_use_threads || !shared || tasks < 2) {
      return {cuts_[0].loop, cuts_[1].loop};
    }
    cycles = *shared;
    return loops;
  }

  const SearchContext& context_;
  const SearchState& state_;
  std::map<size_t, MatrixProduct> products_;  // By nest.
  TaskSizes sizes_;
  std::array<Cut, 2> cuts_;
};

}  // namespace

std::optional<RatedPlan> PlanBlockProducts(const SearchContext& context,
                                           const SearchState& state) {
  return BlockPlanner(context, state).Run();
}

}  // namespace polyloom
