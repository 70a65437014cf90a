#ifndef POLYLOOM_FRONTENDS_ONNX_OPTIONS_H_
#define POLYLOOM_FRONTENDS_ONNX_OPTIONS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "sdfg/array.h"
#include "sdfg/symbolic/interval.h"

namespace polyloom {

// The last opset up to `opset` in which one of ONNX's own operators changed, or
// nothing if that is not known.
using LastChange =
    std::function<std::optional<int64_t>(const std::string& op, int64_t opset)>;

struct OnnxOptions {
  // The sizes that dynamic dimensions may have, by their names.
  std::map<std::string, Interval> dimensions;
  // Inputs, by name, whose shapes the graph is for. Those on whose values a
  // shape or an axis depends become constants, and are no inputs of the graph.
  std::map<std::string, Array> examples;
  // Asked only about opsets that are newer than Polyloom. Without it, those are
  // refused.
  LastChange last_change;
};

}  // namespace polyloom

#endif  // POLYLOOM_FRONTENDS_ONNX_OPTIONS_H_
