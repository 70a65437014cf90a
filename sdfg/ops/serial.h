#ifndef POLYLOOM_SDFG_OPS_SERIAL_H_
#define POLYLOOM_SDFG_OPS_SERIAL_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "sdfg/builder/builder.h"
#include "sdfg/node.h"

namespace polyloom::ops {

// Writes the statements of an algorithm that tensor algebra cannot express, as
// the body of a map. A scalar reads its operands anew wherever it is used.
class Serial {
 public:
  // Appends a map over `shape`, whose body `write` gives.
  static void ForEach(Builder& builder, const Shape& shape,
                      absl::FunctionRef<void(Serial&, const Indices&)> write);

  // A place of this iteration's own, which is set to `value`.
  Scalar Variable(std::string name, const Scalar& value);
  // `place` is a variable, or an element of a container.
  void Set(const Scalar& place, const Scalar& value);
  // What the int64 `value` is now, as a subscript below `size`.
  SymInt Subscript(const Scalar& value, const SymInt& size);

  // From 0 up to, but without, `count`.
  void For(const SymInt& count, absl::FunctionRef<void(const SymInt&)> write);
  void While(const Scalar& condition, absl::FunctionRef<void()> write);
  void If(const Scalar& condition, absl::FunctionRef<void()> write);

 private:
  explicit Serial(Builder& builder) : builder_(builder) {}

  std::string NewName();
  void Append(decltype(Node::content) content);
  Body Inner(absl::FunctionRef<void()> write);

  Builder& builder_;
  Body body_;  // The innermost one that is being written.
  std::vector<ContainerId> locals_;
  int name_count_ = 0;
};

// `indices` with `last` behind them.
Indices Then(Indices indices, const SymInt& last);

}  // namespace polyloom::ops

#endif  // POLYLOOM_SDFG_OPS_SERIAL_H_
