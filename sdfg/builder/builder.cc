#include "sdfg/builder/builder.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sdfg/builder/map_over.h"
#include "sdfg/support/limits.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

// A bound above this says only that nothing is known.
constexpr int64_t kLargestTypicalSize = int64_t{1} << 28;

absl::Status CheckShape(const Shape& shape) {
  RETURN_IF_ERROR(CheckRank(shape.size()));
  for (const SymInt& size : shape) RETURN_IF_ERROR(CheckDimension(size));
  return absl::OkStatus();
}

// Whether `value` reads an element of the target's container that another
// iteration may write.
bool ReadsOtherElements(const Scalar& value, const Memlet& target) {
  return std::ranges::any_of(PostOrder(value), [&](const Scalar& node) {
    return node.op() == ScalarOp::kRead &&
           node.memlet().container == target.container &&
           node.memlet().subscripts != target.subscripts;
  });
}

}  // namespace

Tensor Builder::Declare(std::string name, DType dtype, Shape shape, Role role) {
  Container container{.name = std::move(name),
                      .dtype = dtype,
                      .shape = std::move(shape),
                      .role = role,
                      .location = location_};
  RETURN_IF_ERROR(At(container.name, CheckShape(container.shape)));
  RETURN_IF_ERROR(At(container.name, CheckDimension(container.ByteCount())));
  return Read(sdfg_.Add(std::move(container)));
}

Tensor Builder::Input(std::string name, DType dtype, Shape shape) {
  for (const SymInt& size : shape) {
    for (Symbol& symbol : SymbolsOf(size)) {
      if (std::ranges::find(sdfg_.symbols, symbol) == sdfg_.symbols.end()) {
        sdfg_.symbols.push_back(std::move(symbol));
      }
    }
  }
  return Declare(std::move(name), dtype, std::move(shape), Role::kInput);
}

Tensor Builder::Constant(std::string name, Array array) {
  RETURN_IF_ERROR(At(name, CheckRank(array.shape().size())));
  return Read(sdfg_.AddConstant(std::move(name), std::move(array), location_));
}

Tensor Builder::Temporary(DType dtype, Shape shape) {
  return Declare(location_.label.empty() ? "t" : location_.label, dtype,
                 std::move(shape), Role::kTemporary);
}

absl::Status Builder::Output(std::string name, const Tensor& value) {
  RETURN_IF_ERROR(value.status());
  return Assign(
      Declare(std::move(name), value.dtype(), value.shape(), Role::kOutput),
      value);
}

Tensor Builder::Read(ContainerId container) {
  const Shape& shape = sdfg_[container].shape;
  return Read(View{{container, AxesOf(shape)}, shape});
}

Tensor Builder::Read(const View& view) {
  return {*this, view.shape,
          Scalar::Read(view.memlet, sdfg_[view.memlet.container].dtype)};
}

Tensor Builder::Compute(Shape shape,
                        absl::FunctionRef<Scalar(const Indices&)> element) {
  RETURN_IF_ERROR(CheckShape(shape));
  Scalar formula = element(AxesOf(shape));
  return {*this, std::move(shape), std::move(formula)};
}

Tensor Builder::Fill(Shape shape, Literal value) {
  return Compute(std::move(shape),
                 [&](const Indices&) { return Scalar::Of(value); });
}

absl::Status Builder::Assign(const Tensor& target, const Tensor& value) {
  RETURN_IF_ERROR(target.status());
  RETURN_IF_ERROR(value.status());
  const std::optional<View> view = target.AsView();
  if (!view) return Invalid("only a view of a container can be assigned to");
  if (target.dtype() != value.dtype() || target.shape() != value.shape()) {
    return Invalid("cannot assign a ", TypeString(value.dtype(), value.shape()),
                   " to a ", TypeString(target.dtype(), target.shape()));
  }
  if (ReadsOtherElements(value.element(), view->memlet)) {
    return Assign(target, Materialize(value));
  }
  AppendMap(view->shape, {view->memlet, value.element()});
  return absl::OkStatus();
}

Tensor Builder::Materialize(const Tensor& value) {
  RETURN_IF_ERROR(value.status());
  Tensor stored = Temporary(value.dtype(), value.shape());
  RETURN_IF_ERROR(Assign(stored, value));
  return stored;
}

absl::Status Builder::Require(const Tensor& condition, std::string message) {
  RETURN_IF_ERROR(condition.status());
  const Scalar& holds = condition.element();
  if (holds == Scalar::Holds({}) || holds == LiteralLike(holds, 1)) {
    return absl::OkStatus();
  }
  if (const std::string place = location_.ToString(); !place.empty()) {
    message = absl::StrCat(place, ": ", message);
  }
  std::vector<ContainerId> same = sdfg_.Faults();
  std::erase_if(same,
                [&](ContainerId id) { return sdfg_[id].name != message; });
  const ContainerId fault = !same.empty()
                                ? same.front()
                                : sdfg_.Add({.name = std::move(message),
                                             .dtype = DType::kBool,
                                             .role = Role::kFault,
                                             .location = location_});
  AppendMap(condition.shape(),
            {{.container = fault, .reduction = Combiner::kMax},
             Scalar::Apply(ScalarOp::kNot, {Cast(holds, DType::kBool)})});
  return absl::OkStatus();
}

absl::StatusOr<SymInt> Builder::Measure(const Tensor& size, const SymInt& least,
                                        const SymInt& most) {
  RETURN_IF_ERROR(size.status());
  if (size.rank() != 0 || IsFloat(size.dtype())) {
    return Invalid("a ", TypeString(size.dtype(), size.shape()), " is no size");
  }
  const Tensor stored =
      Materialize({*this, {}, Cast(size.element(), DType::kInt64)});
  // Named after that new container, so that no two are alike.
  std::string name = absl::StrCat("measured", sdfg_.containers().size());
  while (std::ranges::count(sdfg_.symbols, name, &Symbol::name) > 0)
    name += '_';
  Let let = Let::Of(std::move(name), least, most, stored.element());
  if (const int64_t typical = Typical(most);
      let.symbol.range.Contains({typical, typical}) &&
      typical <= kLargestTypicalSize) {
    let.symbol.typical = typical;
  }
  SymInt symbol = let.symbol;
  Append(std::move(let));
  return symbol;
}

void Builder::AppendMap(const Shape& shape, const Tasklet& tasklet) {
  if (std::ranges::find(shape, SymInt(0)) != shape.end()) return;
  Append(MapOver(sdfg_, shape, tasklet, location_));
}

void Builder::Append(decltype(Node::content) content) {
  body_.push_back({std::move(content), location_});
}

}  // namespace polyloom
