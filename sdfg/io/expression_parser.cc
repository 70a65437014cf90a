#include "sdfg/io/expression_parser.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace polyloom {

SymInt ExpressionParser::ParseIndex() {
  SymInt sum = IndexProduct();
  while (true) {
    if (tokens_.Accept("+")) {
      sum = sum + IndexProduct();
    } else if (tokens_.Accept("-")) {
      sum = sum - IndexProduct();
    } else {
      return sum;
    }
  }
}

SymInt ExpressionParser::IndexProduct() {
  SymInt product = IndexFactor();
  while (true) {
    if (tokens_.Accept("*")) {
      product = product * IndexFactor();
    } else if (tokens_.Accept("//")) {
      product = FloorDiv(product, IndexFactor());
    } else if (tokens_.Accept("%")) {
      product = Mod(product, IndexFactor());
    } else {
      return product;
    }
  }
}

SymInt ExpressionParser::IndexFactor() {
  if (tokens_.PeekLiteral()) return tokens_.Integer();
  if (tokens_.Accept("-")) return -IndexFactor();
  if (tokens_.Accept("(")) return Closed(ParseIndex());
  if (const bool is_min = tokens_.AcceptCall("min");
      is_min || tokens_.AcceptCall("max")) {
    const SymInt a = ParseIndex();
    tokens_.Expect(",");
    const SymInt b = Closed(ParseIndex());
    return is_min ? Min(a, b) : Max(a, b);
  }
  const auto symbol = std::ranges::find(symbols_.rbegin(), symbols_.rend(),
                                        tokens_.Peek(), &Symbol::name);
  if (symbol == symbols_.rend()) {
    tokens_.Fail("expected a symbol in scope");
    return 1;
  }
  tokens_.Take();
  return *symbol;
}

Shape ExpressionParser::ParseShape() {
  Shape shape;
  tokens_.Expect("[");
  tokens_.List("]", [&] { shape.push_back(ParseIndex()); });
  return shape;
}

Predicate ExpressionParser::ParsePredicate() {
  Predicate all;
  if (tokens_.Accept("true")) return all;
  do {
    const SymInt a = ParseIndex();
    if (tokens_.Accept("<")) {
      all = all && Less(a, ParseIndex());
    } else if (tokens_.Accept(">")) {
      all = all && Less(ParseIndex(), a);
    } else if (tokens_.Accept("<=")) {
      all = all && LessEqual(a, ParseIndex());
    } else if (tokens_.Accept("==")) {
      const SymInt b = ParseIndex();
      all = all && LessEqual(a, b) && LessEqual(b, a);
    } else {
      tokens_.Expect(">=");
      all = all && LessEqual(ParseIndex(), a);
    }
  } while (tokens_.Accept("&&"));
  return all;
}

ContainerId ExpressionParser::ParseContainer() {
  const std::string name = tokens_.Name();
  const auto& containers = sdfg_.containers();
  const auto found = std::ranges::find(containers, name, &Container::name);
  if (found == containers.end()) tokens_.Fail("no container is named " + name);
  return static_cast<ContainerId>(found - containers.begin());
}

Memlet ExpressionParser::ParseMemlet() {
  Memlet memlet{ParseContainer()};
  tokens_.Expect("[");
  if (tokens_.Peek() != "]" && tokens_.Peek() != "|") {
    do {
      memlet.subscripts.push_back(ParseIndex());
    } while (tokens_.Accept(","));
  }
  if (tokens_.Accept("|")) memlet.predicate = ParsePredicate();
  tokens_.Expect("]");
  return memlet;
}

View ExpressionParser::ParseView() {
  if (tokens_.Peek(1) != "[") {
    const ContainerId id = ParseContainer();
    if (!tokens_.status().ok()) return {};
    return {{id, AxesOf(sdfg_[id].shape)}, sdfg_[id].shape};
  }
  // The shape comes last, but gives the ranges of the axes.
  const size_t start = tokens_.position();
  while (tokens_.status().ok() && !tokens_.Accept("]")) tokens_.Take();
  View view;
  const std::optional<Combiner> reduction = tokens_.AcceptNamed(CombinerNamed);
  tokens_.Expect("as");
  view.shape = ParseShape();
  const size_t end = tokens_.position();
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    symbols_.push_back(
        MakeIterator(absl::StrCat("_", axis), 0, view.shape[axis]));
  }
  tokens_.Seek(start);
  view.memlet = ParseMemlet();
  view.memlet.reduction = reduction;
  tokens_.Seek(end);
  symbols_.resize(symbols_.size() - view.shape.size());
  return view;
}

bool ExpressionParser::AcceptDefinition() {
  if (!tokens_.Peek().starts_with('$')) return false;
  const std::string name = tokens_.Name();
  tokens_.Expect("=");
  definitions_.insert_or_assign(name, ParseScalar());
  return true;
}

Scalar ExpressionParser::ParseScalar() {
  Scalar a = Sum();
  if (tokens_.Accept("==")) return Make(ScalarOp::kEq, {a, Sum()});
  if (tokens_.Accept("!=")) return Make(ScalarOp::kNe, {a, Sum()});
  if (tokens_.Accept("<")) return Make(ScalarOp::kLt, {a, Sum()});
  if (tokens_.Accept("<=")) return Make(ScalarOp::kLe, {a, Sum()});
  if (tokens_.Accept(">")) return Make(ScalarOp::kLt, {Sum(), a});
  if (tokens_.Accept(">=")) return Make(ScalarOp::kLe, {Sum(), a});
  return a;
}

Scalar ExpressionParser::Sum() {
  Scalar sum = Product();
  while (tokens_.Peek() == "+" || tokens_.Peek() == "-") {
    const ScalarOp op = tokens_.Take() == "+" ? ScalarOp::kAdd : ScalarOp::kSub;
    sum = Make(op, {sum, Product()});
  }
  return sum;
}

Scalar ExpressionParser::Product() {
  Scalar product = Factor();
  while (tokens_.Peek() == "*" || tokens_.Peek() == "/") {
    const ScalarOp op = tokens_.Take() == "*" ? ScalarOp::kMul : ScalarOp::kDiv;
    product = Make(op, {product, Factor()});
  }
  return product;
}

Scalar ExpressionParser::Factor() {
  if (const auto dtype = tokens_.PeekLiteral()) return ParseLiteral(*dtype);
  if (tokens_.Accept("-")) return Make(ScalarOp::kNeg, {Factor()});
  if (tokens_.Accept("(")) return Closed(ParseScalar());
  if (tokens_.Peek(1) == "(") return Call();
  if (tokens_.Peek(1) == "[") {
    const Memlet memlet = ParseMemlet();
    if (tokens_.status().ok()) {
      return Scalar::Read(memlet, sdfg_[memlet.container].dtype);
    }
  } else if (definitions_.contains(tokens_.Peek())) {
    return definitions_.at(tokens_.Take());
  }
  tokens_.Fail("expected a value");
  return Scalar::Of({});
}

Scalar ExpressionParser::ParseLiteral(DType dtype) {
  const size_t length = tokens_.Peek() == "-" ? 2 : 1;
  if (tokens_.Peek(length) == ":") {
    dtype = DTypeNamed(tokens_.Peek(length + 1)).value_or(dtype);
  }
  const Literal literal = tokens_.LiteralOf(dtype);
  if (tokens_.Accept(":")) tokens_.Type();
  return Scalar::Of(literal);
}

Scalar ExpressionParser::Call() {
  if (tokens_.AcceptCall("index")) return Scalar::Index(Closed(ParseIndex()));
  if (tokens_.AcceptCall("holds")) {
    return Scalar::Holds(Closed(ParsePredicate()));
  }
  if (tokens_.AcceptCall("bitcast")) {
    const Scalar operand = ParseScalar();
    tokens_.Expect(",");
    return Make(ScalarOp::kBitcast, {operand}, Closed(tokens_.Type()));
  }
  const std::optional<DType> target = DTypeNamed(tokens_.Peek());
  const std::optional<ScalarOp> op = ScalarOpNamed(tokens_.Peek());
  if (!target && (!op || op == ScalarOp::kCast)) {
    tokens_.Fail("expected an operation or a type");
  }
  tokens_.Take();
  tokens_.Expect("(");
  std::vector<Scalar> operands;
  tokens_.List(")", [&] { operands.push_back(ParseScalar()); });
  return Make(op.value_or(ScalarOp::kCast), std::move(operands),
              target.value_or(DType{}));
}

Scalar ExpressionParser::Make(ScalarOp op, std::vector<Scalar> operands,
                              DType target) {
  const absl::StatusOr<Scalar> result =
      Scalar::TryApply(op, std::move(operands), target);
  if (!result.ok()) tokens_.Fail(result.status().message());
  return result.value_or(Scalar::Of({}));
}

}  // namespace polyloom
