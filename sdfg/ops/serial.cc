#include "sdfg/ops/serial.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sdfg/support/status.h"

namespace polyloom::ops {

void Serial::ForEach(Builder& builder, const Shape& shape,
                     absl::FunctionRef<void(Serial&, const Indices&)> write) {
  if (std::ranges::count(shape, SymInt(0)) > 0) return;
  Serial serial(builder);
  Map map;
  Indices indices;
  for (const SymInt& size : shape) {
    const Symbol iterator = MakeIterator(serial.NewName(), 0, size);
    indices.push_back(size == 1 ? SymInt(0) : SymInt(iterator));
    if (size != 1) map.dimensions.push_back({iterator, 0, size});
  }
  write(serial, indices);
  map.body = std::move(serial.body_);
  map.locals = std::move(serial.locals_);
  builder.Append(std::move(map));
}

Scalar Serial::Variable(std::string name, const Scalar& value) {
  locals_.push_back(builder_.sdfg().Add({.name = std::move(name),
                                         .dtype = value.dtype(),
                                         .role = Role::kLocal,
                                         .location = builder_.location()}));
  Scalar place = builder_.Read(locals_.back()).element();
  Set(place, value);
  return place;
}

void Serial::Set(const Scalar& place, const Scalar& value) {
  Append(Tasklet{place.memlet(), value});
}

SymInt Serial::Subscript(const Scalar& value, const SymInt& size) {
  if (size == 1) return 0;
  const Let let = Let::Of(NewName(), 0, size - 1, Cast(value, DType::kInt64));
  Append(let);
  return let.symbol;
}

void Serial::For(const SymInt& count,
                 absl::FunctionRef<void(const SymInt&)> write) {
  if (count.Bounds().max <= 0) return;
  const Symbol iterator = MakeIterator(NewName(), 0, count);
  Append(Loop{iterator, 0, count, 1, Inner([&] { write(iterator); })});
}

void Serial::While(const Scalar& condition, absl::FunctionRef<void()> write) {
  Append(polyloom::While{condition, Inner(write)});
}

void Serial::If(const Scalar& condition, absl::FunctionRef<void()> write) {
  Append(Branch{condition, Inner(write), {}});
}

std::string Serial::NewName() {
  std::string name = absl::StrCat("j", name_count_++);
  const bool taken =
      std::ranges::count(builder_.sdfg().symbols, name, &Symbol::name) > 0;
  return taken ? NewName() : name;
}

void Serial::Append(decltype(Node::content) content) {
  body_.push_back({std::move(content), builder_.location()});
}

Body Serial::Inner(absl::FunctionRef<void()> write) {
  Body outer = std::exchange(body_, {});
  write();
  return std::exchange(body_, std::move(outer));
}

Tensor In(Builder& inner, const Tensor& x) {
  RETURN_IF_ERROR(x.status());
  return {inner, x.shape(), x.element()};
}

Tensor Either(Builder& builder, const Predicate& condition,
              absl::FunctionRef<Tensor(Builder&)> if_true,
              absl::FunctionRef<Tensor(Builder&)> if_false) {
  if (condition.always()) return if_true(builder);
  if (condition.never()) return if_false(builder);
  Branch branch{.condition = Scalar::Holds(condition)};
  Builder on_true(builder.sdfg(), branch.then_body);
  Builder on_false(builder.sdfg(), branch.else_body);
  on_true.set_location(builder.location());
  on_false.set_location(builder.location());
  const Tensor first = if_true(on_true);
  RETURN_IF_ERROR(first.status());
  Tensor result = builder.Temporary(first.dtype(), first.shape());
  RETURN_IF_ERROR(on_true.Assign(In(on_true, result), first));
  RETURN_IF_ERROR(on_false.Assign(In(on_false, result), if_false(on_false)));
  builder.Append(std::move(branch));
  return result;
}

absl::Status Repeat(
    Builder& builder, std::string name, const SymInt& count,
    absl::FunctionRef<absl::Status(Builder&, const SymInt&)> write) {
  while (std::ranges::count(builder.sdfg().symbols, name, &Symbol::name) > 0) {
    name += '_';
  }
  Loop loop{.iterator = MakeIterator(name, 0, count), .begin = 0, .end = count};
  Builder inner(builder.sdfg(), loop.body);
  inner.set_location(builder.location());
  RETURN_IF_ERROR(write(inner, loop.iterator));
  if (count != 0) builder.Append(std::move(loop));
  return absl::OkStatus();
}

Indices Then(Indices indices, const SymInt& last) {
  indices.push_back(last);
  return indices;
}

Scalar Below(const Scalar& a, const Scalar& b) {
  return Scalar::Apply(ScalarOp::kLt, {a, b});
}

Scalar Both(const Scalar& a, const Scalar& b) {
  return Scalar::Apply(ScalarOp::kAnd, {a, b});
}

}  // namespace polyloom::ops
