#include "compiler/explain/placement.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "passes/analysis/nest.h"

namespace polyloom::explain {
namespace {

// The bounds of tiled and skewed loops have no closed sum, so iterations are
// counted on this many of them. It is prime, so that any stride visits all.
constexpr size_t kSamples = 61;

// One iteration of the loops so far, which stands for `weight` of them.
struct Sample {
  absl::flat_hash_map<std::string, double> iterators;
  double weight = 1;

  double ValueOf(const SymInt& value) const {
    auto sum = static_cast<double>(value.constant_term());
    for (const Term& term : value.terms()) {
      auto product = static_cast<double>(term.coefficient);
      for (const auto& factor : term.factors) product *= ValueOf(*factor);
      sum += product;
    }
    return sum;
  }

  double ValueOf(const Atom& atom) const {
    if (atom.kind == Atom::Kind::kSymbol) {
      const auto found = iterators.find(atom.symbol.name);
      return found == iterators.end()
                 ? static_cast<double>(Typical(atom.symbol))
                 : found->second;
    }
    const double a = ValueOf(atom.lhs);
    const double b = ValueOf(atom.rhs);
    if (atom.kind == Atom::Kind::kMin) return std::min(a, b);
    if (atom.kind == Atom::Kind::kMax) return std::max(a, b);
    const double quotient = b == 0 ? 0 : std::floor(a / b);
    return atom.kind == Atom::Kind::kFloorDiv ? quotient : a - quotient * b;
  }

  // Nothing if it takes more than iterators and sizes to tell.
  std::optional<bool> Holds(const Scalar& condition) const {
    const ScalarOp op = condition.op();
    if (op == ScalarOp::kHolds) {
      return std::ranges::all_of(
          condition.predicate().conditions(),
          [&](const SymInt& value) { return ValueOf(value) >= 0; });
    }
    if (op != ScalarOp::kNot && op != ScalarOp::kAnd && op != ScalarOp::kOr) {
      return std::nullopt;
    }
    const std::optional<bool> a = Holds(condition.operands().front());
    const std::optional<bool> b = Holds(condition.operands().back());
    if (!a || !b) return std::nullopt;
    return op == ScalarOp::kNot   ? !*a
           : op == ScalarOp::kAnd ? *a && *b
                                  : *a || *b;
  }
};
using Samples = std::vector<Sample>;

double Count(const Samples& samples) {
  double count = 0;
  for (const Sample& sample : samples) count += sample.weight;
  return count;
}

// Without what the rounding of weights has added to a whole number.
double Tidy(double count) {
  const double whole = std::round(count);
  return std::abs(count - whole) <= 1e-9 * whole ? whole : count;
}

class Placer {
 public:
  std::vector<Placement> Run(const Sdfg& sdfg) && {
    for (size_t kernel = 0; kernel < sdfg.body.size(); ++kernel) {
      Visit(sdfg.body[kernel], {.kernel = kernel}, {Sample()});
    }
    return std::move(placements_);
  }

 private:
  void Visit(const Body& body, Placement around, const Samples& samples) {
    for (const Node& node : body) {
      around.has_index_from_data |=
          node.As<Let>() != nullptr && !around.levels.empty();
      Visit(node, around, samples);
    }
  }

  void Visit(const Node& node, Placement around, const Samples& samples) {
    const auto* tasklet = node.As<Tasklet>();
    if (tasklet != nullptr || node.As<LibraryNode>() != nullptr) {
      around.node = &node;
      around.runs = Tidy(Count(samples));
      const size_t operations =
          tasklet == nullptr ? 0 : PostOrder(tasklet->value).size() + 1;
      around.work = around.runs * static_cast<double>(operations);
      placements_.push_back(std::move(around));
      return;
    }
    around.ancestors.push_back(&node);
    if (const auto* map = node.As<Map>()) {
      Samples inside = samples;
      for (const Dimension& dimension : map->dimensions) {
        inside = Enter({&node, dimension}, inside, around);
      }
      Visit(map->body, around, inside);
    } else if (const auto* loop = node.As<Loop>()) {
      const Samples inside =
          Enter({&node, {loop->iterator, loop->begin, loop->end}, loop->step},
                samples, around);
      Visit(loop->body, around, inside);
    } else if (const auto* branch = node.As<Branch>()) {
      Visit(branch->then_body, around, Where(branch->condition, true, samples));
      Visit(branch->else_body, around,
            Where(branch->condition, false, samples));
    } else if (const auto* repeat = node.As<While>()) {
      Visit(repeat->body, around, samples);
    }
  }

  static Samples Where(const Scalar& condition, bool truth, Samples samples) {
    std::erase_if(samples, [&](const Sample& sample) {
      return sample.Holds(condition) == !truth;
    });
    return samples;
  }

  // Adds `level` to `around`, and spreads the samples over its iterations.
  static Samples Enter(Level level, const Samples& outside, Placement& around) {
    const Dimension& dimension = level.dimension;
    const auto step = static_cast<double>(level.step);
    const auto trips = [&](const Sample& sample) {
      return std::ceil(
          (sample.ValueOf(dimension.end) - sample.ValueOf(dimension.begin)) /
          step);
    };
    Samples entering = outside;
    std::erase_if(entering, [&](const Sample& s) { return trips(s) <= 0; });
    const size_t copies =
        std::max<size_t>(1, kSamples / std::max<size_t>(entering.size(), 1));
    const size_t stride = 1 + 17 * around.levels.size() % (kSamples - 1);
    Samples inside;
    for (const Sample& sample : entering) {
      const double count = trips(sample);
      for (size_t copy = 0; copy < copies; ++copy) {
        const double fraction =
            (static_cast<double>(inside.size() * stride % kSamples) + 0.5) /
            kSamples;
        Sample& next = inside.emplace_back(sample);
        next.weight *= count / static_cast<double>(copies);
        next.iterators[dimension.iterator.name] =
            sample.ValueOf(dimension.begin) +
            std::floor(fraction * count) * step;
      }
    }
    level.starts = Tidy(Count(entering));
    level.trips = entering.empty() ? 0 : Tidy(Count(inside) / level.starts);
    around.levels.push_back(std::move(level));
    return inside;
  }

  std::vector<Placement> placements_;
};

}  // namespace

std::vector<Placement> Place(const Sdfg& sdfg) { return Placer().Run(sdfg); }

size_t CommonLevels(const Placement& a, const Placement& b) {
  return std::ranges::mismatch(a.levels, b.levels, &Level::IsSameAs).in1 -
         a.levels.begin();
}

bool DependsOnData(const Scalar& condition) {
  return !ReadsOf(condition).empty();
}

}  // namespace polyloom::explain
