#ifndef POLYLOOM_FRONTENDS_ONNX_OPTIONS_H_
#define POLYLOOM_FRONTENDS_ONNX_OPTIONS_H_

#include <map>
#include <string>

#include "sdfg/array.h"
#include "sdfg/symbolic/interval.h"

namespace polyloom {

struct OnnxOptions {
  // The sizes that dynamic dimensions may have, by their names.
  std::map<std::string, Interval> dimensions;
  // Inputs, by name, whose shapes the graph is for. Those on whose values a
  // shape or an axis depends become constants, and are no inputs of the graph.
  std::map<std::string, Array> examples;
};

}  // namespace polyloom

#endif  // POLYLOOM_FRONTENDS_ONNX_OPTIONS_H_
