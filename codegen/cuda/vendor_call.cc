#include "codegen/cuda/vendor_call.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "codegen/c/code.h"
#include "codegen/c/index.h"
#include "codegen/cuda/cublaslt_c.h"
#include "codegen/cuda/cudnn_c.h"
#include "codegen/cuda/vendor_c.h"
#include "sdfg/ops/dense_forms.h"
#include "sdfg/support/status.h"

namespace polyloom::cuda {
namespace {

using Fields = std::vector<std::string>;

std::string Braces(const Fields& fields) {
  return absl::StrCat("{", absl::StrJoin(fields, ", "), "}");
}

std::string Bool(bool value) { return value ? "true" : "false"; }

std::string TypeOf(const Sdfg& sdfg, const View& view) {
  return absl::StrCat(
      "PL_", absl::AsciiStrToUpper(Name(sdfg[view.memlet.container].dtype)));
}

// A pl_epilogue.
std::string Initializer(c::Function& function, const DenseEpilogue& epilogue) {
  const auto pointer = [&](const std::optional<ContainerId>& id) {
    return id ? function.NameOf(*id) : "0";
  };
  return Braces({pointer(epilogue.bias), pointer(epilogue.residual),
                 absl::StrCat("PL_ACTIVATION_", absl::AsciiStrToUpper(Name(
                                                    epilogue.activation)))});
}

// Those of a pl_matmul, from its batch on.
Fields FieldsOf(c::Function& function, const DenseMatmul& matmul) {
  const auto index = [&](const SymInt& value) {
    return c::PrintIndex(function, value);
  };
  Fields fields;
  for (const SymInt& size : {matmul.batch, matmul.m, matmul.n, matmul.k}) {
    fields.push_back(index(size).text);
  }
  for (const DenseMatrices& operand : {matmul.a, matmul.b}) {
    fields.push_back(Braces(
        {absl::StrCat("&", function.NameOf(operand.container), "[",
                      index(operand.offset), "]"),
         index(operand.batch_stride).text, index(operand.line_stride).text,
         Bool(operand.is_column_major)}));
  }
  fields.push_back(function.NameOf(matmul.c));
  fields.push_back(Initializer(function, matmul.epilogue));
  return fields;
}

// Those of a pl_convolution, from its batch on. cuDNN has no convolution over
// one axis, so that gets a second of size 1.
Fields FieldsOf(c::Function& function, const DenseConvolution& conv) {
  const size_t rank = conv.stride.size();
  const auto list = [&](Fields fields, const char* for_second_axis) {
    if (rank == 1) fields.emplace_back(for_second_axis);
    return Braces(fields);
  };
  const auto sizes = [&](Shape shape, bool has_batch) {
    if (has_batch) shape[0] = 0;
    Fields fields;
    for (const SymInt& size : shape) {
      const c::Code code = c::PrintIndex(function, size);
      fields.push_back(
          (size.AsConstant() ? code : c::CastTo("int", code)).text);
    }
    return list(fields, "1");
  };
  const auto numbers = [&](const std::vector<int64_t>& values,
                           const char* neutral) {
    return list({absl::StrJoin(values, ", ")}, neutral);
  };
  return {c::PrintIndex(function, conv.x.shape[0]).text,
          rank == 3 ? "5" : "4",
          sizes(conv.x.shape, /*has_batch=*/true),
          sizes(conv.weight.shape, /*has_batch=*/false),
          sizes(conv.y.shape, /*has_batch=*/true),
          numbers(conv.padding, "0"),
          numbers(conv.stride, "1"),
          numbers(conv.dilation, "1"),
          absl::StrCat(conv.groups),
          Bool(conv.is_channels_last),
          function.NameOf(conv.x.memlet.container),
          function.NameOf(conv.weight.memlet.container),
          function.NameOf(conv.y.memlet.container),
          Initializer(function, conv.epilogue)};
}

}  // namespace

absl::Status VendorCalls::Print(const LibraryNode& node) {
  const Sdfg& sdfg = function_.sdfg();
  const auto print = [&](const char* type, const char* routine,
                         const Fields& fields) {
    const bool allows_tf32 = *node.attributes.GetOr<int64_t>("tf32", 0) != 0;
    const std::string name = function_.NewTemporary();
    function_.out().Line("const ", type, " ", name, " = {",
                         TypeOf(sdfg, *node.inputs[0]), ", ",
                         TypeOf(sdfg, node.outputs[0]), ", ", Bool(allows_tf32),
                         ", ", absl::StrJoin(fields, ", "), "};");
    function_.out().Line("pl_act(pl_this, ", routine, ", &", name, ", sizeof ",
                         name, ");");
  };
  if (const auto matmul = AsDenseMatmul(sdfg, node)) {
    print("pl_matmul", "pl_multiply", FieldsOf(function_, *matmul));
    uses_cublaslt_ = true;
  } else if (const auto convolution = AsDenseConvolution(sdfg, node)) {
    print("pl_convolution", "pl_convolve", FieldsOf(function_, *convolution));
    uses_cudnn_ = true;
  } else {
    return Invalid("the call of ", node.op, " is not expanded");
  }
  return absl::OkStatus();
}

std::string VendorCalls::Runtime() const {
  if (!has_any()) return "";
  return absl::StrCat(kVendorC, "\n", uses_cublaslt_ ? kCublasltC : "",
                      uses_cudnn_ ? kCudnnC : "", "\n");
}

}  // namespace polyloom::cuda
