#include "frontends/c/region.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "frontends/c/contraction.h"
#include "frontends/c/domain.h"
#include "frontends/c/errors.h"
#include "frontends/c/independence.h"
#include "frontends/c/lower.h"
#include "frontends/c/parameters.h"
#include "frontends/c/row_tables.h"
#include "frontends/c/scalar_stores.h"
#include "frontends/c/shape_arrays.h"
#include "frontends/c/syntax/walk.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"
#include "sdfg/validate/validate.h"

namespace polyloom::c_frontend {
namespace {

// The time to analyse and to optimize a nest grows steeply with its depth.
constexpr int kDeepestNest = 12;

int LoopDepth(Run run) {
  int depth = 0;
  for (const Stmt& stmt : run) {
    depth = std::max(depth, LoopDepth(stmt.children) + (IsLoop(stmt) ? 1 : 0));
  }
  return depth;
}

bool MayIndexByData(Run run) {
  return std::ranges::any_of(run, [](const Stmt& stmt) {
    return AnyPart(stmt, [](const Expr& part) {
      return part.kind == Expr::Kind::kLoad && part.dtype &&
             IsInteger(*part.dtype) && part.operands[0].variable == nullptr;
    });
  });
}

// The loops around `body` run `repeats` times.
SymInt Work(const Body& body, Domain domain, const SymInt& repeats) {
  SymInt work;
  std::vector<Symbol> from_memory;
  for (const Node& node : body) {
    if (const auto* loop = node.As<Loop>()) {
      SymInt trips = Max(domain.Greatest(TripCount(*loop)), 0);
      // The rows of a sparse matrix share one range.
      if (std::ranges::any_of(from_memory, [&](const Symbol& symbol) {
            return Uses(loop->begin, symbol.name);
          })) {
        trips = CeilDiv(trips, Max(repeats, 1));
      }
      work = work +
             trips * Work(loop->body, domain.Inside(*loop), repeats * trips);
    } else if (const auto* branch = node.As<Branch>()) {
      work = work + Work(branch->then_body, domain, repeats) +
             Work(branch->else_body, domain, repeats);
    } else if (const auto* let = node.As<Let>()) {
      domain = domain.After(*let);
      from_memory.push_back(let->symbol);
    } else {
      work = work + 1;
    }
  }
  return work;
}

std::vector<std::string> Accesses(const Sdfg& sdfg) {
  std::vector<std::string> accesses;
  for (const Node& node : sdfg.body) {
    ForEachMemlet(node, [&](const Memlet& memlet, Access) {
      accesses.push_back(Spell(sdfg[memlet.container].name, memlet.subscripts));
    });
  }
  return accesses;
}

// One attempt at a region, with the given guesses for its parameters.
class RegionBuilder {
 public:
  RegionBuilder(Run run, const Function& function, Parameters& parameters)
      : run_(run),
        function_(function),
        parameters_(parameters),
        region_{{run.front().range.begin, run.back().range.end},
                run.front().location} {}

  absl::StatusOr<Region> Build(Subscripts subscripts) && {
    ASSIGN_OR_RETURN(Draft draft,
                     Lower(run_, function_, parameters_, subscripts));
    ASSIGN_OR_RETURN(region_.threading, ReadThreading(run_, function_));
    region_.threading.ignores_pragmas =
        function_.has_inert_pragmas || draft.has_inert_pragmas;
    std::vector<bool> is_scratch;
    for (const Variable* variable : draft.variables) {
      is_scratch.push_back(!variable || IsScratch(*variable, run_, function_));
    }
    if (function_.rules.is_strict &&
        function_.rules.contraction == FloatRules::Contraction::kAnywhere) {
      RoundProductsWithOtherUses(draft.sdfg);
    }
    const int64_t calls = CountErrnoCalls(draft.sdfg);
    TidyScalarStores(draft.sdfg, [&](ContainerId id) -> bool {
      return is_scratch[static_cast<size_t>(id)];
    });
    if (function_.rules.sets_errno && CountErrnoCalls(draft.sdfg) < calls) {
      return At(region_.location.ToString(), Unsupported(kCallForErrno));
    }
    const std::vector<std::string> as_written = Accesses(draft.sdfg);
    ASSIGN_OR_RETURN(const std::vector<SymInt> origins,
                     ShapeArrays(draft, parameters_));
    NoteSpellings(as_written, Accesses(draft.sdfg));
    BoundWorkArrays(draft, is_scratch);

    Sdfg& sdfg = region_.sdfg = std::move(draft.sdfg);
    sdfg.name = function_.name;
    for (const Variable* variable : draft.assumptions.parameters) {
      PassInteger(*variable);
    }
    for (const std::string& premise : draft.assumptions.premises) {
      Premise(premise);
    }
    const Node all = {Map{.body = sdfg.body}};
    const std::vector<ContainerId> used = ContainersOf(all);
    const std::vector<ContainerId> written = ContainersOf(all, Access::kWrite);
    RETURN_IF_ERROR(
        At(region_.location.ToString(), CheckElements(draft, written)));
    for (const ContainerId id : sdfg.ContainerIds()) {
      const auto i = static_cast<size_t>(id);
      if (is_scratch[i] || std::ranges::count(used, id) == 0) continue;
      sdfg[id].role =
          std::ranges::count(written, id) ? Role::kInOut : Role::kInput;
      RETURN_IF_ERROR(At(region_.location.ToString(),
                         PassInput(*draft.variables[i], sdfg[id])));
      RETURN_IF_ERROR(
          At(region_.location.ToString(),
             PlaceInput(*draft.variables[i], origins[i], draft.assumptions)));
    }
    RETURN_IF_ERROR(At(region_.location.ToString(), CheckMembers(draft)));
    for (const Inspection& inspection : draft.assumptions.inspections) {
      Reach(*inspection.array);
      PinSizes(*inspection.array);
      if (inspection.array->kind == Variable::Kind::kPointer)
        Observe(*inspection.array);
    }
    for (const Variable* variable : observed_) {
      region_.arguments.push_back("(const void*)&" + variable->text);
      region_.contract.observed_bytes.push_back(variable->bytes);
    }
    for (auto [array, scan] : draft.assumptions.inspections) {
      region_.arguments.push_back(array->text);
      scan.first = parameters_.Expand(scan.first);
      scan.last = parameters_.Expand(scan.last);
      region_.contract.scans.push_back(scan);
    }
    if (function_.rules.sets_errno && function_.rules.is_strict) {
      ASSIGN_OR_RETURN(region_.contract.may_mix_errors,
                       At(region_.location.ToString(), MayMixErrors(sdfg)));
    }
    sdfg.RemoveUnusedContainers();
    DeclareSymbols(FreeSymbols(all));
    PinMacros();

    for (const SymInt& value : draft.assumptions.non_negative) {
      region_.contract.requirements.push_back(parameters_.Expand(value));
    }
    region_.contract.work = parameters_.Expand(Work(sdfg.body, {}, 1));
    if (!region_.contract.work.AsConstant() && region_.contract.scans.empty()) {
      region_.rough_work = parameters_.RoughlyInC(region_.contract.work);
    }
    RETURN_IF_ERROR(MapIrregularLoops(sdfg));
    return std::move(region_);
  }

 private:
  void NoteSpellings(const std::vector<std::string>& as_written,
                     const std::vector<std::string>& shaped) {
    if (as_written.size() != shaped.size()) return;
    for (size_t i = 0; i < shaped.size(); ++i) {
      if (shaped[i] != as_written[i]) {
        region_.spellings.emplace(shaped[i], as_written[i]);
      }
    }
  }

  void Premise(std::string condition) {
    if (std::ranges::count(region_.premises, condition) == 0) {
      region_.premises.push_back(std::move(condition));
    }
  }

  // The call reads `variable` once, where the source reads it again and again.
  void Observe(const Variable& variable) {
    if (variable.escapes && std::ranges::count(observed_, &variable) == 0) {
      observed_.push_back(&variable);
    }
  }

  // A loop that does not run may have a null pointer on the way to `variable`.
  void Reach(const Variable& variable) {
    const Variable* parent = variable.parent;
    if (parent == nullptr) return;
    Reach(*parent);
    if (parent->kind == Variable::Kind::kPointer && !parent->is_reference) {
      Premise(parent->text);
      Observe(*parent);
    }
    if (!variable.premise.empty()) Premise(variable.premise);
    for (const Variable* object : variable.operands) Observe(*object);
  }

  void PassInteger(const Variable& variable) {
    Reach(variable);
    Observe(variable);
    for (const Variable* pointer : variable.operands) {
      Reach(*pointer);
      if (pointer->kind == Variable::Kind::kPointer) Observe(*pointer);
    }
    region_.contract.arguments.push_back(parameters_.SymbolOf(variable));
    region_.arguments.push_back("(long)" + variable.text);
  }

  absl::Status PassInput(const Variable& variable, const Container& container) {
    Reach(variable);
    std::string address = variable.text;
    if (variable.kind == Variable::Kind::kPointer) Observe(variable);
    if (variable.kind != Variable::Kind::kScalar) {
      PinSizes(variable);
    } else if (container.role == Role::kInput && !variable.escapes) {
      address = absl::Substitute(function_.language == Language::kC
                                     ? "&($0){$1}"
                                     : "&(const $0&)($0)$1",
                                 CTypeName(variable.dtype), address);
    } else if (variable.is_register) {
      return Unsupported("the register variable ", address,
                         " is live after it");
    } else {
      address.insert(0, "&");
    }
    region_.arguments.push_back(std::move(address));
    return absl::OkStatus();
  }

  // `origin` is the first column of an array of pointers.
  absl::Status PlaceInput(const Variable& variable, const SymInt& origin,
                          Assumptions& assumptions) {
    CallContract& contract = region_.contract;
    if (variable.tables.empty()) {
      contract.origins.push_back(parameters_.Expand(origin));
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(std::vector<RowBox> boxes,
                     RowsToCheck(variable, assumptions));
    for (RowBox& box : boxes) {
      for (Indices* ends : {&box.least, &box.most}) {
        for (SymInt& end : *ends) end = parameters_.Expand(end);
      }
    }
    contract.tables.push_back({contract.origins.size(), variable.tables,
                               std::move(boxes), parameters_.Expand(origin)});
    contract.origins.emplace_back(0);
    return absl::OkStatus();
  }

  // A pointer may have stored into the array that a parameter is read from.
  static absl::Status CheckElements(const Draft& draft,
                                    const std::vector<ContainerId>& written) {
    for (const ContainerId id : written) {
      const Variable* array = draft.variables[static_cast<size_t>(id)];
      const auto is_element = [&](const Variable* parameter) {
        return parameter->parent == array && parameter->escapes;
      };
      const auto is_scanned = [&](const Inspection& inspection) {
        return inspection.array == array &&
               inspection.scan.kind != Scan::Kind::kLengths;
      };
      if (array != nullptr &&
          (std::ranges::any_of(draft.assumptions.parameters, is_element) ||
           std::ranges::any_of(draft.assumptions.inspections, is_scanned))) {
        return Unsupported("a subscript or bound is read from ", array->Name(),
                           ", which it changes");
      }
    }
    return absl::OkStatus();
  }

  // The members of each type are an array of their own, and those overlap.
  absl::Status CheckMembers(const Draft& draft) const {
    std::map<const Variable*, std::vector<Role>> roles;
    for (const ContainerId id : region_.sdfg.Inputs()) {
      const Variable& variable = *draft.variables[static_cast<size_t>(id)];
      if (!variable.is_of_members) continue;
      std::vector<Role>& all = roles[variable.parent];
      all.push_back(region_.sdfg[id].role);
      if (all.size() > 1 && std::ranges::count(all, Role::kInOut) > 0) {
        return Unsupported("it changes ", variable.name,
                           ", and uses members of several types");
      }
    }
    return absl::OkStatus();
  }

  // The next two keep the output right if it is compiled with other -D flags.

  void PinSizes(const Variable& array) {
    if (array.is_of_members) return PinSizes(*array.parent);
    std::string part = array.text;
    for (const int64_t bytes : array.tables) {
      part += "[0]";
      Premise(absl::StrCat("sizeof ", part, " == ", bytes));
    }
    for (size_t i = 0; i <= array.rows.size(); ++i) part += "[0]";
    int64_t bytes = array.structure_bytes > 0 ? array.structure_bytes
                                              : ByteSize(array.dtype);
    for (size_t i = array.rows.size();; part.resize(part.size() - 3)) {
      Premise(absl::StrCat("sizeof ", part, " == ", bytes));
      if (i == 0 || array.rows[--i].kind != Expr::Kind::kLiteral) return;
      bytes *= array.rows[i].literal.AsInt();
    }
  }

  void PinMacros() {
    for (const Stmt& stmt : run_) {
      ForEachPart(stmt, [&](const Expr& part) {
        if (part.kind == Expr::Kind::kLiteral && !part.text.empty() &&
            RangeOf(*part.dtype).Contains(part.literal.AsInt())) {
          Premise(absl::StrCat("(", part.text, ") == ", part.literal.AsInt()));
        }
      });
    }
  }

  void DeclareSymbols(std::vector<Symbol> used) {
    Sdfg& sdfg = region_.sdfg;
    for (const Container& container : sdfg.containers()) {
      for (const SymInt& size : container.shape) {
        for (const Symbol& symbol : SymbolsOf(size)) used.push_back(symbol);
      }
    }
    for (const Symbol& symbol : region_.contract.arguments) {
      if (std::ranges::count(used, symbol) > 0) sdfg.symbols.push_back(symbol);
    }
    for (const Scan& scan : region_.contract.scans) {
      for (const Symbol& symbol : {scan.least, scan.most}) {
        if (std::ranges::count(used, symbol) > 0)
          sdfg.symbols.push_back(symbol);
      }
    }
    for (const Definition& definition : parameters_.definitions()) {
      if (std::ranges::count(used, definition.symbol) == 0) continue;
      sdfg.symbols.push_back(definition.symbol);
      region_.contract.definitions.push_back(definition);
    }
  }

  Run run_;
  const Function& function_;
  Parameters& parameters_;
  Region region_;
  std::vector<const Variable*> observed_;
};

}  // namespace

std::string Spell(std::string_view name, const Indices& subscripts) {
  std::string text(name);
  for (const SymInt& subscript : subscripts) {
    absl::StrAppend(&text, "[",
                    absl::StrReplaceAll(subscript.ToString(), {{"//", "/"}}),
                    "]");
  }
  return text;
}

// Expressions simplify by the ranges of their symbols, which follow from the
// requirements. So a first attempt serves only to find the ranges.
absl::StatusOr<Region> BuildRegion(Run run, const Function& function) {
  const std::string place = run.front().location.ToString();
  if (LoopDepth(run) > kDeepestNest) {
    return At(place,
              Unsupported("it nests more than ", kDeepestNest, " loops"));
  }
  Parameters guessed;
  Subscripts subscripts = Subscripts::kAffine;
  absl::StatusOr<Region> first =
      RegionBuilder(run, function, guessed).Build(subscripts);
  if (!first.ok() && MayIndexByData(run)) {
    guessed = {};
    subscripts = Subscripts::kAlsoFromMemory;
    first = RegionBuilder(run, function, guessed).Build(subscripts);
  }
  if (auto related = first.ok() ? std::nullopt : guessed.WithFormulas()) {
    guessed = *std::move(related);
    first = RegionBuilder(run, function, guessed).Build(subscripts);
  }
  RETURN_IF_ERROR(first.status());
  Parameters refined = guessed.Refined(first->contract.requirements);
  ASSIGN_OR_RETURN(Region region,
                   RegionBuilder(run, function, refined).Build(subscripts));
  const CallContract& contract = region.contract;
  if (!contract.work.valid() ||
      !std::ranges::all_of(contract.origins, &SymInt::valid) ||
      !std::ranges::all_of(contract.requirements, &SymInt::valid)) {
    return At(place, Unsupported("its sizes overflow"));
  }
  const absl::Status status = Validate(region.sdfg);
  if (status.ok()) return region;
  // An error about a statement or an array has its place already.
  const bool is_placed =
      status.message().starts_with(run.front().location.file);
  return is_placed ? status : At(place, status);
}

}  // namespace polyloom::c_frontend
