#include "codegen/cuda/warp.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "codegen/c/index.h"
#include "codegen/c/tasklet.h"
#include "codegen/cuda/kernel.h"
#include "sdfg/traverse.h"

namespace polyloom::cuda {

bool Warp::StaysTogether(const Node& node) {
  const Map* map = node.As<Map>();
  return map != nullptr &&
         std::ranges::all_of(map->dimensions, [](const Dimension& dimension) {
           return dimension.schedule == Schedule::kUnrolled;
         });
}

void Warp::Note(const Node& node) {
  if (const Map* map = node.As<Map>()) {
    for (const Dimension& dimension : map->dimensions) {
      std::erase(varying_, dimension.iterator.name);
      if (Varies(dimension.begin)) varying_.push_back(dimension.iterator.name);
    }
  }
  const Let* let = node.As<Let>();
  if (let == nullptr) return;
  const auto varies = [&](const Symbol& symbol) { return Varies(symbol); };
  const auto is_private = [&](ContainerId id) {
    return IsPrivate(function_->sdfg()[id]);
  };
  std::erase(varying_, let->symbol.name);
  if (std::ranges::any_of(FreeSymbols(node), varies) ||
      std::ranges::any_of(ContainersOf(node), is_private)) {
    varying_.push_back(let->symbol.name);
  }
}

bool Warp::IsReduction(const Tasklet& tasklet) const {
  const Memlet& output = tasklet.output;
  return output.reduction && !IsPrivate(function_->sdfg()[output.container]) &&
         std::ranges::none_of(output.subscripts, [&](const SymInt& subscript) {
           return Varies(subscript);
         });
}

void Warp::PrintReduction(const Tasklet& tasklet) const {
  Memlet output = tasklet.output;
  const Combiner combiner = output.reduction.value_or(Combiner::kAdd);
  const Scalar identity = Scalar::Of(Identity(combiner, tasklet.value.dtype()));
  const c::Typed total =
      Combine(combiner, Guard(output.predicate, tasklet.value, identity));
  c::Code writes = c::PrintPredicate(*function_, LessEqual(lane_, 0));
  // Where no lane takes part, the element need not exist.
  if (std::ranges::any_of(output.predicate.conditions(),
                          [&](const SymInt& c) { return Varies(c); })) {
    const c::Typed any =
        Combine(Combiner::kMax, Scalar::Holds(output.predicate));
    writes = c::Infix(writes, "&&", any.code);
    output.predicate = {};
  }
  function_->out().Open("if (", writes, ")");
  c::PrintWrite(*function_, output, total);
  function_->out().Close();
}

bool Warp::Varies(const SymInt& index) const {
  return std::ranges::any_of(
      varying_, [&](const std::string& name) { return Uses(index, name); });
}

// Neighbours meet first, so that lane 0 combines the values in their order.
c::Typed Warp::Combine(Combiner combiner, const Scalar& value) const {
  c::Prelude& prelude = function_->prelude();
  const c::Type type = {value.dtype()};
  const std::string type_name = prelude.TypeName(type);
  const std::string helper = prelude.Helper(
      absl::StrCat("warp_", Name(combiner), "_", type.Suffix()), type, {type},
      [&] {
        const c::Typed merged = c::Operations(prelude).Merge(
            combiner, {{"a"}, type}, {{"b"}, type});
        return absl::StrCat(
            "#pragma unroll\n"
            "for (int mask = 1; mask < 32; mask *= 2) {\n  const ",
            type_name, " b = __shfl_xor_sync(0xffffffffu, ",
            ByteSize(type.dtype) < 4 ? "(int)a" : "a",
            ", mask);\n  a = ", merged.code, ";\n}\nreturn a;");
      });
  const c::Code call = c::Call(helper, {c::PrintScalar(*function_, value)});
  const std::string name = function_->NewTemporary();
  function_->out().Line("const ", type_name, " ", name, " = ", call, ";");
  return {{name}, type};
}

}  // namespace polyloom::cuda
