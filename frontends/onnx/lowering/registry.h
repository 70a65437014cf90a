#ifndef POLYLOOM_FRONTENDS_ONNX_LOWERING_REGISTRY_H_
#define POLYLOOM_FRONTENDS_ONNX_LOWERING_REGISTRY_H_

#include <cstdint>
#include <map>
#include <string_view>
#include <variant>
#include <vector>

#include "frontends/onnx/lowering/value.h"
#include "sdfg/builder/tensor.h"
#include "sdfg/ops/operator.h"

namespace polyloom::onnx {

// The last version of ONNX's own operators whose meanings are known.
inline constexpr int64_t kNewestOpset = 29;

// Lowering::since of the operators that only ONNX Runtime defines.
inline constexpr int64_t kAnyOpset = 0;

class Arguments;

struct Lowering {
  using OneResult = Tensor (*)(Arguments&);
  using ManyResults = Results (*)(Arguments&);
  using AnyValues = Values (*)(Arguments&);

  std::string_view op;  // As GraphNode::QualifiedOp() has it.
  // It has the operator's meanings from this opset on, until another lowering
  // of that operator takes over.
  int64_t since;
  // Their names in the newest schema. Behind a name, "!" says that its value
  // must be known when compiling, "?" that it is optional, "*" that it
  // repeats, and "-" that it is optional and not supported.
  std::string_view inputs;
  std::variant<OneResult, ManyResults, AnyValues> lower;
  // What else it refuses, for the manual.
  std::string_view limits;
  // Whether it is given float32 in place of halves.
  bool widens_halves = false;
  // Whether such operators get its result before that is rounded to halves. It
  // suits results that cannot overflow.
  bool keeps_unrounded = false;
  // Whether a result that depends only on constants gets a Value::formula.
  bool keeps_formula = false;
};

// The lowerings of each operator, the oldest first.
const std::map<std::string_view, std::vector<Lowering>>& Registry();

// Null if there is none for that opset.
const Lowering* FindLowering(std::string_view op, int64_t opset);

// The parts of the registry.
std::vector<Lowering> ActivationLowerings();
std::vector<Lowering> AttentionLowerings();
std::vector<Lowering> BlockQuantizationLowerings();
std::vector<Lowering> CastLowerings();
std::vector<Lowering> ControlLowerings();
std::vector<Lowering> DetectionLowerings();
std::vector<Lowering> ElementwiseLowerings();
std::vector<Lowering> FactoryLowerings();
std::vector<Lowering> FusedAttentionLowerings();
std::vector<Lowering> FusedLayerLowerings();
std::vector<Lowering> FusedNormalizationLowerings();
std::vector<Lowering> GroupQueryAttentionLowerings();
std::vector<Lowering> IndexLowerings();
std::vector<Lowering> NormalizationLowerings();
std::vector<Lowering> ProductLowerings();
std::vector<Lowering> QuantizationLowerings();
std::vector<Lowering> QuantizedLayerLowerings();
std::vector<Lowering> RandomLowerings();
std::vector<Lowering> RangeLowerings();
std::vector<Lowering> RecurrenceLowerings();
std::vector<Lowering> ReductionLowerings();
std::vector<Lowering> ResamplingLowerings();
std::vector<Lowering> SequenceLowerings();
std::vector<Lowering> ViewLowerings();
std::vector<Lowering> WindowLowerings();

}  // namespace polyloom::onnx

#endif  // POLYLOOM_FRONTENDS_ONNX_LOWERING_REGISTRY_H_
