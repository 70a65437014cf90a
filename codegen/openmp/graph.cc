#include "codegen/openmp/graph.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "codegen/c/function.h"
#include "codegen/c/index.h"
#include "codegen/c/statement.h"
#include "codegen/c/tasklet.h"
#include "codegen/library/execute.h"
#include "codegen/library/kernel_text.h"
#include "codegen/openmp/kernel.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"
#include "sdfg/work.h"

namespace polyloom::openmp {
namespace {

constexpr size_t kLongFormula = 200;  // In characters.

absl::Status CheckKernel(const Sdfg& sdfg, const Node& kernel) {
  absl::Status status;
  ForEachNode(kernel, [&](const Node& node) {
    if (const auto* call = node.As<LibraryNode>()) {
      status.Update(Invalid("the call of ", call->op, " is not expanded"));
    }
  });
  RETURN_IF_ERROR(library::CheckPlaced(sdfg, kernel));
  return status;
}

bool SharesWork(const Node& node) {
  if (node.As<Map>() != nullptr) return !SharedDimensions(node).empty();
  return std::ranges::any_of(BodiesOf(node), [](const Body* body) {
    return std::ranges::any_of(*body, SharesWork);
  });
}

// Lets `print` use an array of the values of `symbols`.
void WithValues(c::Function& function, const std::vector<Symbol>& symbols,
                absl::FunctionRef<void(const char* array)> print) {
  if (symbols.empty()) return print("0");
  std::vector<std::string> values;
  values.reserve(symbols.size());
  for (const Symbol& symbol : symbols) {
    values.push_back("(int64_t)" + function.NameOf(symbol));
  }
  function.out().Open();
  function.out().Line("const int64_t pl_values[] = {",
                      absl::StrJoin(values, ", "), "};");
  print("pl_values");
  function.out().Close();
}

struct Formula {
  c::Code CallIn(c::Function& caller) const {
    std::vector<c::Code> arguments;
    for (const Symbol& symbol : parameters) {
      arguments.push_back(c::PrintIndex(caller, symbol));
    }
    return c::Call(name, arguments);
  }

  std::string name;
  std::vector<Symbol> parameters;
};

class GraphPrinter {
 public:
  GraphPrinter(const Sdfg& sdfg, const library::WeightsFile& weights,
               c::Prelude& prelude, const GraphOptions& options)
      : sdfg_(sdfg),
        options_(options),
        weights_(weights),
        leader_(sdfg, prelude, {.strict = options.strict}),
        judge_(sdfg, prelude, {}),
        out_(leader_.out()),
        may_fail_(std::ranges::count(sdfg.containers(), Role::kFault,
                                     &Container::role) > 0) {}

  GraphText Print() && {
    if (may_fail_)
      out_.Line("__attribute__((unused)) bool pl_has_failed = false;");
    PrintBody(sdfg_.body);
    const std::string& suffix = options_.suffix;
    absl::StrAppend(&text_.program, "static void pl_execute", suffix,
                    "(pl_team* pl_threads, const void* pl_context) {\n"
                    "  const pl_call* pl_this = (const pl_call*)pl_context;\n"
                    "  (void)pl_threads;\n",
                    library::Declarations(leader_, weights_), out_.text(),
                    "}\n\n");
    absl::StrAppend(&text_.program, "static bool pl_wants_team", suffix,
                    "(const void* pl_context) {\n"
                    "  const pl_call* pl_this = (const pl_call*)pl_context;\n",
                    library::Declarations(judge_, weights_), "  return ");
    for (const std::string& work : shared_work_) {
      absl::StrAppend(&text_.program, "pl_pays_to_share(", work, ") ||\n    ");
    }
    absl::StrAppend(&text_.program,
                    "false;\n}\n\nstatic const pl_program pl_graph", suffix,
                    " = {pl_execute", suffix, ", pl_wants_team", suffix, ", ",
                    local_bytes_, "};\n");
    return std::move(text_);
  }

 private:
  void PrintBody(const Body& body) {
    for (const Node& node : body) Print(node);
  }

  void Print(const Node& node) {
    if (const auto* let = node.As<Let>()) {
      c::PrintLet(leader_, *let);
      Assume(let->symbol, let->most);
      const std::string report = library::ReportLet(leader_, *let);
      if (!report.empty()) out_.Line(report);
      return;
    }
    if (node.As<Map>() != nullptr || !SharesWork(node)) return PrintCall(node);
    if (const auto* loop = node.As<Loop>()) {
      c::OpenLoop(leader_, *loop);
      Assume(loop->iterator, FloorDiv(loop->begin + loop->end, 2));
      PrintBody(loop->body);
    } else if (const auto* repeat = node.As<While>()) {
      out_.Open("while (true)");
      const c::Code holds = c::PrintScalar(leader_, repeat->condition);
      out_.Line("if (", c::Prefix("!", holds), ") break;");
      PrintBody(repeat->body);
    } else {
      const Branch& branch = *node.As<Branch>();
      out_.Open("if (", c::PrintScalar(leader_, branch.condition), ")");
      PrintBody(branch.then_body);
      if (!branch.else_body.empty()) out_.Else();
      PrintBody(branch.else_body);
    }
    out_.Close();
  }

  void Assume(const Symbol& symbol, const SymInt& value) {
    const SymInt of_sizes = Substitute(value, assumed_);
    assumed_[symbol.name] = of_sizes;
  }

  // The work that the team may share, for the launch of `node`.
  c::Code PrintWork(const Node& node) {
    if (SharedDimensions(node).empty()) return {"0"};
    const auto [parts, total] = EstimateWork(sdfg_, node);
    if (total.AsConstant()) {
      shared_work_.insert(total.ToString());
      return {total.ToString()};
    }
    const Formula estimate = DefineFormula(parts, total);
    std::vector<c::Code> assumed;
    for (const Symbol& symbol : estimate.parameters) {
      assumed.push_back(c::PrintIndex(judge_, Substitute(symbol, assumed_)));
    }
    shared_work_.insert(c::Call(estimate.name, assumed).text);
    return estimate.CallIn(leader_);
  }

  // Layers repeat their formulas, which would take Clang longer than the
  // kernels do.
  Formula DefineFormula(const std::vector<Definition>& parts,
                        const SymInt& total) {
    c::Function formula(sdfg_, leader_.prelude(), {.anonymous = true});
    for (const auto& [symbol, value] : parts) {
      c::DeclareSymbol(formula, symbol, c::PrintIndex(formula, value));
    }
    formula.out().Line("return ", c::PrintIndex(formula, total), ";");
    std::vector<std::string> parameters;
    for (const Symbol& symbol : formula.free_symbols()) {
      parameters.push_back("int64_t " + formula.NameOf(symbol));
    }
    const std::string text =
        absl::StrCat("(", absl::StrJoin(parameters, ", "), ") {\n",
                     formula.out().text(), "}\n\n");
    const auto [entry, is_new] = formulas_.try_emplace(
        text,
        absl::StrCat("pl_formula", options_.suffix, "_", formulas_.size()));
    if (is_new) {
      absl::StrAppend(
          &text_.program,
          text.size() > kLongFormula ? "__attribute__((noinline)) " : "",
          "static int64_t ", entry->second, text);
    }
    return {entry->second, formula.free_symbols()};
  }

  // It may define formulas, so it comes before its function is begun.
  std::string DeclarationsOfTask(c::Function& task) {
    return library::Declarations(
        task, weights_, [&](c::Function& function, const SymInt& offset) {
          return offset.AsConstant()
                     ? c::PrintIndex(function, offset)
                     : DefineFormula({}, offset).CallIn(function);
        });
  }

  // The name of the function for `node`, whose anonymous text is `text`.
  std::string Define(const Node& node, const std::string& text) {
    const auto [entry, is_new] = names_.try_emplace(
        text, absl::StrCat("pl_kernel", options_.suffix, "_", names_.size()));
    if (is_new) {
      for (const std::string& comment : library::LocationComments(node)) {
        absl::StrAppend(&text_.kernels, comment, "\n");
      }
      c::Function named(
          sdfg_, leader_.prelude(),
          {.strict = options_.strict, .row_steps = options_.row_steps});
      absl::StrAppend(&text_.kernels, library::kCpuKernelStart, entry->second,
                      PrintKernel(named, node).text);
    }
    return entry->second;
  }

  void PrintCall(const Node& node) {
    c::Function anonymous(sdfg_, leader_.prelude(),
                          {.strict = options_.strict,
                           .anonymous = true,
                           .row_steps = options_.row_steps});
    const Kernel kernel = PrintKernel(anonymous, node);
    local_bytes_ = std::max(local_bytes_, kernel.local_bytes);
    const std::string name = Define(node, kernel.text);
    // Those of the loops and lets around it. A task finds the others itself.
    std::vector<Symbol> bound = anonymous.free_symbols();
    std::erase_if(bound, [&](const Symbol& symbol) {
      return std::ranges::count(sdfg_.symbols, symbol.name, &Symbol::name) > 0;
    });
    if (options_.probes != nullptr) {
      // A kernel does not know how many iterations there are.
      const SymInt count = SharedIterations(node);
      std::vector<Symbol> symbols = anonymous.free_symbols();
      for (const Symbol& symbol : SymbolsOf(count)) {
        if (std::ranges::count(symbols, symbol) == 0) symbols.push_back(symbol);
      }
      WithValues(leader_, symbols, [&](const char* values) {
        PrintProbe(out_, Event::kStart, "0", values);
      });
      options_.probes->push_back(
          {&node, name, absl::StrCat(count, kernel.text), symbols});
    }
    const std::string task = PrintTask(node, name, anonymous, kernel, bound);
    const bool is_balanced =
        std::ranges::count(SharedDimensions(node), Schedule::kBalanced,
                           &Dimension::schedule) > 0;
    const std::vector<ContainerId> written = ContainersOf(node, Access::kWrite);
    // What follows a failed check must not reach the caller's inputs and state.
    const bool changes_input = std::ranges::any_of(
        written,
        [&](ContainerId id) { return sdfg_[id].role == Role::kInOut; });
    WithValues(leader_, bound, [&](const char* values) {
      out_.Line(changes_input && may_fail_ ? "if (!pl_has_failed) " : "",
                "pl_share(pl_threads, pl_this, ", task, ", ", values, ", ",
                c::PrintIndex(leader_, SharedIterations(node)), ", ",
                PrintWork(node), ", ", is_balanced ? "true" : "false", ");");
    });
    for (const ContainerId id : written) {
      if (sdfg_[id].role != Role::kFault) continue;
      out_.Line("pl_has_failed |= *", leader_.NameOf(id), ";");
    }
    ++tasks_;
  }

  // Returns its name. It finds the kernel's arguments, so that the leader keeps
  // none of them on its stack.
  std::string PrintTask(const Node& node, const std::string& function,
                        const c::Function& anonymous, const Kernel& kernel,
                        const std::vector<Symbol>& bound) {
    c::Function task(sdfg_, leader_.prelude(), {});
    for (int i = 0; const Symbol& symbol : bound) {
      c::DeclareSymbol(task, symbol,
                       {absl::StrCat("pl_given->values[", i++, "]")});
    }
    std::vector<c::Code> arguments;
    for (const ContainerId id : anonymous.free_containers()) {
      arguments.push_back({task.NameOf(id)});
    }
    for (const Symbol& symbol : anonymous.free_symbols()) {
      arguments.push_back({task.NameOf(symbol)});
    }
    for (const ArenaLocal& local : kernel.locals) {
      arguments.push_back(
          {absl::StrCat("(", task.prelude().TypeName({sdfg_[local.id].dtype}),
                        "*)(pl_given->locals + ", local.offset, ")")});
    }
    if (!SharedDimensions(node).empty()) {
      arguments.insert(arguments.end(),
                       {{"pl_given->begin"}, {"pl_given->end"}});
    }
    PrintProbe(task.out(), Event::kEnter, "pl_given->thread", "0");
    for (const std::string& comment : library::LocationComments(node)) {
      task.out().Line(comment);
    }
    task.out().Line(c::Call(function, arguments), ";");
    PrintProbe(task.out(), Event::kLeave, "pl_given->thread", "0");

    std::string name = absl::StrCat("pl_task", options_.suffix, "_", tasks_);
    const std::string declarations = DeclarationsOfTask(task);
    absl::StrAppend(
        &text_.program, "static void ", name,
        "(const pl_part* pl_given) {\n"
        "  const pl_call* pl_this = (const pl_call*)pl_given->call;\n",
        declarations, task.out().text(), "}\n\n");
    return name;
  }

  void PrintProbe(c::Writer& out, Event event, std::string_view thread,
                  std::string_view symbols) const {
    if (options_.probes == nullptr) return;
    out.Line("pl_probe(", event, ", ", thread, ", ", tasks_, ", ", symbols,
             ");");
  }

  const Sdfg& sdfg_;
  const GraphOptions& options_;
  const library::WeightsFile& weights_;
  c::Function leader_;
  // Tells from a call's sizes whether any kernel will be shared. It takes the
  // loops and lets around the kernels to have the `assumed_` values.
  c::Function judge_;
  Bindings assumed_;
  absl::btree_set<std::string> shared_work_;
  c::Writer& out_;
  const bool may_fail_;
  GraphText text_;
  int64_t tasks_ = 0;
  int64_t local_bytes_ = 0;
  // The name of each kernel, by its anonymous text.
  absl::flat_hash_map<std::string, std::string> names_;
  absl::flat_hash_map<std::string, std::string> formulas_;  // The same.
};

}  // namespace

absl::Status CheckPrintable(const Sdfg& sdfg) {
  for (const Node& kernel : sdfg.body)
    RETURN_IF_ERROR(CheckKernel(sdfg, kernel));
  return absl::OkStatus();
}

GraphText PrintGraph(const Sdfg& sdfg, const library::WeightsFile& weights,
                     c::Prelude& prelude, const GraphOptions& options) {
  return GraphPrinter(sdfg, weights, prelude, options).Print();
}

}  // namespace polyloom::openmp
