#include "compiler/check.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "compiler/native_evaluator.h"
#include "compiler/usable_inputs.h"
#include "passes/graph/fold_constants.h"
#include "passes/graph/narrow_layers.h"
#include "sdfg/interpreter/interpreter.h"
#include "sdfg/ops/expand.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

constexpr double kErrorRatio = 4;

// Where the unoptimized program happens to be exact, a reordered sum or an
// approximated exp still rounds. In float64 it always seems to be exact.
double SlackOf(DType dtype) {
  if (dtype == DType::kBfloat16) return 4e-3;
  if (dtype == DType::kFloat16) return 5e-4;
  return dtype == DType::kFloat32 ? 1e-6 : 1e-12;
}

DType Widen(DType dtype) { return IsFloat(dtype) ? DType::kFloat64 : dtype; }

Array Widen(const Array& array) {
  if (Widen(array.dtype()) == array.dtype()) return array;
  Array wide(DType::kFloat64, array.shape());
  for (int64_t i = 0; double& element : wide.mutable_elements<double>()) {
    element = array.At(i++).AsDouble();
  }
  return wide;
}

// Rewrite() keeps types, which this changes.
Scalar Widen(const Scalar& root) {
  absl::flat_hash_map<const void*, Scalar> wide;
  const auto widen = [&](const Scalar& node) {
    const DType dtype = Widen(node.dtype());
    std::vector<Scalar> operands;
    for (const Scalar& operand : node.operands()) {
      operands.push_back(wide.at(operand.identity()));
    }
    if (node.op() == ScalarOp::kRead) return Scalar::Read(node.memlet(), dtype);
    if (operands.empty()) return Cast(node, dtype);
    if (node.op() == ScalarOp::kCast) return Cast(operands[0], dtype);
    if (node.op() != ScalarOp::kBitcast) {
      return Scalar::Apply(node.op(), std::move(operands), dtype);
    }
    const Scalar bits = Cast(operands[0], node.operands()[0].dtype());
    return Cast(Scalar::Apply(node.op(), {bits}, node.dtype()), dtype);
  };
  for (const Scalar& node : PostOrder(root)) {
    wide.emplace(node.identity(), widen(node));
  }
  return wide.at(root.identity());
}

absl::StatusOr<std::vector<Array>> Results(Sdfg sdfg, std::vector<Array>& given,
                                           absl::Span<const size_t> random,
                                           CompileOptions options,
                                           std::string_view variant) {
  options.progress = [report = options.progress,
                      variant](std::string_view stage) {
    report(absl::StrCat(variant, ": ", stage));
  };
  ASSIGN_OR_RETURN(const Program program,
                   Program::Compile(std::move(sdfg), options));
  options.progress("running");
  MakeUsable(program, absl::MakeSpan(given), random);
  return ResultsOf(program, given);
}

// The first stage after which the graph no longer `passes`, by bisection.
absl::StatusOr<std::string> FindCause(
    const Sdfg& sdfg, CompileOptions options,
    absl::FunctionRef<bool(const Sdfg&)> passes) {
  std::vector<std::pair<std::string, Sdfg>> stages;
  options.remark = [](const Remark&) {};
  options.observe = [&](std::string_view stage, const Sdfg& graph) {
    if (!stage.empty()) stages.emplace_back(stage, graph);
  };
  RETURN_IF_ERROR(Optimize(sdfg, options).status());
  const auto first = std::ranges::partition_point(
      stages, [&](const auto& stage) { return passes(stage.second); });
  return first == stages.end() ? "generating code" : first->first;
}

// Appends the inputs that `changes` picks by their position.
std::vector<Array> WithChanged(std::vector<Array> outputs,
                               absl::Span<const Array> inputs,
                               absl::FunctionRef<bool(size_t)> changes) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (changes(i)) outputs.push_back(inputs[i]);
  }
  return outputs;
}

// A graph that is half way to a GPU has no code of its own, but a meaning.
absl::StatusOr<std::vector<Array>> InterpretedResults(
    const Sdfg& sdfg, std::vector<Array> inputs) {
  ASSIGN_OR_RETURN(std::vector<Array> outputs,
                   Interpret(sdfg, absl::MakeSpan(inputs)));
  const std::vector<ContainerId> ids = sdfg.Inputs();
  return WithChanged(std::move(outputs), inputs, [&](size_t i) {
    return sdfg[ids[i]].role == Role::kInOut;
  });
}

// A verdict has to leave out what rounding the weights costs, which may be more
// than a wrong optimization does. They are folded, or float64 would round them
// in another way.
absl::StatusOr<Sdfg> WithRoundedWeights(Sdfg sdfg, const Narrowing& narrowing) {
  RETURN_IF_ERROR(NarrowOnlyWeights(sdfg, narrowing));
  RETURN_IF_ERROR(ExpandLibraryNodes(sdfg));
  RETURN_IF_ERROR(FoldConstantsWith(sdfg, EvaluateNatively));
  return sdfg;
}

absl::StatusOr<NarrowingCost> CostOf(const Narrowing& narrowing,
                                     const Sdfg& sdfg,
                                     std::vector<Array>& inputs,
                                     absl::Span<const Array> exact,
                                     CompileOptions options) {
  NarrowingCost cost{narrowing};
  options.narrowing = narrowing;
  ASSIGN_OR_RETURN(std::vector<Array> results,
                   Results(sdfg, inputs, {}, options, "narrowed"));
  for (size_t i = 0; i < results.size(); ++i) {
    cost.errors.push_back(Compare(results[i], results[i], exact[i], 0).error);
  }
  Sdfg measuring = sdfg;
  ASSIGN_OR_RETURN(const std::vector<SourceLocation> layers,
                   AddNarrowingErrors(measuring, narrowing));
  options.narrowing = {};
  ASSIGN_OR_RETURN(results, Results(std::move(measuring), inputs, {}, options,
                                    "layer by layer"));
  for (size_t i = sdfg.Outputs().size(); const SourceLocation& layer : layers) {
    const double error = results[i++].At(0).AsDouble();
    // A result of zeros has no relative error.
    cost.layers.push_back({layer, std::isnan(error) ? 0 : error});
  }
  std::ranges::stable_sort(cost.layers, std::greater{},
                           &NarrowingCost::Layer::error);
  return cost;
}

}  // namespace

Comparison Compare(const Array& optimized, const Array& unoptimized,
                   const Array& exact, double slack) {
  if (optimized.shape() != unoptimized.shape()) {
    return {std::max({optimized.size(), unoptimized.size(), int64_t{1}})};
  }
  if (exact.shape() != unoptimized.shape()) {
    return Compare(optimized, unoptimized, unoptimized, slack);
  }
  Comparison comparison;
  // The square of a float64 overflows a double.
  long double norm = 0;
  long double optimized_error = 0;
  long double unoptimized_error = 0;
  for (int64_t i = 0; i < exact.size(); ++i) {
    const Literal a = optimized.At(i);
    const Literal b = unoptimized.At(i);
    if (!IsFloat(a.dtype()) || !std::isfinite(a.AsDouble()) ||
        !std::isfinite(b.AsDouble())) {
      comparison.mismatches += a == b ? 0 : 1;
      continue;
    }
    long double truth = exact.At(i).AsDouble();
    if (!std::isfinite(truth)) truth = b.AsDouble();
    norm += truth * truth;
    optimized_error += (a.AsDouble() - truth) * (a.AsDouble() - truth);
    unoptimized_error += (b.AsDouble() - truth) * (b.AsDouble() - truth);
  }
  if (norm == 0) norm = 1;
  comparison.error = static_cast<double>(std::sqrt(optimized_error / norm));
  comparison.unoptimized_error =
      static_cast<double>(std::sqrt(unoptimized_error / norm));
  comparison.allowed_error = kErrorRatio * comparison.unoptimized_error + slack;
  return comparison;
}

absl::StatusOr<Sdfg> PromoteToFloat64(Sdfg sdfg) {
  RETURN_IF_ERROR(ExpandLibraryNodes(sdfg));
  for (const ContainerId id : sdfg.ContainerIds()) {
    if (sdfg[id].constant) {
      sdfg[id].constant = sdfg.InsertConstant({Widen(sdfg.ArrayOf(id))});
    }
    sdfg[id].dtype = Widen(sdfg[id].dtype);
    sdfg[id].layout.arena_offset.reset();
  }
  for (Node& top : sdfg.body) {
    EditEachNode(top, [](Node& node) {
      if (auto* tasklet = node.As<Tasklet>()) {
        tasklet->value = Widen(tasklet->value);
      } else if (auto* loop = node.As<While>()) {
        loop->condition = Widen(loop->condition);
      } else if (auto* branch = node.As<Branch>()) {
        branch->condition = Widen(branch->condition);
      } else if (auto* let = node.As<Let>()) {
        let->value = Widen(let->value);
      }
    });
  }
  return sdfg;
}

std::vector<ContainerId> ResultsOf(const Sdfg& sdfg) {
  std::vector<ContainerId> results = sdfg.Outputs();
  for (const ContainerId id : sdfg.Inputs()) {
    if (sdfg[id].role == Role::kInOut) results.push_back(id);
  }
  return results;
}

absl::StatusOr<std::vector<Array>> ResultsOf(const Program& program,
                                             std::vector<Array> inputs) {
  ASSIGN_OR_RETURN(std::vector<Array> outputs,
                   program.Run(absl::MakeSpan(inputs)));
  return WithChanged(std::move(outputs), inputs,
                     [&](size_t i) { return program.inputs()[i].written; });
}

absl::StatusOr<std::vector<Array>> Float64Results(
    const Sdfg& sdfg, std::vector<Array> inputs,
    const CompileOptions& options) {
  for (Array& input : inputs) input = Widen(input);
  ASSIGN_OR_RETURN(Sdfg promoted, PromoteToFloat64(sdfg));
  return Results(std::move(promoted), inputs, {}, options, "float64");
}

bool HasNarrowFloats(const Sdfg& sdfg) {
  return std::ranges::any_of(sdfg.containers(), [](const Container& container) {
    return Widen(container.dtype) != container.dtype;
  });
}

std::vector<Comparison> CompareResults(absl::Span<const Array> optimized,
                                       absl::Span<const Array> unoptimized,
                                       absl::Span<const Array> exact,
                                       bool has_narrow_floats) {
  const double least_slack =
      SlackOf(has_narrow_floats ? DType::kFloat32 : DType::kFloat64);
  std::vector<Comparison> comparisons;
  comparisons.reserve(exact.size());
  for (size_t i = 0; i < exact.size(); ++i) {
    const double slack = std::max(least_slack, SlackOf(optimized[i].dtype()));
    comparisons.push_back(
        Compare(optimized[i], unoptimized[i], exact[i], slack));
  }
  return comparisons;
}

absl::StatusOr<Verdict> Check(const Sdfg& sdfg, absl::Span<const Array> inputs,
                              const CompileOptions& options,
                              absl::Span<const size_t> random) {
  std::vector<Array> given(inputs.begin(), inputs.end());
  ASSIGN_OR_RETURN(const std::vector<Array> optimized,
                   Results(sdfg, given, random, options, "optimized"));
  CompileOptions plain = options;
  plain.target = TargetKind::kOpenmp;
  plain.optimize = false;
  ASSIGN_OR_RETURN(const std::vector<Array> unoptimized,
                   Results(sdfg, given, {}, plain, "unoptimized"));
  if (FiniteShare(optimized) == 0 && FiniteShare(unoptimized) == 0) {
    return absl::FailedPreconditionError(
        "all results are NaN or infinite on these inputs, which checks "
        "nothing; give others");
  }
  plain.narrowing = {};
  ASSIGN_OR_RETURN(const std::vector<Array> exact,
                   Float64Results(sdfg, given, plain));
  std::vector<Array> reference = exact;
  if (options.narrowing != Narrowing()) {
    ASSIGN_OR_RETURN(const Sdfg rounded,
                     WithRoundedWeights(sdfg, options.narrowing));
    ASSIGN_OR_RETURN(reference, Float64Results(rounded, given, plain));
  }
  const auto compare = [&](absl::Span<const Array> results) {
    return CompareResults(results, unoptimized, reference,
                          HasNarrowFloats(sdfg));
  };
  Verdict verdict{compare(optimized)};
  const auto [weights, compute] = options.narrowing;
  for (const Narrowing& one :
       {Narrowing{.weights = weights}, Narrowing{.compute = compute}}) {
    if (one == Narrowing()) continue;
    ASSIGN_OR_RETURN(verdict.costs.emplace_back(),
                     CostOf(one, sdfg, given, exact, options));
  }
  if (std::ranges::all_of(verdict.comparisons, &Comparison::passed)) {
    return verdict;
  }
  const auto passes = [&](const Sdfg& graph) {
    const absl::StatusOr<std::vector<Array>> results =
        options.target == TargetKind::kOpenmp
            ? Results(graph, given, {}, plain, "finding the cause")
            : InterpretedResults(graph, given);
    return results.ok() &&
           std::ranges::all_of(compare(*results), &Comparison::passed);
  };
  ASSIGN_OR_RETURN(verdict.cause, FindCause(sdfg, options, passes));
  return verdict;
}

}  // namespace polyloom
