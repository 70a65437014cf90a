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
#include "frontends/c/contraction.h"
#include "frontends/c/domain.h"
#include "frontends/c/errors.h"
#include "frontends/c/lower.h"
#include "frontends/c/parameters.h"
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

SymInt Work(const Body& body, const Domain& domain) {
  SymInt work;
  for (const Node& node : body) {
    if (const auto* loop = node.As<Loop>()) {
      work = work + Max(domain.Greatest(TripCount(*loop)), 0) *
                        Work(loop->body, domain.Inside(*loop));
    } else if (const auto* branch = node.As<Branch>()) {
      work = work + Work(branch->then_body, domain) +
             Work(branch->else_body, domain);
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

  absl::StatusOr<Region> Build() && {
    ASSIGN_OR_RETURN(Draft draft, Lower(run_, function_, parameters_));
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
      region_.contract.origins.push_back(parameters_.Expand(origins[i]));
    }
    RETURN_IF_ERROR(At(region_.location.ToString(), CheckMembers(draft)));
    for (const Variable* variable : observed_) {
      region_.arguments.push_back("(const void*)&" + variable->text);
      region_.contract.observed_bytes.push_back(variable->bytes);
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
    region_.contract.work = parameters_.Expand(Work(sdfg.body, {}));
    if (!region_.contract.work.AsConstant()) {
      region_.rough_work = parameters_.RoughlyInC(region_.contract.work);
    }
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
    if (parent->kind != Variable::Kind::kPointer) return;
    Premise(parent->text);
    Observe(*parent);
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
      address =
          absl::StrCat("&(", CTypeName(variable.dtype), "){", address, "}");
    } else if (variable.is_register) {
      return Unsupported("the register variable ", address,
                         " is live after it");
    } else {
      address.insert(0, "&");
    }
    region_.arguments.push_back(std::move(address));
    return absl::OkStatus();
  }

  // A pointer may have stored into the array that a parameter is read from.
  static absl::Status CheckElements(const Draft& draft,
                                    const std::vector<ContainerId>& written) {
    for (const ContainerId id : written) {
      const Variable* array = draft.variables[static_cast<size_t>(id)];
      for (const Variable* parameter : draft.assumptions.parameters) {
        if (array != nullptr && parameter->parent == array &&
            parameter->escapes) {
          return Unsupported("a subscript or bound is read from ",
                             array->Name(), ", which it changes");
        }
      }
    }
    return absl::OkStatus();
  }

  // The members of each type are an array of their own, and those overlap.
  absl::Status CheckMembers(const Draft& draft) const {
    std::map<const Variable*, std::vector<Role>> roles;
    for (const ContainerId id : region_.sdfg.Inputs()) {
      const Variable& variable = *draft.variables[static_cast<size_t>(id)];
      if (variable.name.empty()) continue;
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
    if (!array.name.empty()) return PinSizes(*array.parent);
    std::string part = array.text;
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
  ASSIGN_OR_RETURN(const Region first,
                   RegionBuilder(run, function, guessed).Build());
  Parameters refined = guessed.Refined(first.contract.requirements);
  ASSIGN_OR_RETURN(Region region,
                   RegionBuilder(run, function, refined).Build());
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
