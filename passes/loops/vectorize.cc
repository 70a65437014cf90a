#include "passes/loops/vectorize.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "passes/analysis/access_pattern.h"
#include "passes/analysis/bounds.h"
#include "passes/analysis/nest.h"
#include "passes/append.h"
#include "passes/polyhedral/projection.h"
#include "passes/transforms/expand_math.h"
#include "passes/transforms/recognize_reductions.h"
#include "sdfg/masked.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

// Enough independent vectors to hide the latency of an addition.
constexpr int64_t kPartialVectors = 4;
// Narrower vectors have no mask registers, and their masked stores are slow.
constexpr int64_t kBytesWithMasks = 64;
constexpr int64_t kMostScalarsLeft = 2;
constexpr int64_t kJammed = 4;
constexpr size_t kMaxJammedTasklets = 2;

// Adds each tasklet of `body` as a nest over `inner`, under the condition of
// the innermost branch around it.
void AddNests(const Body& body, const Dimension& inner,
              const std::optional<Scalar>& condition,
              std::vector<Nest>& nests) {
  for (const Node& node : body) {
    if (const auto* branch = node.As<Branch>()) {
      AddNests(branch->then_body, inner, branch->condition, nests);
      AddNests(branch->else_body, inner, branch->condition, nests);
    } else {
      nests.push_back(
          {{inner}, *node.As<Tasklet>(), node.location, {}, condition});
    }
  }
}

// Rewrites the innermost dimensions of one map.
class MapVectorizer {
 public:
  MapVectorizer(Sdfg& sdfg, const Node& node, const Target& target,
                FloatMode float_mode)
      : sdfg_(sdfg),
        node_(node),
        map_(*node.As<Map>()),
        inner_(map_.dimensions.back()),
        target_(target),
        float_mode_(float_mode),
        lanes_(target.Lanes(DType::kFloat32)) {
    AddNests(map_.body, inner_, std::nullopt, nests_);
    for (const Nest& nest : nests_) {
      FitLanes(nest.tasklet.value);
      if (nest.condition) FitLanes(*nest.condition);
    }
  }

  // Nothing if the map is better off as it is.
  std::optional<Body> Run(const Remarks& remarks) && {
    const std::optional<Sentence> obstacle = Obstacle();
    for (const Nest& nest : nests_) {
      remarks.Add({Topic::kVectorized,
                   obstacle ? Outcome::kMissed : Outcome::kDone, nest.location,
                   obstacle.value_or(Say(lanes_, " lanes"))});
      RemarkOnCalls(nest.tasklet.value, nest.location, /*is_expanded=*/false,
                    remarks);
    }
    if (obstacle) return std::nullopt;
    Dimensions outer = map_.dimensions;
    outer.pop_back();
    const SymInt extent = inner_.extent();
    const bool is_all_or_nothing = IsAtMostOneVector(outer);
    if (is_all_or_nothing) inner_.end = inner_.begin + lanes_;
    Body body;
    if (PaysToJam()) {
      body = Jammed(outer.back());
      outer.pop_back();
    } else {
      body = Vectorized(map_.body);
    }
    if (!outer.empty()) body = {MapNode(std::move(outer), std::move(body))};
    if (!is_all_or_nothing) return body;
    return Body{
        {Branch{
             Scalar::Holds(Less(lanes_ - 1, extent)), std::move(body), {node_}},
         node_.location}};
  }

 private:
  // As a chunk of rows is. One test then saves two loops, which would cost as
  // much as the vector.
  bool IsAtMostOneVector(const Dimensions& outer) const {
    const SymInt extent = inner_.extent();
    if (extent.AsConstant() || UsesAny(extent, outer) || PaysToMask(inner_) ||
        !map_.locals.empty()) {
      return false;
    }
    const absl::StatusOr<Predicate> exceeds =
        Project({}, Less(lanes_, extent), {});
    return exceeds.ok() && exceeds->never();
  }

  void FitLanes(const Scalar& value) {
    for (const Scalar& part : PostOrder(value)) {
      // The casts of an index say how wide its lanes have to be.
      if (part.op() == ScalarOp::kIndex &&
          (!Uses(part.index(), inner_.iterator.name) ||
           (part != value && Coefficient(part.index(), inner_.iterator.name))))
        continue;
      lanes_ = std::min(lanes_, target_.Lanes(part.dtype()));
    }
  }

  bool IsAlongReduction(const Memlet& output) const {
    return output.reduction && !Uses(output, inner_) && !IsLocal(output);
  }
  bool KeepsOrder(const Memlet& output) const {
    return float_mode_ == FloatMode::kStrict && output.reduction &&
           IsFloat(sdfg_[output.container].dtype) &&
           Stride(sdfg_, output, inner_).value_or(0) == 0 && !IsLocal(output);
  }
  bool IsLocal(const Memlet& memlet) const {
    return std::ranges::count(map_.locals, memlet.container) > 0;
  }

  std::optional<Sentence> Obstacle() const {
    if (inner_.extent().Bounds().max < lanes_) {
      return Say("its innermost loop is too short for ", lanes_, " lanes");
    }
    double scalar = 0;
    double vector = 0;
    for (const Nest& nest : nests_) {
      const Memlet& output = nest.tasklet.output;
      // Adding the lanes in order pays by sparing a branch for each term.
      if (KeepsOrder(output) && (!nest.condition || !IsAlongReduction(output) ||
                                 output.reduction != Combiner::kAdd)) {
        return Say("strict floating point keeps the order of a reduction");
      }
      // The partial results are merged even if no lane has had a term.
      if (nest.condition && IsAlongReduction(output) &&
          !MayStoreAgain(sdfg_[output.container])) {
        return Say(
            "it reduces under a condition, into memory that others may own");
      }
      scalar += CyclesPerPoint(sdfg_, nest, inner_, 1);
      vector += CyclesPerPoint(sdfg_, nest, inner_, lanes_);
    }
    if (vector < scalar) return std::nullopt;
    return Say("the cost model finds vectors no faster", Jumps());
  }

  Sentence Jumps() const {
    for (const Nest& nest : nests_) {
      for (const Memlet& memlet : nest.Memlets()) {
        const int64_t stride = Stride(sdfg_, memlet, inner_).value_or(2);
        if (stride == 0 || stride == 1) continue;
        return Say(", as the innermost loop goes through ",
                   sdfg_[memlet.container].name,
                   stride == -1 ? " backwards" : " in jumps");
      }
      if (nest.condition) return Say(", as it runs under a condition");
    }
    return {};
  }

  // Whether the next outer dimension loads or updates a vector again.
  bool PaysToJam() const {
    if (map_.dimensions.size() < 2 || !map_.locals.empty() ||
        nests_.size() > kMaxJammedTasklets ||
        float_mode_ == FloatMode::kStrict) {
      return false;
    }
    const Dimension& outer = map_.dimensions.end()[-2];
    bool is_shared = false;
    ForEachMemlet(node_, [&](const Memlet& memlet, Access) {
      is_shared = is_shared || (Uses(memlet, inner_) && !Uses(memlet, outer));
    });
    return is_shared && outer.schedule == Schedule::kSequential &&
           outer.extent().Bounds().max >= kJammed &&
           !Uses(inner_.extent(), outer.iterator.name) &&
           !Uses(inner_.begin, outer.iterator.name);
  }

  Body Jammed(const Dimension& outer) {
    Body copies;
    for (int64_t i = 0; i < kJammed; ++i) {
      Append(copies, SubstituteInLanes(map_.body, {{outer.iterator.name,
                                                    outer.iterator + i}}));
    }
    Dimension rest = outer;
    Body body = TakeSteps(rest, kJammed, Vectorized(copies));
    if (rest.begin != rest.end)
      body.push_back(MapNode({rest}, Vectorized(map_.body)));
    return body;
  }

  // Runs `body` at every `width`th value of `rest` that has that many behind
  // it, and leaves in `rest` what is left over.
  Body TakeSteps(Dimension& rest, int64_t width, Body body) const {
    const Dimension whole = rest;
    rest.begin = rest.end - Mod(Max(rest.extent(), 0), width);
    if (whole.extent().Bounds().max < width) return {};
    return {{Loop{whole.iterator, whole.begin, whole.end - width + 1, width,
                  std::move(body)},
             node_.location}};
  }

  Body Vectorized(const Body& tasklets) {
    Body updates = tasklets;
    std::vector<Node*> sums;
    for (Node& node : updates) {
      EditEachNode(node, [&](Node& inner) {
        const auto* tasklet = inner.As<Tasklet>();
        if (tasklet != nullptr && IsAlongReduction(tasklet->output)) {
          sums.push_back(&inner);
        }
      });
    }
    const auto keeps_order = [&](const Node* sum) {
      return KeepsOrder(sum->As<Tasklet>()->output);
    };
    const int64_t vectors =
        sums.empty() || std::ranges::any_of(sums, keeps_order)
            ? 1
            : std::max<int64_t>(1, kPartialVectors / std::ssize(sums));
    const Dimension lane = Fresh("lane", lanes_, Schedule::kVector);
    const Dimension part = Fresh("vec", vectors, Schedule::kUnrolled);

    Map block;
    Body merges;
    // A sum that keeps its order starts and ends in each step.
    Body starts_of_step;
    Body terms_of_lane;
    const Dimension term = Fresh("term", lanes_);
    for (Node* sum : sums) {
      Node& node = *sum;
      Memlet& output = node.As<Tasklet>()->output;
      const DType dtype = sdfg_[output.container].dtype;
      block.locals.push_back(
          AddLocal(sdfg_, output.container, "lanes", {vectors, lanes_}));
      Memlet partial{block.locals.back(), {part.iterator, lane.iterator}};
      const Scalar neutral = Scalar::Of(Neutral(*output.reduction, dtype));
      const bool is_in_order = KeepsOrder(output);
      (is_in_order ? starts_of_step : block.body)
          .push_back(MapNode({part, lane},
                             {{Tasklet{partial, neutral}, node.location}}));
      if (is_in_order) {
        const Memlet own = {partial.container, {0, term.iterator}};
        terms_of_lane.push_back(
            {Tasklet{output, Scalar::Read(own, dtype)}, node.location});
        output = partial;
        continue;
      }
      merges.push_back(MapNode(
          {lane},
          {{Tasklet{output, Merged(partial, *output.reduction, vectors)},
            node.location}}));
      partial.reduction = output.reduction;
      output = partial;
    }

    const auto whole_step = [&](Node step) {
      GiveOwnLocals(step, lane);
      Body body = starts_of_step;
      body.push_back(std::move(step));
      if (!terms_of_lane.empty()) {
        body.push_back(
            {Loop{term.iterator, 0, lanes_, 1, terms_of_lane}, node_.location});
      }
      return body;
    };

    Dimension rest = inner_;
    for (int64_t count = vectors; count > 0; count = count > 1 ? 1 : 0) {
      const Dimension vector = Fresh("vec", count, Schedule::kUnrolled);
      const SymInt index =
          inner_.iterator + vector.iterator * lanes_ + lane.iterator;
      Node step = MapNode(
          {vector},
          {MapNode({lane},
                   SubstituteInLanes(
                       updates, {{inner_.iterator.name, index},
                                 {part.iterator.name, vector.iterator}}))});
      Append(block.body,
             TakeSteps(rest, count * lanes_, whole_step(std::move(step))));
    }
    if (PaysToMask(rest)) {
      const SymInt index = rest.begin + lane.iterator;
      const Branch masked{
          Scalar::Holds(Less(index, rest.end)),
          SubstituteInLanes(updates, {{inner_.iterator.name, index},
                                      {part.iterator.name, 0}})};
      Node step = MapNode({}, {MapNode({lane}, {{masked, node_.location}})});
      block.body.push_back({Branch{Scalar::Holds(Less(rest.begin, rest.end)),
                                   whole_step(std::move(step))},
                            node_.location});
      rest.begin = rest.end;
    }
    Append(block.body, std::move(merges));
    if (rest.begin != rest.end) {
      block.body.push_back(MapNode({rest}, tasklets));
      GiveOwnLocals(block.body.back(), {});
    }
    if (block.locals.empty()) return std::move(block.body);
    Body body = {{std::move(block), node_.location}};
    // An empty loop does not touch its result, which may not even exist.
    const Predicate runs = Less(inner_.begin, inner_.end);
    if (runs.always()) return body;
    return {{Branch{Scalar::Holds(runs), std::move(body)}, node_.location}};
  }

  // Whether one masked vector is faster than a scalar loop over `rest`.
  bool PaysToMask(const Dimension& rest) const {
    bool is_contiguous = true;
    ForEachMemlet(node_, [&](const Memlet& memlet, Access) {
      const std::optional<int64_t> stride = Stride(sdfg_, memlet, inner_);
      is_contiguous = is_contiguous && (stride == 0 || stride == 1);
    });
    return is_contiguous && target_.vector_bytes >= kBytesWithMasks &&
           rest.extent().Bounds().max > kMostScalarsLeft;
  }

  // All vectors of a partial result as one.
  Scalar Merged(Memlet partial, Combiner combiner, int64_t vectors) const {
    const DType dtype = sdfg_[partial.container].dtype;
    std::optional<Scalar> total;
    for (int64_t i = 0; i < vectors; ++i) {
      partial.subscripts[0] = i;
      const Scalar next = Scalar::Read(partial, dtype);
      total =
          total ? Scalar::Apply(OpOf(combiner, dtype), {*total, next}) : next;
    }
    return *total;
  }

  // Copies the map's locals for `node`, with one element for each lane, if any.
  void GiveOwnLocals(Node& node, const std::optional<Dimension>& lane) {
    for (const ContainerId local : map_.locals) {
      Shape shape = sdfg_[local].shape;
      if (lane) shape.push_back(lane->end);
      const ContainerId own = AddLocal(sdfg_, local, "lanes", std::move(shape));
      node.As<Map>()->locals.push_back(own);
      EditEachMemlet(node, [&](Memlet& memlet, Access) {
        if (memlet.container != local) return;
        memlet.container = own;
        if (lane) memlet.subscripts.emplace_back(lane->iterator);
      });
    }
  }

  Dimension Fresh(std::string name, const SymInt& extent,
                  Schedule schedule = Schedule::kSequential) const {
    return FreshDimension(sdfg_, std::move(name), extent, schedule);
  }

  Sdfg& sdfg_;
  const Node& node_;
  const Map& map_;
  Dimension inner_;
  const Target& target_;
  FloatMode float_mode_;
  int64_t lanes_;
  std::vector<Nest> nests_;
};

bool IsInnermostSequential(const Node& node) {
  const Map* map = node.As<Map>();
  return map != nullptr && !map->dimensions.empty() &&
         map->dimensions.back().schedule == Schedule::kSequential &&
         RunsInLanes(map->body);
}

// About the statements of a map that also holds something else.
void RemarkOnOuterMap(const Node& node, const Remarks& remarks) {
  const Map* map = node.As<Map>();
  if (map == nullptr || map->dimensions.empty() ||
      map->dimensions.back().schedule != Schedule::kSequential)
    return;
  for (const Node& inner : map->body) {
    if (inner.As<Tasklet>() == nullptr) continue;
    remarks.Missed(Topic::kVectorized, inner.location,
                   "its innermost loop also holds another loop");
  }
}

}  // namespace

void VectorizeMaps(Sdfg& sdfg, Body& body, const Target& target,
                   FloatMode float_mode, const Remarks& remarks) {
  Body result;
  for (Node& node : body) {
    std::optional<Body> vectorized;
    if (IsInnermostSequential(node)) {
      vectorized = MapVectorizer(sdfg, node, target, float_mode).Run(remarks);
    } else {
      RemarkOnOuterMap(node, remarks);
      for (Body* inner : BodiesOf(node)) {
        VectorizeMaps(sdfg, *inner, target, float_mode, remarks);
      }
    }
    if (vectorized) {
      Append(result, *std::move(vectorized));
    } else {
      result.push_back(std::move(node));
    }
  }
  body = std::move(result);
}

}  // namespace polyloom
