#include "passes/algorithms/attention_tiler.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "passes/algorithms/schedule_tasks.h"
#include "passes/algorithms/store_rounded.h"
#include "passes/analysis/access_pattern.h"
#include "passes/analysis/kernel_memo.h"
#include "passes/analysis/nest.h"
#include "passes/analysis/usage.h"
#include "passes/append.h"
#include "passes/graph/constant_values.h"
#include "passes/graph/pattern_site.h"
#include "passes/graph/remove_dead_nodes.h"
#include "sdfg/builder/builder.h"
#include "sdfg/ops/blocked_attention.h"
#include "sdfg/ops/expand.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

using ops::AttentionCall;

using Version = AttentionVersion;

std::string Describe(const std::vector<Version>& versions) {
  std::string text = "blocks of ";
  for (const auto& [most_queries, blocks, is_thin, schedule, manner] :
       versions) {
    absl::StrAppend(&text, blocks.rows, "x", blocks.keys, " scores",
                    manner.empty() ? "" : " by ", manner,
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
  AttentionTiler(Sdfg& sdfg, const AttentionTarget& target, BodyEdits& edits,
                 const Remarks& remarks)
      : sdfg_(sdfg),
        target_(target),
        edits_(edits),
        remarks_(remarks),
        usage_(sdfg),
        memo_(remarks) {}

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
    std::vector<View*> operands = {&call.query, &call.key, &call.value};
    std::vector<View*> results = {&call.y};
    if (call.of_y) {
      Append(operands, {&*call.of_y, &call.y});
      if (!target_.keeps_rows_apart) operands.clear();
      results.clear();
      for (View& result : call.of_operands) results.push_back(&result);
    }
    for (View* operand : operands) {
      if (StoreHalves(operand->memlet.container, call)) ReadOriginal(*operand);
    }
    ReadOriginal(call.key);
    ReadOriginal(call.value);
    for (View* result : results) {
      PutHeadsSideBySide(sdfg_[result->memlet.container]);
      if (target_.keeps_rows_apart) {
        StoreRounded(sdfg_, usage_, edits_, *result);
      }
    }
    const std::vector<Version> versions = target_.versions(node, call);
    Body body;
    Builder builder(sdfg_, body);
    builder.set_location(node.location);
    // Few queries are bound by reading the keys, which a GPU would have to do
    // anyway to know that it may skip them.
    const Version& last = versions.back();
    if (!target_.keeps_rows_apart || !last.is_thin) {
      RETURN_IF_ERROR(FindSeenKeys(builder, call, last.blocks));
    }

    Body chosen;
    for (size_t i = versions.size(); i-- > 0;) {
      AttentionCall own = call;
      Body kernels;
      if (target_.keeps_rows_apart) {
        RETURN_IF_ERROR(FindMagnitudes(kernels, own, versions[i]));
      } else if (!versions[i].is_thin) {
        RETURN_IF_ERROR(
            TransposeMasks(builder, own, versions[i].blocks.rows,
                           i > 0 ? versions[i - 1].most_queries : 0));
      }
      ASSIGN_OR_RETURN(Body tasks, Kernels(node, own, versions[i]));
      Append(kernels, std::move(tasks));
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
    remarks_.Done(Topic::kTiled, node.location, Describe(versions),
                  "; the scores are never stored");
    return body;
  }

 private:
  using Views = std::vector<View>;

  // A temporary that only widens halves for this call holds those instead.
  bool StoreHalves(ContainerId id, const AttentionCall& call) {
    if (sdfg_[id].role != Role::kTemporary || usage_.Writers(id).empty() ||
        usage_.Readers(id).size() != 1) {
      return false;
    }
    for (const std::optional<View>& mask : {call.mask, call.visible}) {
      if (mask && mask->memlet.container == id) return false;
    }
    std::vector<Nest> nests;
    for (const size_t writer : usage_.Writers(id)) {
      std::optional<Nest> nest = AsNest(sdfg_.body[writer]);
      const std::optional<Scalar> half = nest && !nest->IsReduction()
                                             ? HalfBehind(nest->tasklet.value)
                                             : std::nullopt;
      if (!half || (!nests.empty() &&
                    half->dtype() != nests.front().tasklet.value.dtype())) {
        return false;
      }
      nests.emplace_back(*std::move(nest)).tasklet.value = *half;
    }
    sdfg_[id].dtype = nests.front().tasklet.value.dtype();
    for (auto nest = nests.begin(); const size_t writer : usage_.Writers(id)) {
      sdfg_.body[writer] = ToNode(sdfg_, *nest++);
    }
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

  // Only where there are enough hidden blocks to pay for that.
  absl::Status FindMagnitudes(Body& body, AttentionCall& call,
                              const Version& version) {
    if (version.is_thin ||
        (!call.options.is_causal && call.seen_keys.empty()) ||
        call.keys().Bounds().max <= 2 * version.blocks.rows) {
      return absl::OkStatus();
    }
    Builder builder(sdfg_, body);
    builder.set_location(sdfg_.body[position_].location);
    ASSIGN_OR_RETURN(call.magnitudes, ops::Magnitudes(builder, call));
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
                               const Version& version) {
    const ops::AttentionBlocks& blocks = version.blocks;
    Node form = node;
    LibraryNode& operands = *form.As<LibraryNode>();
    Append(operands.inputs, {call.query, call.key, call.value, call.mask,
                             call.visible, call.log_sum});
    Append(operands.inputs, {call.y, call.of_y});
    for (const Views& views :
         {call.seen_keys, call.magnitudes, call.of_operands}) {
      operands.inputs.insert(operands.inputs.end(), views.begin(), views.end());
    }
    operands.attributes.Set("manner", version.manner);
    operands.attributes.Set(
        "blocks", Shape{blocks.rows, blocks.folded_heads,
                        blocks.has_dot_products ? 1 : 0, blocks.parts});
    return memo_.Schedule(sdfg_, form, [&]() -> absl::StatusOr<Body> {
      Body body;
      Builder builder(sdfg_, body);
      builder.set_location(node.location);
      RETURN_IF_ERROR(ops::AttendInBlocks(
          builder, call, blocks, [&](ops::Tasks tasks) -> absl::Status {
            RETURN_IF_ERROR(CheckIndependence(sdfg_, tasks));
            ASSIGN_OR_RETURN(Node kernel, version.schedule(std::move(tasks)));
            body.push_back(std::move(kernel));
            return absl::OkStatus();
          }));
      return body;
    });
  }

  Sdfg& sdfg_;
  const AttentionTarget& target_;
  BodyEdits& edits_;
  const Remarks& remarks_;
  const Usage usage_;
  ConstantValues constants_{sdfg_, usage_};
  size_t position_ = 0;
  KernelMemo memo_;
  std::vector<std::pair<LibraryNode, Views>> derived_;
};

}  // namespace

bool IsTileableAttention(const Sdfg& sdfg, const Node& node,
                         const AttentionTarget& target,
                         const Remarks& remarks) {
  const auto* call = node.As<LibraryNode>();
  if (call == nullptr ||
      (call->op != "attention" && call->op != "attention_gradient") ||
      !ValidateLibraryNode(sdfg, *call).ok()) {
    return false;
  }
  const std::vector<ContainerId> read = ContainersOf(node, Access::kRead);
  const absl::StatusOr<AttentionCall> operands = AttentionCall::Of(sdfg, *call);
  absl::Status status =
      operands.ok() ? target.check(*operands) : operands.status();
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

absl::Status TileAttention(Sdfg& sdfg, const AttentionTarget& target,
                           const Remarks& remarks) {
  BodyEdits edits(sdfg);
  AttentionTiler tiler(sdfg, target, edits, remarks);
  for (size_t position = 0; position < sdfg.body.size(); ++position) {
    if (!IsTileableAttention(sdfg, sdfg.body[position], target)) continue;
    ASSIGN_OR_RETURN(Body body, tiler.Tile(position));
    edits.Replace(position, std::move(body));
  }
  std::move(edits).Apply();
  RemoveDeadNodes(sdfg);
  return absl::OkStatus();
}

}  // namespace polyloom
