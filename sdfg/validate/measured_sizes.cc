#include "sdfg/validate/measured_sizes.h"

#include <algorithm>

namespace polyloom {
namespace {

SymInt ValueOf(const Atom& atom) {
  return atom.kind == Atom::Kind::kSymbol
             ? SymInt(atom.symbol)
             : Apply(atom.kind, atom.lhs, atom.rhs);
}

SymInt ConstantBound(const SymInt& value, bool upper) {
  return upper ? value.Bounds().max : value.Bounds().min;
}

}  // namespace

MeasuredSizes::MeasuredSizes(const Sdfg& sdfg) {
  for (const Node& node : sdfg.body) {
    if (const auto* let = node.As<Let>()) lets_.emplace(let->symbol.name, *let);
  }
}

bool MeasuredSizes::AreUsedBy(const SymInt& size) const {
  return std::ranges::any_of(
      lets_, [&](const auto& entry) { return Uses(size, entry.first); });
}

Shape MeasuredSizes::Most(Shape shape) const {
  for (SymInt& size : shape) size = Most(size);
  return shape;
}

SymInt MeasuredSizes::MostBytes(const Container& container) const {
  return Product(Most(container.shape)) * ByteSize(container.dtype);
}

SymInt MeasuredSizes::Bound(const SymInt& value, bool upper) const {
  if (!AreUsedBy(value)) return value;
  SymInt bound = value.constant_term();
  for (const auto& [coefficient, factors] : value.terms()) {
    SymInt product = coefficient;
    for (const auto& factor : factors) {
      // Only a product of such factors grows with each of them.
      if (factors.size() > 1 && ValueOf(*factor).Bounds().min < 0) {
        return ConstantBound(value, upper);
      }
      const SymInt extreme = Bound(*factor, upper == (coefficient > 0));
      product = product * (factors.size() > 1 ? Max(extreme, 0) : extreme);
    }
    bound = bound + product;
  }
  // The sum overflows where a let has no bound.
  return bound.valid() ? bound : ConstantBound(value, upper);
}

SymInt MeasuredSizes::Bound(const Atom& atom, bool upper) const {
  SymInt value = ValueOf(atom);
  if (!AreUsedBy(value)) return value;
  switch (atom.kind) {
    using enum Atom::Kind;
    case kSymbol: {
      const Let& let = lets_.at(atom.symbol.name);
      return Bound(upper ? Max(let.least, let.most) : let.least, upper);
    }
    case kMin:
    case kMax:
      return Apply(atom.kind, Bound(atom.lhs, upper), Bound(atom.rhs, upper));
    case kFloorDiv:
      if (atom.rhs.Bounds().min < 1) break;
      if (!AreUsedBy(atom.rhs))
        return FloorDiv(Bound(atom.lhs, upper), atom.rhs);
      if (atom.lhs.Bounds().min < 0) break;
      return upper ? Bound(atom.lhs, upper) : 0;
    case kMod:
      if (atom.rhs.Bounds().min < 1) break;
      return upper ? Bound(atom.rhs, upper) - 1 : 0;
  }
  return ConstantBound(value, upper);
}

}  // namespace polyloom
