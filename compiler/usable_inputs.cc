#include "compiler/usable_inputs.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "sdfg/symbolic/interval.h"
#include "sdfg/validate/symbol_sources.h"

namespace polyloom {
namespace {

// From wide to narrow, after that of RandomArray().
constexpr std::array<Interval, 6> kRanges = {
    {{0, 9}, {1, 9}, {0, 3}, {0, 1}, {0, 0}, {1, 1}}};

Array Fold(Array array, Interval range) {
  Dispatch(array.dtype(), [&]<typename T>(T) {
    if constexpr (std::is_integral_v<T>) {
      for (T& element : array.mutable_elements<T>()) {
        element = static_cast<T>(range.min +
                                 FloorRemainder(static_cast<int64_t>(element),
                                                range.max - range.min + 1));
      }
    }
  });
  return array;
}

// Whether other values would not help. They cannot mend a wrong shape.
bool AreUsable(const Program& program, std::vector<Array> inputs) {
  const auto outputs = program.Run(absl::MakeSpan(inputs));
  if (!outputs.ok()) return !absl::IsOutOfRange(outputs.status());
  return std::ranges::all_of(
      *outputs, [](const Array& output) { return FiniteShare({output}) > 0; });
}

}  // namespace

double FiniteShare(absl::Span<const Array> results) {
  int64_t all = 0;
  int64_t others = 0;
  for (const Array& result : results) {
    all += result.size();
    if (!IsFloat(result.dtype())) continue;
    for (int64_t i = 0; i < result.size(); ++i) {
      others += std::isfinite(result.At(i).AsDouble()) ? 0 : 1;
    }
  }
  return all == 0
             ? 1
             : static_cast<double>(all - others) / static_cast<double>(all);
}

void MakeUsable(const Program& program, absl::Span<Array> inputs,
                absl::Span<const size_t> random) {
  std::vector<size_t> integers;
  for (const size_t i : random) {
    if (IsInteger(inputs[i].dtype())) integers.push_back(i);
  }
  std::vector<Array> usable(inputs.begin(), inputs.end());
  if (integers.empty() || AreUsable(program, usable)) return;

  // First one range for all, which each input then widens as far as it can.
  const auto* common = std::ranges::find_if(kRanges, [&](Interval range) {
    for (const size_t i : integers) usable[i] = Fold(inputs[i], range);
    return AreUsable(program, usable);
  });
  if (common == kRanges.end()) return;
  for (const size_t i : integers) {
    for (const auto* range = kRanges.begin();
         integers.size() > 1 && range != common; ++range) {
      std::vector<Array> wider = usable;
      wider[i] = Fold(inputs[i], *range);
      if (!AreUsable(program, wider)) continue;
      usable = std::move(wider);
      break;
    }
  }
  std::ranges::move(usable, inputs.begin());
}

void MakeWellConditioned(Array& input) {
  const std::vector<int64_t> shape = input.shape();
  Dispatch(input.dtype(), [&]<typename T>(T) {
    if constexpr (FloatType<T> && !HalfType<T>) {
      const absl::Span<T> elements = input.mutable_elements<T>();
      for (T& element : elements) element = std::abs(element);
      if (shape.size() != 2) return;
      // Beyond the spread of a random matrix's eigenvalues, yet small enough
      // for the other elements to count in a norm.
      const int64_t side = std::min(shape[0], shape[1]);
      for (int64_t i = 0; i < side; ++i) {
        elements[i * shape[1] + i] += 2 * std::sqrt(static_cast<T>(side));
      }
    }
  });
}

std::vector<ContainerId> AddSizeInputs(Sdfg& sdfg) {
  std::vector<ContainerId> added;
  for (const Symbol& symbol : sdfg.symbols) {
    Bindings others;
    for (const Symbol& other : sdfg.symbols) others[other.name] = other;
    others.erase(symbol.name);
    if (FindSymbolSources(sdfg, others).ok()) continue;
    const SymInt size = SymInt(symbol) - std::min<int64_t>(symbol.range.min, 0);
    added.push_back(sdfg.Add({.name = "size",
                              .dtype = DType::kBool,
                              .shape = {0, size},
                              .role = Role::kInput}));
  }
  return added;
}

}  // namespace polyloom
