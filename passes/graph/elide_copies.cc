#include "passes/graph/elide_copies.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>

#include "passes/analysis/nest.h"
#include "passes/analysis/usage.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

// A nest that moves all of a temporary from or to a part of another container.
struct Copy {
  ContainerId temporary{};
  Memlet part;  // Over the axes of the temporary.

  bool operator==(const Copy&) const = default;
};

// `access` says what the copy does to the temporary.
std::optional<Copy> AsCopy(const Sdfg& sdfg, const Node& node, Access access) {
  std::optional<Nest> nest = AsNest(node);
  if (!nest || nest->IsReduction() ||
      nest->tasklet.value.op() != ScalarOp::kRead) {
    return std::nullopt;
  }
  Memlet part = nest->tasklet.value.memlet();
  Memlet& whole = nest->tasklet.output;
  if (access == Access::kRead) std::swap(part, whole);
  const Container& temporary = sdfg[whole.container];
  if (temporary.role != Role::kTemporary || !part.predicate.always() ||
      part.container == whole.container || !whole.predicate.always() ||
      !CoversOutput(sdfg, *nest)) {
    return std::nullopt;
  }
  const Indices axes = AxesOf(temporary.shape);
  Bindings to_axes;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (const Symbol* iterator = whole.subscripts[i].AsSymbol()) {
      to_axes[iterator->name] = axes[i];
    }
  }
  // A dimension that is not the temporary's would make this a broadcast.
  if (to_axes.size() != nest->dimensions.size()) return std::nullopt;
  return Copy{whole.container, Substitute(part, to_axes)};
}

// Whether any of `positions` is in (after, up_to].
bool AnyIn(const Usage::Positions& positions, size_t after, size_t up_to) {
  const auto next = positions.upper_bound(after);
  return next != positions.end() && *next <= up_to;
}

class CopyElision {
 public:
  CopyElision(Sdfg& sdfg, const Remarks& remarks)
      : sdfg_(sdfg), remarks_(remarks), usage_(sdfg), edits_(sdfg) {}

  void ShortenUpdates() && {
    for (size_t position = sdfg_.body.size(); position-- > 0;) {
      while (!edits_.IsErased(position) && Shorten(position)) {
      }
    }
    std::move(edits_).Apply();
  }

  void PlaceOutputs() && {
    for (size_t position = 0; position < sdfg_.body.size(); ++position) {
      PlaceOutput(position);
    }
    std::move(edits_).Apply();
  }

 private:
  size_t LastUse(ContainerId id) const {
    const auto last = [](const Usage::Positions& positions) {
      return positions.empty() ? 0 : *positions.rbegin();
    };
    return std::max(last(usage_.Readers(id)), last(usage_.Writers(id)));
  }

  // A vendor's library takes only whole containers. Attention never goes there.
  bool IsOperandOfACall(ContainerId id) const {
    const auto is_call = [&](size_t position) {
      const auto* call = sdfg_.body[position].As<LibraryNode>();
      return call != nullptr && call->op != "attention";
    };
    return std::ranges::any_of(usage_.Readers(id), is_call) ||
           std::ranges::any_of(usage_.Writers(id), is_call);
  }

  bool KeepsOffsets(const Copy& copy) const {
    const Container& temporary = sdfg_[copy.temporary];
    return temporary.Offset(AxesOf(temporary.shape)) ==
           sdfg_[copy.part.container].Offset(copy.part.subscripts);
  }

  // If the node at `back` copies a temporary to an in-place input, drops the
  // copy from which that temporary starts.
  bool Shorten(size_t back) {
    const auto in = AsCopy(sdfg_, sdfg_.body[back], Access::kRead);
    if (!in || sdfg_[in->part.container].role != Role::kInOut ||
        usage_.Writers(in->temporary).empty()) {
      return false;
    }
    const size_t first = *usage_.Writers(in->temporary).begin();
    const auto out = AsCopy(sdfg_, sdfg_.body[first], Access::kWrite);
    if (!out || first >= back || IsOperandOfACall(in->temporary)) return false;
    const ContainerId source = out->part.container;
    const size_t last = LastUse(in->temporary);
    if (*out == *in) {
      if (AnyIn(usage_.Readers(source), first, back) ||
          AnyIn(usage_.Writers(source), first, back - 1) ||
          AnyIn(usage_.Writers(source), back, last) ||
          AnyIn(usage_.Writers(in->temporary), back, last)) {
        return false;
      }
      Erase(back);
    } else {
      const bool stay_equal = usage_.Writers(in->temporary).size() == 1 &&
                              !AnyIn(usage_.Writers(source), first, last);
      if (sdfg_[source].role != Role::kTemporary ||
          sdfg_[source].shape != sdfg_[in->temporary].shape ||
          out->part.subscripts != AxesOf(sdfg_[source].shape) ||
          (LastUse(source) > first && !stay_equal)) {
        return false;
      }
    }
    Erase(first);
    Redirect(*out);
    return true;
  }

  void PlaceOutput(size_t position) {
    const Node node = sdfg_.body[position];
    const auto copy = AsCopy(sdfg_, node, Access::kRead);
    if (!copy) return;
    const ContainerId output = copy->part.container;
    const Usage::Positions writers = usage_.Writers(copy->temporary);
    if (sdfg_[output].role != Role::kOutput ||
        !CoversOutput(sdfg_, *AsNest(node)) ||
        usage_.Writers(output).size() > 1 || !usage_.Readers(output).empty() ||
        writers.empty() || *writers.rbegin() > position ||
        (IsOperandOfACall(copy->temporary) && !KeepsOffsets(*copy))) {
      return;
    }
    const std::optional<Nest> last = AsNest(sdfg_.body[*writers.rbegin()]);
    if (last && usage_.Readers(copy->temporary).size() == 1) return;
    Erase(position);
    if (!last || !last->IsReduction()) return Redirect(*copy);
    // Sums stay apart from the output, and the copy becomes their epilogue.
    edits_.InsertBefore(*writers.rbegin() + 1, node);
    Redirect(*copy, *writers.rbegin() + 1);
  }

  void Erase(size_t position) {
    usage_.Remove(sdfg_.body[position], position);
    edits_.Erase(position);
    remarks_.Done(Topic::kRemoved, sdfg_.body[position].location,
                  "a copy that is not made, as the work is done in place");
  }

  // Makes the part stand for the temporary, from the node at `first` on.
  void Redirect(const Copy& copy, size_t first = 0) {
    Usage::Positions users = usage_.Readers(copy.temporary);
    const Usage::Positions& writers = usage_.Writers(copy.temporary);
    users.insert(writers.begin(), writers.end());
    for (const size_t position : users) {
      if (position < first) continue;
      Node& node = sdfg_.body[position];
      usage_.Remove(node, position);
      EditEachMemlet(node, [&](Memlet& memlet, Access) {
        if (memlet.container != copy.temporary) return;
        memlet.container = copy.part.container;
        memlet.subscripts =
            Substitute(copy.part, BindAxes(memlet.subscripts)).subscripts;
      });
      usage_.Add(node, position);
    }
  }

  Sdfg& sdfg_;
  const Remarks& remarks_;
  Usage usage_;
  BodyEdits edits_;
};

}  // namespace

void ElideCopies(Sdfg& sdfg, const Remarks& remarks) {
  CopyElision(sdfg, remarks).ShortenUpdates();
}

void WriteOutputsInPlace(Sdfg& sdfg) { CopyElision(sdfg, {}).PlaceOutputs(); }

}  // namespace polyloom
