#include "sdfg/ops/serial.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"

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
  const Let let = Let::Of(NewName(), 0, size - 1, value);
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

Indices Then(Indices indices, const SymInt& last) {
  indices.push_back(last);
  return indices;
}

}  // namespace polyloom::ops
