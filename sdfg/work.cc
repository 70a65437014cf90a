#include "sdfg/work.h"

#include <algorithm>
#include <cstdint>
#include <ranges>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sdfg/traverse.h"
#include "sdfg/words.h"

namespace polyloom {
namespace {

constexpr int64_t kDivisionWork = 8;
constexpr int64_t kCallWork = 32;
constexpr int64_t kTripsOfWhile = 32;
// Stands for a count that overflows, or whose formula is too long.
constexpr int64_t kMuchWork = int64_t{1} << 40;

class Estimator {
 public:
  explicit Estimator(const Sdfg& sdfg) : sdfg_(sdfg) {}

  Work Run(const Node& node) && {
    const SymInt total = Of(node);
    if (!total.valid()) return {{}, kMuchWork};
    std::vector<Definition> used;
    for (const Definition& part : std::views::reverse(parts_)) {
      if (Uses(total, part.symbol.name) ||
          std::ranges::any_of(used, [&](const Definition& later) {
            return Uses(later.value, part.symbol.name);
          })) {
        used.push_back(part);
      }
    }
    return {{used.rbegin(), used.rend()}, total};
  }

 private:
  SymInt Named(const SymInt& value) {
    if (!value.valid() || value.AsConstant() || value.AsSymbol()) return value;
    parts_.push_back(
        {{absl::StrCat("work#", parts_.size()), value.Bounds()}, value});
    return parts_.back().symbol;
  }

  // Returns the number of values that `symbol` takes.
  SymInt Enter(const Symbol& symbol, const SymInt& begin, const SymInt& end) {
    const SymInt extent = Named(Substitute(end - begin, middles_));
    const SymInt middle = Substitute(begin, middles_) + FloorDiv(extent, 2);
    middles_[symbol.name] = Named(middle);
    return extent;
  }

  int64_t Of(const Memlet& memlet, int64_t width = 1) const {
    if (lanes_ == 1) return 1;
    const SymInt offset = sdfg_[memlet.container].Offset(memlet.subscripts);
    const int64_t stride = Coefficient(offset, lane_).value_or(-1);
    return stride == 0 || stride == width ? 1 : lanes_;
  }

  int64_t Of(const Tasklet& tasklet) const {
    using enum ScalarOp;
    int64_t work = Of(tasklet.output);
    for (const Scalar& node : PostOrder(WithWideReads(sdfg_, tasklet.value))) {
      const ScalarOp op = node.op();
      if (op == kRead) {
        work += Of(node.memlet(), ElementsInRead(sdfg_, node));
      } else if (op == kDiv || op == kRem || op == kSqrt) {
        work += kDivisionWork;
      } else if (op > kSqrt && op < kNot) {
        work += kCallWork * lanes_;
      } else if (op != kLiteral) {
        ++work;
      }
    }
    return work;
  }

  SymInt Of(const Node& node) {
    if (const auto* tasklet = node.As<Tasklet>()) return Of(*tasklet);
    const int64_t outer_lanes = lanes_;
    SymInt trips = node.As<While>() != nullptr ? kTripsOfWhile : 1;
    if (const auto* let = node.As<Let>()) {
      Enter(let->symbol, let->least, let->most + 1);
    } else if (const auto* loop = node.As<Loop>()) {
      const SymInt extent = Enter(loop->iterator, loop->begin, loop->end);
      trips = Max(CeilDiv(extent, loop->step), 1);
    } else if (const auto* map = node.As<Map>()) {
      for (const auto& [iterator, begin, end, schedule] : map->dimensions) {
        const SymInt extent = Enter(iterator, begin, end);
        if (schedule == Schedule::kVector) {
          lane_ = iterator.name;
          lanes_ = extent.constant_term();
        } else if (schedule != Schedule::kMatrix ||
                   iterator == map->dimensions.back().iterator) {
          trips = trips * Max(extent, 1);
        }
      }
    }
    SymInt longest = 1;
    for (const Body* body : BodiesOf(node)) {
      SymInt work = 0;
      for (const Node& inner : *body) work = work + Of(inner);
      longest = Max(longest, Named(work));
    }
    lanes_ = outer_lanes;
    return trips * longest;
  }

  const Sdfg& sdfg_;
  std::vector<Definition> parts_;
  // Of the nodes around the one at hand.
  Bindings middles_;
  std::string lane_;
  int64_t lanes_ = 1;
};

}  // namespace

Work EstimateWork(const Sdfg& sdfg, const Node& node) {
  return Estimator(sdfg).Run(node);
}

}  // namespace polyloom
