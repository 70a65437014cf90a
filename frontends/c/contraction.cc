#include "frontends/c/contraction.h"

#include <algorithm>
#include <cstddef>
#include <vector>

#include "sdfg/traverse.h"

namespace polyloom::c_frontend {
namespace {

using enum ScalarOp;

const Scalar& WithoutSign(const Scalar& value) {
  return value.op() == kNeg ? WithoutSign(value.operands()[0]) : value;
}

bool IsProduct(const Scalar& value) {
  return value.op() == kMul && IsFloat(value.dtype());
}

// The products, and the scalars that may hold one, with a use that is no sum.
class OtherUses {
 public:
  explicit OtherUses(const Sdfg& sdfg) {
    const Node all = {Map{.body = sdfg.body}};
    ForEachNode(all, [&](const Node& node) {
      if (const auto* branch = node.As<Branch>()) NoteParts(branch->condition);
      if (const auto* tasklet = node.As<Tasklet>()) NoteParts(tasklet->value);
    });
    // A store is such a use, unless to a scalar that goes only into sums.
    for (size_t known = 0; known != uses_.size() + 1;) {
      known = uses_.size() + 1;
      ForEachNode(all, [&](const Node& node) {
        const auto* tasklet = node.As<Tasklet>();
        if (tasklet == nullptr) return;
        const Memlet& target = tasklet->output;
        if (!target.subscripts.empty() ||
            Has(Scalar::Read(target, tasklet->value.dtype()))) {
          Note(tasklet->value);
        }
      });
    }
  }

  bool Has(const Scalar& value) const {
    return std::ranges::count(uses_, value) > 0;
  }

 private:
  void NoteParts(const Scalar& root) {
    for (const Scalar& part : PostOrder(root)) {
      if (part.op() == kAdd || part.op() == kSub || part.op() == kNeg) continue;
      for (const Scalar& operand : part.operands()) Note(operand);
    }
  }

  void Note(const Scalar& operand) {
    const Scalar& value = WithoutSign(operand);
    const bool is_scalar =
        value.op() == kRead && value.memlet().subscripts.empty();
    if ((is_scalar || IsProduct(value)) && !Has(value)) uses_.push_back(value);
  }

  std::vector<Scalar> uses_;
};

}  // namespace

Scalar Rounded(const Scalar& value) {
  if (!IsProduct(WithoutSign(value))) return value;
  return Scalar::Apply(kCast, {value}, value.dtype());
}

void RoundProductsWithOtherUses(Sdfg& sdfg) {
  const OtherUses other_uses(sdfg);
  // Rewriting has put casts into its operands, which `other_uses` lacks.
  const auto as_written = [](const Scalar& value) {
    return Rewrite(value, [](const Scalar& part) {
      const bool is_rounding =
          part.op() == kCast && part.operands()[0].dtype() == part.dtype();
      return is_rounding ? part.operands()[0] : part;
    });
  };
  const auto round = [&](const Scalar& value) {
    return other_uses.Has(as_written(WithoutSign(value))) ? Rounded(value)
                                                          : value;
  };
  const auto round_terms = [&](const Scalar& root) {
    return Rewrite(root, [&](const Scalar& part) {
      if ((part.op() != kAdd && part.op() != kSub) || !IsFloat(part.dtype())) {
        return part;
      }
      const auto term = [&](const Scalar& operand) {
        return IsProduct(WithoutSign(operand)) ? round(operand) : operand;
      };
      return Scalar::Apply(
          part.op(), {term(part.operands()[0]), term(part.operands()[1])});
    });
  };
  for (Node& top : sdfg.body) {
    EditEachNode(top, [&](Node& node) {
      if (auto* branch = node.As<Branch>()) {
        branch->condition = round_terms(branch->condition);
      } else if (auto* tasklet = node.As<Tasklet>()) {
        tasklet->value = round_terms(tasklet->value);
        if (tasklet->output.subscripts.empty()) {
          tasklet->value = round(tasklet->value);
        }
      }
    });
  }
}

}  // namespace polyloom::c_frontend
