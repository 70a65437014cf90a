#include "passes/gpu/vector_accesses.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "passes/gpu/kernel.h"
#include "sdfg/traverse.h"

namespace polyloom::gpu {
namespace {

// The memlets of a vector map that name the same elements.
struct Stream {
  Memlet memlet;  // Without a reduction.
  bool is_loaded = false;
  bool is_stored = false;
  std::optional<ContainerId> stage;
};

// What `memlet` of `tasklet` really accesses: nothing, if the write is off.
Memlet Effective(Memlet memlet, const Tasklet& tasklet) {
  memlet.predicate = memlet.predicate && tasklet.output.predicate;
  memlet.reduction.reset();
  return memlet;
}

class Stager {
 public:
  Stager(Sdfg& sdfg, Node node)
      : sdfg_(sdfg),
        location_(node.location),
        map_(std::get<Map>(std::move(node.content))),
        lanes_(map_.dimensions.front()),
        count_(lanes_.extent().AsConstant().value_or(0)) {}

  Map Build() && {
    for (const Node& node : map_.body) Collect(node);
    Map result;
    for (Stream& stream : streams_) {
      if (!IsWide(stream)) continue;
      const Container& container = sdfg_[stream.memlet.container];
      stream.stage = sdfg_.Add({.name = "lanes",
                                .dtype = container.dtype,
                                .shape = {count_},
                                .role = Role::kLocal});
      result.locals.push_back(*stream.stage);
      if (stream.is_loaded) {
        result.body.push_back(Move(stream, Access::kRead));
      } else if (!stream.memlet.predicate.always()) {
        // A lane that may stay unset would hold a register all through a loop.
        result.body.push_back(Clear(*stream.stage));
      }
    }
    for (Node& node : map_.body) Redirect(node);
    map_.dimensions.front().schedule = Schedule::kUnrolled;
    result.body.push_back({std::move(map_), location_});
    for (const Stream& stream : streams_) {
      if (stream.stage && stream.is_stored) {
        result.body.push_back(Move(stream, Access::kWrite));
      }
    }
    return result;
  }

 private:
  Stream& StreamOf(const Memlet& memlet, const Node& node) {
    const Memlet key = Effective(memlet, std::get<Tasklet>(node.content));
    const auto found = std::ranges::find(streams_, key, &Stream::memlet);
    return found != streams_.end() ? *found : streams_.emplace_back(key);
  }

  void Collect(const Node& node) {
    const auto read = [&](const Memlet& memlet) {
      Stream& stream = StreamOf(memlet, node);
      stream.is_loaded = stream.is_loaded || !stream.is_stored;
    };
    ForEachMemlet(node, [&](const Memlet& memlet, Access access) {
      if (access == Access::kRead || memlet.reduction) read(memlet);
    });
    StreamOf(std::get<Tasklet>(node.content).output, node).is_stored = true;
  }

  void Redirect(Node& node) {
    const Node original = node;
    EditEachMemlet(node, [&](Memlet& memlet, Access) {
      const Stream& stream = StreamOf(memlet, original);
      if (!stream.stage) return;
      memlet.container = *stream.stage;
      memlet.subscripts = {Lane()};
      // Its load leaves zeros where the predicate is false.
      if (!stream.is_stored) memlet.predicate = {};
    });
  }

  SymInt Lane() const { return lanes_.iterator - lanes_.begin; }

  SymInt AtLane(const SymInt& index, int64_t lane) const {
    return Substitute(index, {{lanes_.iterator.name, lanes_.begin + lane}});
  }

  bool IsWide(const Stream& stream) const {
    const Container& container = sdfg_[stream.memlet.container];
    const bool is_in_registers =
        container.role == Role::kLocal && !IsShared(container.layout.storage);
    if (count_ < 2 || is_in_registers || stream.memlet.predicate.never()) {
      return false;
    }
    // Staging would hide a store from other streams of its container.
    for (const Stream& other : streams_) {
      if (&other != &stream &&
          other.memlet.container == stream.memlet.container &&
          (other.is_stored || stream.is_stored)) {
        return false;
      }
    }
    const SymInt offset = container.Offset(stream.memlet.subscripts);
    const SymInt first = AtLane(offset, 0);
    for (int64_t lane = 1; lane < count_; ++lane) {
      if (AtLane(offset, lane) != first + lane) return false;
    }
    const int64_t widest = kVectorBytes / ByteSize(container.dtype);
    return Mod(first, std::min(count_, widest)) == 0;
  }

  Predicate InAllLanes(const Predicate& predicate) const {
    std::vector<SymInt> conditions;
    for (const SymInt& condition : predicate.conditions()) {
      const std::optional<int64_t> slope =
          Coefficient(condition, lanes_.iterator.name);
      if (slope) {
        conditions.push_back(AtLane(condition, *slope < 0 ? count_ - 1 : 0));
        continue;
      }
      for (int64_t lane = 0; lane < count_; ++lane) {
        conditions.push_back(AtLane(condition, lane));
      }
    }
    return Predicate(conditions);
  }

  Node OverLanes(Schedule schedule, Tasklet tasklet) const {
    Dimension dimension = lanes_;
    dimension.schedule = schedule;
    return {Map{{dimension}, {{std::move(tasklet), location_}}}, location_};
  }

  Node Clear(ContainerId stage) const {
    const Scalar zero = Scalar::Of(Literal::Int(sdfg_[stage].dtype, 0));
    return OverLanes(Schedule::kUnrolled, {{stage, {Lane()}}, zero});
  }

  // Loads or stores the stage of `stream`: wide where all lanes take part, and
  // else lane by lane.
  Node Move(const Stream& stream, Access access) const {
    const Memlet stage = {stream.stage.value_or(ContainerId{}), {Lane()}};
    const DType dtype = sdfg_[stage.container].dtype;
    const auto copy = [&](const Memlet& memory) -> Tasklet {
      if (access == Access::kRead) return {stage, Scalar::Read(memory, dtype)};
      return {memory, Scalar::Read(stage, dtype)};
    };
    const auto& [container, subscripts, predicate, reduction] = stream.memlet;
    Node wide = OverLanes(Schedule::kVector, copy({container, subscripts}));
    if (predicate.always()) return wide;
    Branch branch = {Scalar::Holds(InAllLanes(predicate)), {std::move(wide)}};
    if (!IsUniform(predicate, lanes_)) {
      branch.else_body = {OverLanes(Schedule::kUnrolled, copy(stream.memlet))};
    } else if (access == Access::kRead) {
      branch.else_body = {Clear(stage.container)};
    }
    return {std::move(branch), location_};
  }

  Sdfg& sdfg_;
  SourceLocation location_;
  Map map_;
  Dimension lanes_;
  int64_t count_;
  std::vector<Stream> streams_;
};

void StageIn(Sdfg& sdfg, Body& body) {
  for (Node& node : body) {
    const Map* map = node.As<Map>();
    if (map != nullptr && map->dimensions.size() == 1 &&
        map->dimensions.front().schedule == Schedule::kVector) {
      node.content = Stager(sdfg, node).Build();
      continue;
    }
    for (Body* inner : BodiesOf(node)) StageIn(sdfg, *inner);
  }
}

}  // namespace

void StageVectorAccesses(Sdfg& sdfg) { StageIn(sdfg, sdfg.body); }

}  // namespace polyloom::gpu
