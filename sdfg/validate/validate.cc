#include "sdfg/validate/validate.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/overload.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "sdfg/masked.h"
#include "sdfg/ops/expand.h"
#include "sdfg/support/limits.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"
#include "sdfg/validate/nest.h"

namespace polyloom {
namespace {

using Excludes = OpenLoops::Level::Excludes;

std::string Escaped(std::string_view text) {
  return absl::Utf8SafeCEscape(text);
}

std::string Describe(const Container& container) {
  return absl::StrCat(Name(container.role), " ", Escaped(container.name));
}

std::string Describe(const Node& node) {
  return std::visit(
      absl::Overload{
          [](const Tasklet&) -> std::string { return "tasklet"; },
          [](const Map& map) {
            std::string text = "map";
            for (const Dimension& dimension : map.dimensions) {
              absl::StrAppend(&text, " ", Escaped(dimension.iterator.name));
            }
            return text;
          },
          [](const Loop& loop) {
            return "loop " + Escaped(loop.iterator.name);
          },
          [](const While&) -> std::string { return "while"; },
          [](const Branch&) -> std::string { return "branch"; },
          [](const Let& let) { return "let " + Escaped(let.symbol.name); },
          [](const Barrier&) -> std::string { return "barrier"; },
          [](const Sync&) -> std::string { return "sync"; },
          [](const Prefetch&) -> std::string { return "prefetch"; },
          [](const LibraryNode& call) { return "call of " + Escaped(call.op); },
      },
      node.content);
}

// Names a container or a node in an error about it.
template <typename Element>
absl::Status In(const Element& element, const absl::Status& status) {
  if (status.ok()) return status;
  const std::string place = element.location.ToString();
  const absl::Status named = At(Describe(element), status);
  return place.empty() ? named : At(Escaped(place), named);
}

absl::Status CheckSymbol(const Symbol& symbol) {
  const auto is_word = [](char c) {
    return absl::ascii_isalnum(c) || c == '_';
  };
  if (symbol.name.empty() || !absl::ascii_isalpha(symbol.name.front()) ||
      !std::ranges::all_of(symbol.name, is_word)) {
    return Invalid("the symbol name \"", Escaped(symbol.name),
                   "\" is not an identifier that starts with a letter");
  }
  if (symbol.range.empty() || symbol.divisor < 1) {
    return Invalid("symbol ", symbol.name, " can never be valid");
  }
  return absl::OkStatus();
}

// `nodes` are those of one formula, operands first.
absl::Status CheckDepth(const std::vector<Scalar>& nodes) {
  if (std::ssize(nodes) <= kDeepestScalar) return absl::OkStatus();
  absl::flat_hash_map<const void*, int> depths;
  int depth = 0;
  for (const Scalar& node : nodes) {
    depth = 0;
    for (const Scalar& operand : node.operands()) {
      depth = std::max(depth, depths.at(operand.identity()) + 1);
    }
    depths[node.identity()] = depth;
  }
  if (depth <= kDeepestScalar) return absl::OkStatus();
  return Unsupported("its formula is more than ", kDeepestScalar,
                     " operations deep");
}

absl::Status CheckSchedule(const Map& map, const Dimension& dimension) {
  const std::string& name = dimension.iterator.name;
  const std::optional<int64_t> extent = dimension.extent().AsConstant();
  if ((dimension.schedule == Schedule::kUnrolled ||
       dimension.schedule == Schedule::kMatrix) &&
      !extent) {
    return Invalid("the unrolled dimension ", name, " needs a constant extent");
  }
  if (dimension.schedule != Schedule::kVector) return absl::OkStatus();
  if (&dimension != &map.dimensions.back()) {
    return Invalid("the vector dimension ", name, " is not the last");
  }
  if (extent.value_or(0) < 1 ||
      !std::has_single_bit(static_cast<uint64_t>(*extent))) {
    return Invalid("the vector dimension ", name, " has the extent ",
                   dimension.extent(), ", not a power of two");
  }
  if (!RunsInLanes(map.body)) {
    return Invalid("the vector dimension ", name,
                   " may hold only tasklets and branches");
  }
  return absl::OkStatus();
}

// Requires that the graph's symbols are valid.
class Validator {
 public:
  explicit Validator(const Sdfg& sdfg) : sdfg_(sdfg), nest_(sdfg.symbols) {}

  absl::Status Run() {
    for (const Symbol& symbol : sdfg_.symbols) RETURN_IF_ERROR(Declare(symbol));
    for (const Node& node : sdfg_.body) {
      if (const auto* let = node.As<Let>()) measured_.push_back(let->symbol);
    }
    for (const Container& container : sdfg_.containers()) {
      RETURN_IF_ERROR(In(container, CheckWithMeasuredSizes(container)));
    }
    RETURN_IF_ERROR(Check(sdfg_.body));
    for (const ContainerId id : sdfg_.ContainerIds()) {
      RETURN_IF_ERROR(In(sdfg_[id], CheckUses(id)));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Declare(const Symbol& symbol) {
    if (scope_.try_emplace(symbol.name, symbol).second) return absl::OkStatus();
    return Invalid("symbol ", symbol.name, " is already declared");
  }

  absl::Status Check(absl::Span<const SymInt> values) const {
    for (const SymInt& value : values) {
      if (!value.valid()) {
        return Invalid("an expression", kWhyInvalid);
      }
      for (const Symbol& used : SymbolsOf(value)) {
        const auto declared = scope_.find(used.name);
        if (declared == scope_.end()) {
          return Invalid("symbol ", Escaped(used.name), " is not in scope");
        }
        if (declared->second != used) {
          return Invalid("symbol ", used.name, " is declared in ",
                         declared->second.range.ToString(), ", but used in ",
                         used.range.ToString(),
                         " or with another divisor or typical value");
        }
      }
    }
    return absl::OkStatus();
  }

  absl::Status CheckShape(const Shape& shape) const {
    RETURN_IF_ERROR(CheckRank(shape.size()));
    for (const SymInt& size : shape) RETURN_IF_ERROR(CheckDimension(size));
    return Check(shape);
  }

  absl::Status CheckWithMeasuredSizes(const Container& container) {
    if (container.role != Role::kTemporary && container.role != Role::kOutput) {
      return Check(container);
    }
    for (const Symbol& size : measured_) RETURN_IF_ERROR(Declare(size));
    RETURN_IF_ERROR(Check(container));
    for (const Symbol& size : measured_) scope_.erase(size.name);
    return absl::OkStatus();
  }

  absl::Status Check(const Container& container) const {
    RETURN_IF_ERROR(CheckShape(container.shape));
    SymInt fewest_bytes = ByteSize(container.dtype);
    for (const SymInt& size : container.shape) {
      fewest_bytes = fewest_bytes * std::max<int64_t>(size.Bounds().min, 0);
    }
    if (!fewest_bytes.valid()) return Invalid("its size in bytes overflows");
    if (container.role == Role::kLocal && !StaticShape(container.shape)) {
      return Invalid("its shape must be constant");
    }
    if (container.role == Role::kFault &&
        (container.dtype != DType::kBool || container.rank() != 0)) {
      return Invalid("it must be a bool of rank 0");
    }
    RETURN_IF_ERROR(CheckLayout(container));
    return CheckConstant(container);
  }

  absl::Status CheckLayout(const Container& container) const {
    const auto& [order, offset, is_streamed, storage] = container.layout;
    if (storage != Storage::kDefault && container.role != Role::kLocal) {
      return Invalid("only a local may be ", Name(storage));
    }
    if (!order.empty()) {
      if (container.role != Role::kTemporary &&
          container.role != Role::kLocal) {
        return Invalid("only a temporary or a local may have a layout");
      }
      std::vector<int> axes(container.shape.size());
      std::iota(axes.begin(), axes.end(), 0);
      if (!std::ranges::is_permutation(order, axes)) {
        return Invalid("the layout [", absl::StrJoin(order, ", "),
                       "] is no order of its dimensions");
      }
    }
    if (!offset) return absl::OkStatus();
    if (container.role != Role::kTemporary && container.role != Role::kFault) {
      return Invalid("only a temporary may lie in the arena");
    }
    return At("arena offset", CheckShape({*offset}));
  }

  absl::Status CheckConstant(const Container& container) const {
    const bool is_state = container.role == Role::kInOut && container.constant;
    if (container.role != Role::kConstant && !is_state) {
      return container.constant ? Invalid("only a constant may have a value")
                                : absl::OkStatus();
    }
    const bool exists =
        container.constant &&
        static_cast<size_t>(*container.constant) < sdfg_.constants().size();
    const Array* array =
        exists ? std::get_if<Array>(&sdfg_[*container.constant].content)
               : nullptr;
    if (array == nullptr) return Invalid("it has no tensor");
    if (array->dtype() != container.dtype ||
        StaticShape(container.shape) != array->shape()) {
      return Invalid("it is a ", TypeString(container.dtype, container.shape),
                     ", but its tensor is a ", array->TypeString());
    }
    return absl::OkStatus();
  }

  absl::Status CheckUses(ContainerId id) const {
    const Container& container = sdfg_[id];
    if (container.role == Role::kLocal && !declared_locals_.contains(id)) {
      return Invalid("no map declares it");
    }
    // The typical sizes are the witness that it has elements.
    const auto is_empty = [](const SymInt& size) { return Typical(size) <= 0; };
    if (container.role == Role::kOutput && !written_.contains(id) &&
        std::ranges::none_of(container.shape, is_empty)) {
      return Invalid("it is never written");
    }
    return absl::OkStatus();
  }

  absl::Status Check(ContainerId id) const {
    if (static_cast<size_t>(id) < sdfg_.containers().size()) {
      return absl::OkStatus();
    }
    return Invalid("the graph has no container ", static_cast<int32_t>(id));
  }

  // `dtype` is the type that the memlet is expected to move, if any.
  absl::Status Check(const Memlet& memlet, Access access,
                     std::optional<DType> dtype) {
    RETURN_IF_ERROR(Check(memlet.container));
    const absl::Status status = CheckAccess(memlet, access, dtype);
    if (status.ok()) return status;
    return At(absl::StrCat(access == Access::kRead ? "read of " : "write to ",
                           Describe(sdfg_[memlet.container])),
              status);
  }

  absl::Status CheckAccess(const Memlet& memlet, Access access,
                           std::optional<DType> dtype) {
    const Container& container = sdfg_[memlet.container];
    if (memlet.subscripts.size() != container.shape.size()) {
      return Invalid("its rank is ", container.rank(), ", but there are ",
                     memlet.subscripts.size(), " subscripts");
    }
    if (dtype && *dtype != container.dtype) {
      return Invalid("it holds ", Name(container.dtype), ", not ",
                     Name(*dtype));
    }
    const auto local = live_locals_.find(memlet.container);
    if (container.role == Role::kLocal && local == live_locals_.end()) {
      return Invalid("it is used outside the map that declares it");
    }
    if (!measured_.empty()) RETURN_IF_ERROR(Check(container.shape));
    RETURN_IF_ERROR(Check(memlet.subscripts));
    RETURN_IF_ERROR(Check(memlet.predicate.conditions()));
    RETURN_IF_ERROR(nest_.CheckBounds(memlet, container.shape));
    if (container.role == Role::kFault && memlet.reduction != Combiner::kMax) {
      return Invalid("it can only be raised, by max=");
    }
    if (memlet.reduction && IsHalf(container.dtype)) {
      return Invalid("a reduction cannot accumulate in ",
                     Name(container.dtype));
    }
    if (access == Access::kRead) {
      return memlet.reduction ? Invalid("only a write may have a reduction")
                              : absl::OkStatus();
    }
    if (container.role == Role::kInput || container.role == Role::kConstant) {
      return Invalid("it is read-only");
    }
    written_.insert(memlet.container);
    return nest_.CheckIndependent(
        memlet, local == live_locals_.end() ? 0 : local->second);
  }

  absl::Status Check(const Scalar& root) {
    const std::vector<Scalar> nodes = PostOrder(root);
    RETURN_IF_ERROR(CheckDepth(nodes));
    for (const Scalar& node : nodes) {
      if (node.op() == ScalarOp::kIndex) {
        RETURN_IF_ERROR(Check({&node.index(), 1}));
      } else if (node.op() == ScalarOp::kHolds) {
        RETURN_IF_ERROR(Check(node.predicate().conditions()));
      } else if (node.op() == ScalarOp::kRead) {
        RETURN_IF_ERROR(Check(node.memlet(), Access::kRead, node.dtype()));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Enter(OpenLoops::Level level) {
    RETURN_IF_ERROR(Check(Indices{level.begin, level.end}));
    RETURN_IF_ERROR(Declare(level.iterator));
    nest_.Push(std::move(level));
    return nest_.CheckIterator();
  }

  void LeaveTo(size_t depth) {
    for (; nest_.depth() > depth; nest_.Pop()) {
      scope_.erase(nest_.innermost().name);
    }
  }

  absl::Status Check(const Body& body) {
    for (const Node& node : body) RETURN_IF_ERROR(Check(node));
    for (const Node& node : body) {
      if (const auto* let = node.As<Let>()) {
        scope_.erase(let->symbol.name);
        nest_.LeaveCondition();
      }
    }
    return absl::OkStatus();
  }

  absl::Status CheckBodies(const Node& node) {
    for (const Body* body : BodiesOf(node)) {
      if (++open_bodies_ > kDeepestNodes) {
        return In(node, Unsupported("it is nested more than ", kDeepestNodes,
                                    " deep"));
      }
      RETURN_IF_ERROR(Check(*body));
      --open_bodies_;
    }
    return absl::OkStatus();
  }

  // An error names only the innermost node.
  absl::Status Check(const Node& node) {
    const size_t depth = nest_.depth();
    const auto open = [&](const auto& content) { return Open(content); };
    RETURN_IF_ERROR(In(node, std::visit(open, node.content)));
    RETURN_IF_ERROR(CheckBodies(node));
    if (const Map* map = node.As<Map>()) {
      for (const ContainerId id : map->locals) live_locals_.erase(id);
    } else if (node.As<While>() != nullptr || node.As<Branch>() != nullptr) {
      nest_.LeaveCondition();
    }
    LeaveTo(depth);
    return absl::OkStatus();
  }

  // Each checks a node without its bodies, and sets the scope for those.

  absl::Status Open(const Tasklet& tasklet) {
    RETURN_IF_ERROR(Check(tasklet.value));
    return Check(tasklet.output, Access::kWrite, tasklet.value.dtype());
  }

  absl::Status Open(const Map& map) {
    RETURN_IF_ERROR(CheckRank(map.dimensions.size()));
    for (const Dimension& dimension : map.dimensions) {
      const auto& [iterator, begin, end, schedule] = dimension;
      RETURN_IF_ERROR(CheckSymbol(iterator));
      RETURN_IF_ERROR(Enter({iterator, begin, end, 1,
                             IsThreaded(schedule) ? Excludes::kAllWrites
                                                  : Excludes::kOverwrites}));
      RETURN_IF_ERROR(CheckSchedule(map, dimension));
    }
    for (const ContainerId id : map.locals) {
      RETURN_IF_ERROR(Check(id));
      if (sdfg_[id].role != Role::kLocal) {
        return Invalid("the ", Describe(sdfg_[id]), " is not a local");
      }
      if (!declared_locals_.insert(id).second) {
        return Invalid("the ", Describe(sdfg_[id]), " is declared twice");
      }
      live_locals_[id] = nest_.depth();
    }
    return absl::OkStatus();
  }

  absl::Status Open(const Loop& loop) {
    if (loop.step == 0) return Invalid("the step cannot be 0");
    RETURN_IF_ERROR(CheckSymbol(loop.iterator));
    return Enter({loop.iterator, loop.begin, loop.end, loop.step});
  }

  absl::Status Open(const While& loop) { return Open(loop.condition); }
  absl::Status Open(const Branch& branch) { return Open(branch.condition); }

  static absl::Status Open(const Barrier& /*barrier*/) {
    return absl::OkStatus();
  }

  absl::Status Open(const Sync& sync) { return Check({&sync.value, 1}); }

  absl::Status Open(const Prefetch& prefetch) {
    RETURN_IF_ERROR(Check({&prefetch.ahead, 1}));
    return Check(prefetch.from, Access::kRead, std::nullopt);
  }

  // No value of the symbol is sure to occur, so it acts as a condition.
  absl::Status Open(const Let& let) {
    if (let.value.dtype() != DType::kInt64) {
      return Invalid("the value is a ", Name(let.value.dtype()),
                     ", not an int64");
    }
    RETURN_IF_ERROR(CheckSymbol(let.symbol));
    RETURN_IF_ERROR(Check(Indices{let.least, let.most}));
    RETURN_IF_ERROR(Check(let.value));
    const Interval taken =
        Let::Of("", let.least, let.most, let.value).symbol.range;
    if (!let.symbol.range.Contains(taken) || let.symbol.divisor != 1) {
      return Invalid("its symbol must allow all of ", taken.ToString());
    }
    nest_.EnterCondition();
    return Declare(let.symbol);
  }

  absl::Status Open(const Scalar& condition) {
    if (condition.dtype() != DType::kBool) {
      return Invalid("the condition is a ", Name(condition.dtype()),
                     ", not a bool");
    }
    RETURN_IF_ERROR(Check(condition));
    nest_.EnterCondition();
    return absl::OkStatus();
  }

  absl::Status Open(const LibraryNode& call) {
    for (const std::optional<View>& input : call.inputs) {
      if (input) RETURN_IF_ERROR(Check(*input, Access::kRead));
    }
    for (const View& output : call.outputs) {
      RETURN_IF_ERROR(Check(output, Access::kWrite));
    }
    for (const auto& [name, attribute] : call.attributes.entries()) {
      RETURN_IF_ERROR(
          At("attribute " + Escaped(name), CheckAttribute(attribute)));
    }
    return ValidateLibraryNode(sdfg_, call);
  }

  absl::Status Check(const View& view, Access access) {
    RETURN_IF_ERROR(CheckShape(view.shape));
    const size_t depth = nest_.depth();
    for (size_t axis = 0; axis < view.shape.size(); ++axis) {
      const SymInt& size = view.shape[axis];
      RETURN_IF_ERROR(Enter({MakeIterator(absl::StrCat("_", axis), 0, size), 0,
                             size, 1, Excludes::kOverwrites}));
    }
    RETURN_IF_ERROR(Check(view.memlet, access, std::nullopt));
    LeaveTo(depth);
    return absl::OkStatus();
  }

  absl::Status CheckAttribute(const Attribute& attribute) const {
    return std::visit(
        absl::Overload{
            [&](const SymInt& size) { return Check({&size, 1}); },
            [&](const Shape& sizes) { return Check(sizes); },
            [](const Subgraph& graph) { return Validate(graph.sdfg()); },
            [](const std::vector<Subgraph>& graphs) {
              for (const Subgraph& graph : graphs) {
                RETURN_IF_ERROR(Validate(graph.sdfg()));
              }
              return absl::OkStatus();
            },
            [](const auto&) { return absl::OkStatus(); },
        },
        attribute);
  }

  const Sdfg& sdfg_;
  absl::flat_hash_map<std::string, Symbol> scope_;
  std::vector<Symbol> measured_;  // Of the lets at the top level.
  OpenLoops nest_;
  int open_bodies_ = 0;
  // The depth of the nest inside the map that declares each.
  absl::flat_hash_map<ContainerId, size_t> live_locals_;
  absl::flat_hash_set<ContainerId> declared_locals_;
  absl::flat_hash_set<ContainerId> written_;
};

}  // namespace

absl::Status Validate(const Sdfg& sdfg) {
  for (const Symbol& symbol : sdfg.symbols) {
    RETURN_IF_ERROR(CheckSymbol(symbol));
    RETURN_IF_ERROR(MakeDimension(symbol).status());
  }
  return Validator(sdfg).Run();
}

}  // namespace polyloom
