#ifndef POLYLOOM_SDFG_IO_EXPRESSION_PARSER_H_
#define POLYLOOM_SDFG_IO_EXPRESSION_PARSER_H_

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "sdfg/io/tokens.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Parses the expressions of the text form, and keeps the names that they see.
// After an error in `tokens`, results are placeholders.
class ExpressionParser {
 public:
  ExpressionParser(Tokens& tokens, const Sdfg& sdfg)
      : tokens_(tokens), sdfg_(sdfg) {}

  // The symbols in scope, innermost last.
  std::vector<Symbol>& symbols() { return symbols_; }

  SymInt ParseIndex();
  // A list of indices in square brackets.
  Shape ParseShape();
  ContainerId ParseContainer();
  Memlet ParseMemlet();
  View ParseView();
  Scalar ParseScalar();
  // A line `$name = ...`, if there is one.
  bool AcceptDefinition();

 private:
  SymInt IndexProduct();
  SymInt IndexFactor();
  Predicate ParsePredicate();

  Scalar Sum();
  Scalar Product();
  Scalar Factor();
  Scalar ParseLiteral(DType dtype);
  Scalar Call();
  Scalar Make(ScalarOp op, std::vector<Scalar> operands, DType target = {});

  template <typename T>
  T Closed(T inside) {
    tokens_.Expect(")");
    return inside;
  }

  Tokens& tokens_;
  const Sdfg& sdfg_;
  std::vector<Symbol> symbols_;
  absl::flat_hash_map<std::string, Scalar> definitions_;
};

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_IO_EXPRESSION_PARSER_H_
