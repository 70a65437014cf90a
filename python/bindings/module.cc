#include <exception>
#include <optional>
#include <string_view>

#include "python/bindings/interruptible.h"
#include "python/bindings/support.h"
#include "sdfg/support/status.h"

namespace polyloom::python {
namespace {

// The classes live as long as the process.
struct ErrorClasses {
  PyObject* error;
  PyObject* unsupported;
};

void Translate(const std::exception_ptr& thrown, void* payload) {
  const auto& classes = *static_cast<const ErrorClasses*>(payload);
  try {
    std::rethrow_exception(thrown);
  } catch (const Failure& failure) {
    PyErr_SetObject(absl::IsUnimplemented(failure.status) ? classes.unsupported
                                                          : classes.error,
                    ToStr(failure.status.message()).ptr());
  }
}

void BindErrors(nb::module_& module) {
  static ErrorClasses classes;
  classes.error = PyErr_NewExceptionWithDoc("polyloom.Error",
                                            "A model or a call was refused.",
                                            PyExc_RuntimeError, nullptr);
  classes.unsupported = PyErr_NewExceptionWithDoc(
      "polyloom.UnsupportedError", "A model needs what Polyloom lacks.",
      classes.error, nullptr);
  module.attr("Error") = nb::handle(classes.error);
  module.attr("UnsupportedError") = nb::handle(classes.unsupported);
  nb::register_exception_translator(Translate, &classes);
}

}  // namespace

DType ToDType(std::string_view name) {
  if (const std::optional<DType> dtype = DTypeNamed(name)) return *dtype;
  throw Failure(Unsupported("the type ", name, " is not supported"));
}

nb::str ToStr(std::string_view text) {
  return nb::steal<nb::str>(
      PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

}  // namespace polyloom::python

NB_MODULE(_core, module) {  // NOLINT: nanobind's macro.
  // PyTorch keeps compiled functions until after this module is gone.
  nanobind::set_leak_warnings(false);
  polyloom::python::RegisterInterruptionHooks();
  polyloom::python::BindErrors(module);
  polyloom::python::BindSdfg(module);
  polyloom::python::BindBuilder(module);
  polyloom::python::BindTorchGraph(module);
  polyloom::python::BindSnapshot(module);
  polyloom::python::BindProgram(module);
  polyloom::python::BindTensorCall(module);
}
