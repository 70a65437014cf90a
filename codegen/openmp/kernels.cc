#include "codegen/openmp/kernels.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "codegen/c/function.h"
#include "codegen/c/statement.h"
#include "codegen/c/tasklet.h"
#include "codegen/library/execute.h"
#include "codegen/library/kernel_text.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom::openmp {
namespace {

// Half of the smallest stack that glibc gives a thread by default.
constexpr int64_t kMostLocalBytes = int64_t{1} << 20;

// The stack that the locals in and below `node` take at one time.
int64_t LocalBytes(const Sdfg& sdfg, const Node& node) {
  SymInt bytes;
  for (const Body* body : BodiesOf(node)) {
    for (const Node& child : *body) bytes = Max(bytes, LocalBytes(sdfg, child));
  }
  if (const Map* map = node.As<Map>()) {
    const bool is_vector = !map->dimensions.empty() &&
                           map->dimensions.back().schedule == Schedule::kVector;
    const SymInt copies = is_vector ? map->dimensions.back().extent() : 1;
    for (const ContainerId id : map->locals) {
      bytes = bytes + sdfg[id].ByteCount() * copies;
    }
  }
  return bytes.AsConstant().value_or(Interval::kNoMax);
}

absl::Status CheckKernel(const Sdfg& sdfg, const Node& kernel) {
  absl::Status status;
  ForEachNode(kernel, [&](const Node& node) {
    if (const auto* call = node.As<LibraryNode>()) {
      status.Update(Invalid("the call of ", call->op, " is not expanded"));
    }
  });
  RETURN_IF_ERROR(library::CheckPlaced(sdfg, kernel));
  if (const int64_t bytes = LocalBytes(sdfg, kernel); bytes > kMostLocalBytes) {
    return Unsupported("the locals of a map take ", bytes,
                       " bytes of stack; the limit is ", kMostLocalBytes);
  }
  return status;
}

// How many of a map's leading dimensions the team shares. OpenMP collapses them
// only as far as they form a box.
size_t SharedDimensions(const Node& node) {
  const Map* map = node.As<Map>();
  if (map == nullptr) return 0;
  std::vector<std::string> shared;
  for (const Dimension& dimension : map->dimensions) {
    const auto bounds_it = [&](const std::string& name) {
      return Uses(dimension.begin, name) || Uses(dimension.end, name);
    };
    if (!IsThreaded(dimension.schedule) ||
        std::ranges::any_of(shared, bounds_it)) {
      break;
    }
    shared.push_back(dimension.iterator.name);
  }
  return shared.size();
}

bool NeedsTeam(const Node& node) {
  if (node.As<Map>() != nullptr) return SharedDimensions(node) > 0;
  return std::ranges::any_of(BodiesOf(node), [](const Body* body) {
    return std::ranges::any_of(*body, NeedsTeam);
  });
}

class TeamPrinter {
 public:
  TeamPrinter(const Sdfg& sdfg, const library::WeightsFile& weights,
              c::Prelude& prelude, const TeamOptions& options)
      : sdfg_(sdfg),
        options_(options),
        weights_(weights),
        team_(sdfg, prelude, {.strict = options.strict}),
        out_(team_.out()),
        is_parallel_(std::ranges::any_of(sdfg.body, NeedsTeam)) {}

  std::string Print() {
    if (is_parallel_) {
      out_.Line("#pragma omp parallel ", options_.clauses);
      out_.Open();
    }
    PrintBody(sdfg_.body);
    if (is_parallel_) out_.Close();
    const std::string declarations = library::Declarations(team_, weights_);
    return absl::StrCat(kernels_, "static void pl_execute", options_.suffix,
                        "(const pl_call* pl_this) {\n", declarations,
                        out_.text(), "}\n");
  }

 private:
  void PrintBody(const Body& body) {
    for (auto node = body.begin(); node != body.end();) {
      if (node != body.begin()) Barrier();
      if (const auto* let = node->As<Let>()) {
        PrintLet(*let);
        ++node;
        continue;
      }
      if (NeedsTeam(*node)) {
        PrintShared(*node++);
        continue;
      }
      if (is_parallel_) {
        out_.Line("#pragma omp ", options_.first_thread);
        out_.Open();
      }
      while (node != body.end() && !NeedsTeam(*node) && !node->As<Let>())
        PrintCall(*node++);
      if (is_parallel_) out_.Close();
    }
  }

  // Every thread has the symbol.
  void PrintLet(const Let& let) {
    c::PrintLet(team_, let);
    const std::string report = library::ReportLet(team_, let);
    if (report.empty()) return;
    if (is_parallel_) out_.Line("#pragma omp ", options_.first_thread);
    out_.Line(report);
  }

  // No kernel holds a barrier: its restrict pointers would promise that no
  // other thread writes through them while it waits.
  void PrintShared(const Node& node) {
    if (const auto* loop = node.As<Loop>()) {
      c::OpenLoop(team_, *loop);
      PrintBody(loop->body);
      Barrier();
    } else if (const auto* repeat = node.As<While>()) {
      out_.Open("while (true)");
      out_.Line("if (!", Decide(repeat->condition), ") break;");
      PrintBody(repeat->body);
      Barrier();
    } else if (const auto* branch = node.As<Branch>()) {
      out_.Open("if (", Decide(branch->condition), ")");
      PrintBody(branch->then_body);
      if (!branch->else_body.empty()) out_.Else();
      PrintBody(branch->else_body);
    } else {
      return PrintCall(node);
    }
    out_.Close();
  }

  // All threads evaluate a condition before any of them can change it.
  std::string Decide(const Scalar& condition) {
    const c::Code holds = c::PrintScalar(team_, condition);
    std::string name = team_.NewTemporary();
    out_.Line("const bool ", name, " = ", holds, ";");
    Barrier();
    return name;
  }

  void Barrier() {
    if (is_parallel_) out_.Line("#pragma omp barrier");
  }

  void PrintCall(const Node& node) {
    const std::vector<std::string> comments = library::LocationComments(node);
    c::Function anonymous(sdfg_, team_.prelude(),
                          {.strict = team_.strict(), .anonymous = true});
    const auto [entry, is_new] = names_.try_emplace(
        PrintKernel(anonymous, node),
        absl::StrCat("pl_kernel", options_.suffix, "_", names_.size()));
    std::vector<c::Code> arguments;
    for (const ContainerId id : anonymous.free_containers()) {
      arguments.push_back({team_.NameOf(id)});
    }
    for (const Symbol& symbol : anonymous.free_symbols()) {
      arguments.push_back({team_.NameOf(symbol)});
    }
    for (const std::string& comment : comments) {
      out_.Line(comment);
      if (is_new) absl::StrAppend(&kernels_, comment, "\n");
    }
    if (options_.probes != nullptr) {
      EnterProbe(
          {&node, entry->second, entry->first, anonymous.free_symbols()});
    }
    out_.Line(c::Call(entry->second, arguments), ";");
    if (options_.probes != nullptr) LeaveProbe();
    if (is_new) {
      c::Function named(sdfg_, team_.prelude(), {.strict = team_.strict()});
      absl::StrAppend(&kernels_, library::kCpuKernelStart, entry->second,
                      PrintKernel(named, node));
    }
  }

  void EnterProbe(Probe probe) {
    std::string values;
    for (const Symbol& symbol : probe.symbols) {
      absl::StrAppend(&values, team_.NameOf(symbol), ", ");
    }
    out_.Line("pl_probe(", options_.probes->size(), ", (const int64_t[]){",
              values, "0});");
    options_.probes->push_back(std::move(probe));
  }

  void LeaveProbe() {
    out_.Line("pl_probe(", options_.probes->size() - 1, ", 0);");
  }

  // The parameters and the body.
  std::string PrintKernel(c::Function& kernel, const Node& node) const {
    if (const size_t shared = SharedDimensions(node); shared > 0) {
      const auto first = node.As<Map>()->dimensions.begin();
      const bool is_uneven =
          std::ranges::count(first, first + shared, Schedule::kBalanced,
                             &Dimension::schedule) > 0;
      kernel.out().Line(
          "#pragma omp for schedule(", is_uneven ? "dynamic" : "static",
          ") nowait",
          shared > 1 ? absl::StrCat(" collapse(", shared, ")") : "");
    }
    c::StatementPrinter(kernel).Print(node);
    const std::vector<ContainerId> written = ContainersOf(node, Access::kWrite);
    if (std::ranges::any_of(written, [&](ContainerId id) {
          return sdfg_[id].layout.is_streamed;
        })) {
      kernel.out().Line(kernel.prelude().StreamingFence(), "();");
    }
    std::vector<std::string> parameters;
    for (const ContainerId id : kernel.free_containers()) {
      parameters.push_back(absl::StrCat(
          "\n    ", std::ranges::count(written, id) ? "" : "const ",
          kernel.prelude().TypeName({sdfg_[id].dtype}), "* restrict ",
          kernel.NameOf(id)));
    }
    for (const Symbol& symbol : kernel.free_symbols()) {
      parameters.push_back("\n    int64_t " + kernel.NameOf(symbol));
    }
    return absl::StrCat(
        "(", parameters.empty() ? "void" : absl::StrJoin(parameters, ","),
        ") {\n", kernel.out().text(), "}\n\n");
  }

  const Sdfg& sdfg_;
  const TeamOptions& options_;
  const library::WeightsFile& weights_;
  c::Function team_;
  c::Writer& out_;
  bool is_parallel_;
  std::string kernels_;
  // The name of each kernel, by its anonymous text.
  absl::flat_hash_map<std::string, std::string> names_;
};

}  // namespace

absl::Status CheckPrintable(const Sdfg& sdfg) {
  for (const Node& kernel : sdfg.body)
    RETURN_IF_ERROR(CheckKernel(sdfg, kernel));
  return absl::OkStatus();
}

std::string PrintKernels(const Sdfg& sdfg, const library::WeightsFile& weights,
                         c::Prelude& prelude, const TeamOptions& options) {
  return TeamPrinter(sdfg, weights, prelude, options).Print();
}

}  // namespace polyloom::openmp
