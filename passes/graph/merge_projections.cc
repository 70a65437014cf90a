#include "passes/graph/merge_projections.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "passes/analysis/usage.h"
#include "sdfg/builder/builder.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/call.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

enum Operand : uint8_t { kInput, kWeight, kBias };

std::optional<View> Input(const LibraryNode& call, size_t index) {
  return index < call.inputs.size() ? call.inputs[index] : std::nullopt;
}

class Merger {
 public:
  Merger(Sdfg& sdfg, const Remarks& remarks)
      : sdfg_(sdfg), remarks_(remarks), usage_(sdfg), edits_(sdfg) {}

  absl::Status Run() && {
    for (size_t i = 0; i < sdfg_.body.size(); ++i) {
      const auto* call = sdfg_.body[i].As<LibraryNode>();
      if (call == nullptr || call->op != "attention") continue;
      std::vector<size_t> layers;
      for (const ContainerId id : ContainersOf(sdfg_.body[i], Access::kRead)) {
        if (IsProjection(id)) layers.push_back(*usage_.Writers(id).begin());
      }
      std::ranges::sort(layers);
      // In cross-attention only the key and the value share their input.
      while (!layers.empty()) {
        const size_t first = layers.front();
        const auto others = std::ranges::stable_partition(
            layers, [&](size_t layer) { return CanJoin(first, layer); });
        RETURN_IF_ERROR(Merge({layers.begin(), others.begin()}, i));
        layers.erase(layers.begin(), others.begin());
      }
    }
    std::move(edits_).Apply();
    return absl::OkStatus();
  }

 private:
  const LibraryNode& Layer(size_t position) const {
    return *sdfg_.body[position].As<LibraryNode>();
  }

  bool IsProjection(ContainerId id) const {
    if (sdfg_[id].role != Role::kTemporary || usage_.Writers(id).size() != 1 ||
        usage_.Readers(id).size() != 1 ||
        *usage_.Readers(id).begin() <= *usage_.Writers(id).begin()) {
      return false;
    }
    const auto* call =
        sdfg_.body[*usage_.Writers(id).begin()].As<LibraryNode>();
    const auto is_constant = [&](const std::optional<View>& view) {
      return !view || (sdfg_[view->memlet.container].role == Role::kConstant &&
                       StaticShape(view->shape));
    };
    const Shape& shape = sdfg_[id].shape;
    return call != nullptr && call->op == "linear" &&
           call->outputs[0] == View{{id, AxesOf(shape)}, shape} &&
           is_constant(Input(*call, kWeight)) &&
           is_constant(Input(*call, kBias));
  }

  bool CanJoin(size_t first, size_t other) const {
    return Layer(first).inputs[kInput] == Layer(other).inputs[kInput] &&
           Input(Layer(first), kBias).has_value() ==
               Input(Layer(other), kBias).has_value() &&
           usage_.CanDelay(sdfg_.body[first], first, other);
  }

  // One operand of all `layers`, stacked along its first axis.
  absl::StatusOr<std::optional<Tensor>> Stack(Builder& builder,
                                              const std::vector<size_t>& layers,
                                              Operand operand) const {
    if (!Input(Layer(layers.front()), operand)) return std::nullopt;
    std::vector<Tensor> parts;
    SymInt rows = 0;
    for (const size_t layer : layers) {
      parts.push_back(builder.Read(*Input(Layer(layer), operand)));
      rows = rows + parts.back().shape().front();
    }
    Shape shape = parts.front().shape();
    shape.front() = std::exchange(rows, 0);
    const Tensor whole = builder.Temporary(parts.front().dtype(), shape);
    for (const Tensor& part : parts) {
      const SymInt end = rows + part.shape().front();
      RETURN_IF_ERROR(
          builder.Assign(Slice(whole, 0, std::exchange(rows, end), end), part));
    }
    return whole;
  }

  absl::Status Merge(const std::vector<size_t>& layers, size_t reader) {
    if (layers.size() < 2) return absl::OkStatus();
    Body body;
    Builder builder(sdfg_, body);
    builder.set_location(sdfg_.body[layers.front()].location);
    ASSIGN_OR_RETURN(const auto weight, Stack(builder, layers, kWeight));
    ASSIGN_OR_RETURN(const auto bias, Stack(builder, layers, kBias));
    const Tensor x = builder.Read(*Layer(layers.front()).inputs[kInput]);
    const Tensor all = CallOne("linear", {x, weight, bias});
    RETURN_IF_ERROR(all.status());

    const ContainerId merged = all.AsView()->memlet.container;
    SymInt column = 0;
    for (const size_t layer : layers) {
      const View& own = Layer(layer).outputs[0];
      EditEachMemlet(sdfg_.body[reader], [&](Memlet& memlet, Access) {
        if (memlet.container != own.memlet.container) return;
        memlet.container = merged;
        memlet.subscripts.back() = memlet.subscripts.back() + column;
      });
      column = column + own.shape.back();
      edits_.Erase(layer);
      remarks_.Done(Topic::kMoved, sdfg_.body[layer].location,
                    "computed inside ", sdfg_.body[layers.front()].location);
    }
    edits_.Replace(layers.front(), std::move(body));
    return absl::OkStatus();
  }

  Sdfg& sdfg_;
  const Remarks& remarks_;
  const Usage usage_;
  BodyEdits edits_;
};

}  // namespace

absl::Status MergeProjections(Sdfg& sdfg, const Remarks& remarks) {
  return Merger(sdfg, remarks).Run();
}

}  // namespace polyloom
