#include "passes/algorithms/tile_attention.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "passes/algorithms/schedule_tasks.h"
#include "passes/analysis/access_pattern.h"
#include "passes/analysis/kernel_form.h"
#include "passes/analysis/kernel_memo.h"
#include "passes/analysis/nest.h"
#include "passes/analysis/usage.h"
#include "passes/append.h"
#include "passes/graph/constant_values.h"
#include "passes/graph/pattern_site.h"
#include "passes/graph/remove_dead_nodes.h"
#include "passes/polyhedral/plan_parts.h"
#include "sdfg/builder/builder.h"
#include "sdfg/ops/blocked_attention.h"
#include "sdfg/ops/expand.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

using ops::AttentionCall;

// With these, a block of scores stays in the L2 cache.
constexpr int64_t kBlockKeys = 256;
// Reading all keys and values once more takes as long as this many queries.
constexpr int64_t kQueriesPerPass = 4;
// Up to so many rows, dot products beat vectors that are mostly padding.
constexpr int64_t kMostDottedRows = 4;
// Where the heads and rows give fewer tasks, these divide their work further.
constexpr int64_t kLeastTasks = 16;
// Keys are cheap to divide, and tasks that share a part find it in the cache.
constexpr int64_t kWantedTasks = 256;
constexpr int64_t kLeastKeysPerPart = 512;
constexpr int64_t kMostParts = 32;

// The blocks for up to `most_queries`, unless an earlier version takes them.
struct Version {
  int64_t most_queries;
  ops::AttentionBlocks blocks;
  bool is_thin = true;
};

// Queries that vary are often far from the typical number, so they get blocks
// that waste little padding.
int64_t RowsOfManyQueries(const Sdfg& sdfg, const Node& node,
                          const SymInt& queries, int64_t lanes,
                          const ScheduleOptions& options) {
  std::vector<int64_t> sizes = {4 * lanes, 6 * lanes, 2 * lanes};
  if (queries.AsConstant()) sizes.push_back(3 * lanes);
  if (queries.Bounds().max <= lanes) sizes.push_back(lanes);
  std::ranges::stable_sort(sizes, {}, [&](int64_t size) {
    const int64_t rows = queries.AsConstant() ? RoundUp(Typical(queries), size)
                                              : Typical(queries) + size / 2;
    return rows * (size + kQueriesPerPass) / size;
  });
  return ChooseSize(options.chooser, "block of queries", FormOfCall(sdfg, node),
                    sizes);
}

// Splitting the keys costs a second kernel, which many queries pay for only if
// they are sure to need it.
SymInt KeyParts(const AttentionCall& call, const Version& version) {
  const ops::AttentionBlocks& blocks = version.blocks;
  const SymInt tasks =
      FloorDiv(Product(call.batch()), blocks.folded_heads) *
      CeilDiv(call.queries() * blocks.folded_heads, blocks.rows);
  if (version.is_thin ? call.keys() == call.queries()
                      : tasks.Bounds().max >= kLeastTasks) {
    return 1;
  }
  return Max(Min(CeilDiv(call.keys(), kLeastKeysPerPart),
                 Min(CeilDiv(kWantedTasks, Max(tasks, 1)), kMostParts)),
             1);
}

std::vector<Version> ChooseVersions(const Sdfg& sdfg, const Node& node,
                                    const AttentionCall& call,
                                    const ScheduleOptions& options) {
  const int64_t lanes =
      options.target.Lanes(sdfg[call.y.memlet.container].dtype);
  const Interval queries = call.queries().Bounds();
  std::vector<Version> versions;
  const auto untaken = [&] {
    return versions.empty() ? std::max<int64_t>(queries.min, 1)
                            : versions.back().most_queries + 1;
  };
  if (!call.of_y) {
    const int64_t heads = call.SharingHeads();
    if (const int64_t rows = untaken() * heads; rows <= kMostDottedRows) {
      const bool fills_block = 2 * rows > kMostDottedRows;
      versions.push_back({kMostDottedRows / heads,
                          {.rows = fills_block ? kMostDottedRows : 1,
                           .keys = kBlockKeys,
                           .folded_heads = fills_block ? heads : 1,
                           .has_dot_products = true}});
    }
    // So few queries among themselves are too little work for more code.
    const int64_t few = heads > 1 ? 2 * lanes - 1 : lanes;
    if (untaken() <= std::min(few, queries.max) &&
        (queries.max <= few || call.keys() != call.queries())) {
      const auto rows =
          static_cast<uint64_t>(std::min(few, queries.max) * heads);
      const int64_t size = std::min<int64_t>(std::bit_ceil(rows), lanes);
      versions.push_back({few, {size, kBlockKeys, heads}});
    }
  }
  if (versions.empty() || untaken() <= queries.max) {
    const int64_t rows =
        RowsOfManyQueries(sdfg, node, call.queries(), lanes, options);
    versions.push_back({queries.max, {rows, kBlockKeys}, /*is_thin=*/false});
  }
  const int64_t least_heads =
      std::max<int64_t>(Product(call.batch()).Bounds().min, 1);
  const auto is_bfloat16 = [&](const View& view) {
    return sdfg[view.memlet.container].dtype == DType::kBfloat16;
  };
  for (Version& version : versions) {
    version.blocks.multiplies_halves = options.target.has_half_dots &&
                                       is_bfloat16(call.query) &&
                                       is_bfloat16(call.key);
    version.blocks.parts = call.of_y ? CeilQuotient(kLeastTasks, least_heads)
                                     : KeyParts(call, version);
  }
  return versions;
}

std::string Describe(const std::vector<Version>& versions) {
  std::string text = "blocks of ";
  for (const auto& [most_queries, blocks, is_thin] : versions) {
    absl::StrAppend(&text, blocks.rows, "x", blocks.keys, " scores",
                    blocks.parts == 1 ? "" : " with several tasks for a head");
    if (&blocks == &versions.back().blocks) break;
    absl::StrAppend(&text, " for up to ", most_queries, " queries, else ");
  }
  return text;
}

// What follows an attention takes all heads of a query as one row.
void PutHeadsSideBySide(Container& result) {
  if (result.role != Role::kTemporary || result.rank() < 3) return;
  result.layout.order.resize(result.rank());
  std::iota(result.layout.order.begin(), result.layout.order.end(), 0);
  std::swap(result.layout.order.end()[-3], result.layout.order.end()[-2]);
}

class AttentionTiler {
 public:
  AttentionTiler(Sdfg& sdfg, const ScheduleOptions& options)
      : sdfg_(sdfg), options_(options), usage_(sdfg), memo_(options.remarks) {}

  absl::StatusOr<Body> Tile(size_t position) {
    position_ = position;
    const Node& node = sdfg_.body[position];
    ASSIGN_OR_RETURN(AttentionCall call,
                     AttentionCall::Of(sdfg_, *node.As<LibraryNode>()));
    const ContainerId log_sum = call.log_sum.value().memlet.container;
    if (sdfg_[log_sum].role == Role::kTemporary &&
        usage_.Readers(log_sum).empty()) {
      call.log_sum.reset();
    }
    if (!call.of_y) {
      for (View* operand : {&call.query, &call.key, &call.value}) {
        if (StoreHalves(operand->memlet.container)) ReadOriginal(*operand);
      }
    }
    ReadOriginal(call.key);
    ReadOriginal(call.value);
    for (const View& result :
         call.of_y ? call.of_operands : std::vector{call.y}) {
      PutHeadsSideBySide(sdfg_[result.memlet.container]);
    }
    const std::vector<Version> versions =
        ChooseVersions(sdfg_, node, call, options_);
    Body body;
    Builder builder(sdfg_, body);
    builder.set_location(node.location);
    RETURN_IF_ERROR(FindSeenKeys(builder, call, versions.back().blocks));

    Body chosen;
    for (size_t i = versions.size(); i-- > 0;) {
      AttentionCall own = call;
      if (!versions[i].is_thin) {
        RETURN_IF_ERROR(
            TransposeMasks(builder, own, versions[i].blocks.rows,
                           i > 0 ? versions[i - 1].most_queries : 0));
      }
      ASSIGN_OR_RETURN(Body kernels, Kernels(node, own, versions[i].blocks));
      if (!chosen.empty()) {
        const Predicate suits =
            LessEqual(call.queries(), versions[i].most_queries);
        kernels = {{Branch{Scalar::Holds(suits), std::move(kernels),
                           std::move(chosen)},
                    node.location}};
      }
      chosen = std::move(kernels);
    }
    Append(body, std::move(chosen));
    options_.remarks.Done(Topic::kTiled, node.location, Describe(versions),
                          "; the scores are never stored");
    return body;
  }

 private:
  using Views = std::vector<View>;

  // A temporary that only widens halves for this call holds those instead.
  bool StoreHalves(ContainerId id) {
    if (sdfg_[id].role != Role::kTemporary || usage_.Writers(id).size() != 1 ||
        usage_.Readers(id).size() != 1) {
      return false;
    }
    const LibraryNode& call = *sdfg_.body[position_].As<LibraryNode>();
    for (const std::optional<View>& mask : std::views::drop(call.inputs, 3)) {
      if (mask && mask->memlet.container == id) return false;
    }
    Node& writer = sdfg_.body[*usage_.Writers(id).begin()];
    std::optional<Nest> nest = AsNest(writer);
    const std::optional<Scalar> half = nest && !nest->IsReduction()
                                           ? HalfBehind(nest->tasklet.value)
                                           : std::nullopt;
    if (!half) return false;
    sdfg_[id].dtype = half->dtype();
    nest->tasklet.value = *half;
    writer = ToNode(sdfg_, *nest);
    return true;
  }

  // Models copy each head of keys and values for the queries that share it.
  void ReadOriginal(View& view) {
    const Site site(sdfg_, usage_, constants_, position_);
    const Indices axes = AxesOf(view.shape);
    const Memlet original = site.Original(site.Read(view, axes)).memlet();
    const Symbol* feature = axes.back().AsSymbol();
    if (feature != nullptr && original.predicate.always() &&
        Stride(sdfg_, original, {*feature}) == 1) {
      view.memlet = original;
    }
  }

  // Layers with one mask share what is derived from it. The inputs of `recipe`
  // are the masks, and its attributes all else that `derive` depends on.
  absl::StatusOr<Views> Shared(
      const LibraryNode& recipe,
      absl::FunctionRef<absl::StatusOr<Views>()> derive) {
    const auto known = std::ranges::find(derived_, recipe,
                                         &std::pair<LibraryNode, Views>::first);
    if (known != derived_.end()) return known->second;
    ASSIGN_OR_RETURN(Views views, derive());
    if (usage_.CanDelay({recipe}, position_, sdfg_.body.size())) {
      derived_.emplace_back(recipe, views);
    }
    return views;
  }

  absl::Status FindSeenKeys(Builder& builder, AttentionCall& call,
                            const ops::AttentionBlocks& blocks) {
    const ops::AttentionOptions& form = call.options;
    if ((!call.mask && (!call.visible || form.fill != ops::kHidden)) ||
        call.keys().Bounds().max <=
            (form.is_causal ? blocks.rows : blocks.keys)) {
      return absl::OkStatus();
    }
    LibraryNode recipe{"seen keys",
                       sdfg_.body[position_].As<LibraryNode>()->attributes,
                       {call.mask, call.visible}};
    recipe.attributes.Set("sizes", Shape{call.queries(), call.keys()});
    ASSIGN_OR_RETURN(call.seen_keys, Shared(recipe, [&] {
                       return ops::SeenKeys(builder, call);
                     }));
    return absl::OkStatus();
  }

  // There is nothing to transpose unless there are more than `few` queries.
  absl::Status TransposeMasks(Builder& builder, AttentionCall& call,
                              int64_t rows, int64_t few) {
    SymInt blocks = CeilDiv(call.queries(), rows);
    if (few > 0 && few < rows)
      blocks = Min(blocks, Max(call.queries() - few, 0));
    for (std::optional<View>* mask : {&call.mask, &call.visible}) {
      if (!*mask || (*mask)->shape.end()[-2] == 1) continue;
      const LibraryNode recipe{
          "transposed", {{"sizes", Shape{blocks, rows}}}, {*mask}};
      ASSIGN_OR_RETURN(
          const Views copy, Shared(recipe, [&]() -> absl::StatusOr<Views> {
            ASSIGN_OR_RETURN(View view, ops::TransposeInBlocks(builder, **mask,
                                                               blocks, rows));
            return Views{view};
          }));
      *mask = copy.front();
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Body> Kernels(const Node& node, const AttentionCall& call,
                               const ops::AttentionBlocks& blocks) {
    Node form = node;
    LibraryNode& operands = *form.As<LibraryNode>();
    Append(operands.inputs, {call.query, call.key, call.value, call.mask,
                             call.visible, call.log_sum});
    operands.inputs.insert(operands.inputs.end(), call.seen_keys.begin(),
                           call.seen_keys.end());
    operands.attributes.Set(
        "blocks", Shape{blocks.rows, blocks.folded_heads,
                        blocks.has_dot_products ? 1 : 0, blocks.parts});
    const Schedule threads =
        ParallelIfWorthwhile(8 * Product(call.y.shape) * call.keys());
    return memo_.Schedule(sdfg_, form, [&]() -> absl::StatusOr<Body> {
      Body body;
      Builder builder(sdfg_, body);
      builder.set_location(node.location);
      RETURN_IF_ERROR(ops::AttendInBlocks(
          builder, call, blocks, [&](ops::Tasks tasks) -> absl::Status {
            ASSIGN_OR_RETURN(Node kernel, ScheduleTasks(sdfg_, std::move(tasks),
                                                        threads, options_));
            body.push_back(std::move(kernel));
            return absl::OkStatus();
          }));
      return body;
    });
  }

  Sdfg& sdfg_;
  const ScheduleOptions& options_;
  const Usage usage_;
  ConstantValues constants_{sdfg_, usage_};
  size_t position_ = 0;
  KernelMemo memo_;
  std::vector<std::pair<LibraryNode, Views>> derived_;
};

}  // namespace

bool IsTileableAttention(const Sdfg& sdfg, const Node& node,
                         const Remarks& remarks) {
  const auto* call = node.As<LibraryNode>();
  if (call == nullptr ||
      (call->op != "attention" && call->op != "attention_gradient") ||
      !ValidateLibraryNode(sdfg, *call).ok()) {
    return false;
  }
  const std::vector<ContainerId> read = ContainersOf(node, Access::kRead);
  absl::Status status = AttentionCall::Of(sdfg, *call).status();
  for (const View& output : call->outputs) {
    if (std::ranges::count(read, output.memlet.container) == 0) continue;
    status.Update(Unsupported("it overwrites an operand"));
  }
  if (!status.ok()) {
    remarks.Missed(Topic::kTiled, node.location,
                   "all scores are stored, since ", status.message());
  }
  return status.ok();
}

absl::Status TileAttention(Sdfg& sdfg, const ScheduleOptions& options) {
  AttentionTiler tiler(sdfg, options);
  BodyEdits edits(sdfg);
  for (size_t position = 0; position < sdfg.body.size(); ++position) {
    if (!IsTileableAttention(sdfg, sdfg.body[position])) continue;
    ASSIGN_OR_RETURN(Body body, tiler.Tile(position));
    edits.Replace(position, std::move(body));
  }
  std::move(edits).Apply();
  RemoveDeadNodes(sdfg);
  return absl::OkStatus();
}

}  // namespace polyloom
