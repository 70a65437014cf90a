// Compiling, loading and calling.

#include "compiler/program.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "codegen/library/digest.h"
#include "compiler/cache/cache.h"
#include "compiler/cache/key.h"
#include "compiler/compile.h"
#include "compiler/cuda/gpu.h"
#include "compiler/library_files.h"
#include "compiler/native/host_cpu.h"
#include "compiler/shelved_graph.h"
#include "compiler/tune/use_recipes.h"
#include "python/bindings/call.h"
#include "python/bindings/interruptible.h"
#include "python/bindings/support.h"
#include "sdfg/support/status.h"

namespace polyloom::python {
namespace {

using Buffers = std::vector<Buffer>;
using Sizes = std::vector<int64_t>;
using Tensors = absl::InlinedVector<polyloom_tensor, 8>;

// A copy of a polyloom_argument, which outlasts its library.
struct Parameter {
  std::string name;
  std::string type;
  std::string_view dtype;
  int rank;
  bool written;
  bool is_state;
};

std::vector<Parameter> Describe(absl::Span<const polyloom_argument> arguments) {
  std::vector<Parameter> parameters;
  parameters.reserve(arguments.size());
  for (const polyloom_argument& x : arguments) {
    parameters.push_back({x.name, x.type, Name(static_cast<DType>(x.dtype)),
                          x.rank, x.written, x.is_state});
  }
  return parameters;
}

Tensors Borrow(const Buffers& buffers,
               absl::Span<const polyloom_argument> arguments) {
  if (buffers.size() != arguments.size()) {
    throw Failure(Invalid("the model takes ", arguments.size(),
                          " tensors, not ", buffers.size()));
  }
  Tensors tensors;
  for (const auto& [address, name, shape] : buffers) {
    const std::optional<DType> dtype = DTypeNamed(name);
    if (!dtype) {
      const polyloom_argument& wanted = arguments[tensors.size()];
      throw Failure(Invalid("input '", wanted.name, "' must be ", wanted.type,
                            ", not ", name));
    }
    tensors.push_back({AtAddress<void>(address), static_cast<int32_t>(*dtype),
                       static_cast<int32_t>(shape.size()), shape.data()});
  }
  return tensors;
}

std::vector<Sizes> OutputShapes(const Program& program, const Buffers& inputs) {
  std::vector<Sizes> shapes;
  shapes.reserve(program.outputs().size());
  absl::InlinedVector<int64_t*, 8> places;
  for (const polyloom_argument& output : program.outputs()) {
    places.push_back(shapes.emplace_back(output.rank).data());
  }
  OrRaise(
      program.OutputShapes(Borrow(inputs, program.inputs()), places.data()));
  return shapes;
}

int64_t WorkspaceBytes(const Program& program, const Buffers& inputs) {
  return OrRaise(program.WorkspaceBytes(Borrow(inputs, program.inputs())));
}

// A stream, and the address and size of a workspace.
using OnDevice = std::tuple<uintptr_t, uintptr_t, size_t>;

std::vector<std::pair<size_t, Sizes>> Run(
    Program& program, const Buffers& inputs, const Buffers& outputs,
    int threads, bool borrows, const std::optional<OnDevice>& device) {
  const Tensors given = Borrow(inputs, program.inputs());
  Tensors results = Borrow(outputs, program.outputs());
  std::vector<std::pair<size_t, Sizes>> measured;
  for (size_t i = 0; i < results.size(); ++i) {
    if (!program.outputs()[i].measured) continue;
    results[i].actual_shape =
        measured.emplace_back(i, Sizes(results[i].rank)).second.data();
  }
  Venue venue = {threads, borrows};
  if (device) {
    const auto [stream, workspace, bytes] = *device;
    venue.stream = AtAddress<void>(stream);
    venue.workspace = {AtAddress<char>(workspace), bytes};
  }
  Call(program, given, results, venue);
  return measured;
}

void MakeOptions(CompileOptions* options, std::string_view target,
                 bool optimize, std::string_view fp, std::string cpu,
                 std::string gpu, std::string_view vendor_libraries,
                 bool tf32_products, bool tf32_convolutions, bool vendor_relu,
                 std::string_view weights, std::string_view compute,
                 std::string name, std::string metadata) {
  const std::optional<TargetKind> kind = TargetNamed(target);
  if (!kind) {
    throw Failure(
        Invalid("the target is '", target, "', not 'openmp' or 'cuda'"));
  }
  if (fp != "relaxed" && fp != "strict") {
    throw Failure(Invalid("fp is '", fp, "', not 'relaxed' or 'strict'"));
  }
  const std::optional<VendorLibraries> vendors =
      VendorLibrariesNamed(vendor_libraries);
  if (!vendors) {
    throw Failure(Invalid("vendor_libraries is '", vendor_libraries,
                          "', not 'auto', 'on' or 'off'"));
  }
  const std::optional<Precision> of_weights = PrecisionNamed(weights);
  if (!of_weights) {
    throw Failure(Invalid("weights is '", weights,
                          "', not 'bfloat16', 'int8' or 'int4'"));
  }
  const std::optional<Precision> of_products = PrecisionNamed(compute);
  if (!of_products) {
    throw Failure(
        Invalid("compute is '", compute, "', not 'bfloat16' or 'int8'"));
  }
  const Narrowing narrowing = {*of_weights, *of_products};
  if (!narrowing.Conflict().empty())
    throw Failure(Invalid(narrowing.Conflict()));
  OrRaise(CpuFeatures(cpu));
  // Another thread compiles, and would not see this one's current device.
  if (kind == TargetKind::kCuda) gpu = OrRaise(ResolveGpu(gpu));
  new (options) CompileOptions{
      .target = *kind,
      .optimize = optimize,
      .float_mode = fp == "strict" ? FloatMode::kStrict : FloatMode::kRelaxed,
      .narrowing = narrowing,
      .cpu = std::move(cpu),
      .gpu = std::move(gpu),
      .vendor_libraries = *vendors,
      .tf32_products = tf32_products,
      .tf32_convolutions = tf32_convolutions,
      .vendor_relu = vendor_relu,
      .name = std::move(name),
      .metadata = std::move(metadata)};
}

// Returns the warnings.
nb::list WithRecipes(CompileOptions& options, std::string_view named) {
  nb::list warnings;
  OrRaise(UseRecipes(
      named, options,
      [&](std::string_view text) { warnings.append(ToStr(text)); },
      Measuring::kOnGpu));
  return warnings;
}

struct Library {
  std::shared_ptr<const LibraryFiles> files;
  TargetKind target;
  std::vector<std::string> warnings;
};

// Empties `given`, so that its weights are freed as passes replace them.
Library CompileLibrary(Sdfg& given, const CompileOptions& options,
                       const std::string& origin, nb::handle progress) {
  return Interruptibly([sdfg = std::exchange(given, {}), options = options,
                        origin, progress]() mutable {
    Library library = {.target = options.target};
    options.warn = [&](std::string_view text) {
      library.warnings.emplace_back(text);
    };
    options.progress = [&](std::string_view stage) {
      CallBack([&] {
        const nb::gil_scoped_acquire acquire;
        progress(ToStr(stage));
      });
    };
    library.files = std::make_shared<const LibraryFiles>(OrRaise(CompileCached(
        std::move(sdfg), options, OrRaise(Cache::FromEnvironment()), origin)));
    return library;
  });
}

std::optional<Library> FindLibrary(std::string_view origin,
                                   const CompileOptions& options) {
  std::optional<LibraryFiles> files =
      OrRaise(FindCached(origin, options, OrRaise(Cache::FromEnvironment())));
  if (!files) return std::nullopt;
  return Library{std::make_shared<const LibraryFiles>(*std::move(files)),
                 options.target};
}

std::optional<std::string> KeyIfCaching(std::string_view origin,
                                        const CompileOptions& options) {
  if (OrRaise(Cache::FromEnvironment()).most_bytes == 0) return std::nullopt;
  return OrRaise(CacheKey(origin, options));
}

Program Load(const Library& library) {
  const auto load = [files = library.files] { return OrRaise(files->Load()); };
  if (library.target != TargetKind::kCuda) return Interruptibly(load);
  // The model goes to the device that is current in this thread.
  const nb::gil_scoped_release release;
  return load();
}

void BindCompiler(nb::module_& module) {
  nb::class_<CompileOptions>(module, "Options")
      .def("__init__", MakeOptions)
      .def("use_recipes", WithRecipes);
  nb::class_<Library>(module, "Library")
      .def_prop_ro("source",
                   [](const Library& x) { return ToStr(x.files->source); })
      .def_prop_ro("warnings",
                   [](const Library& x) {
                     nb::list texts;
                     for (const std::string& text : x.warnings)
                       texts.append(ToStr(text));
                     return texts;
                   })
      .def("load", Load)
      .def(
          "save",
          [](const Library& library, const std::string& path) {
            OrRaise(library.files->Save(path));
          },
          WithoutGil());
  nb::class_<ShelvedGraph>(module, "ShelvedGraph")
      .def_static(
          "of", [](const Sdfg& x) { return OrRaise(ShelvedGraph::Of(x)); },
          WithoutGil())
      .def(
          "restore", [](const ShelvedGraph& x) { return OrRaise(x.Restore()); },
          WithoutGil());
  module.def("optimize", [](Sdfg sdfg, const CompileOptions& options) {
    return Interruptibly([sdfg = std::move(sdfg), options]() mutable {
      return OrRaise(Optimize(std::move(sdfg), options));
    });
  });
  module.def("compile", CompileLibrary);
  module.def("find_cached", FindLibrary, WithoutGil());
  module.def("cache_key", KeyIfCaching);
  module.def("origin_of", OriginOf, WithoutGil());
  module.def(
      "digest",
      [](uintptr_t address, size_t size) {
        return Digest({AtAddress<const char>(address), size});
      },
      WithoutGil());
  module.def("current_gpu", [] { return OrRaise(CurrentDevice()); });
}

}  // namespace

void BindProgram(nb::module_& module) {
  BindCompiler(module);
  nb::class_<Parameter>(module, "Parameter")
      .def_prop_ro("name", [](const Parameter& x) { return ToStr(x.name); })
      .def_prop_ro("type", [](const Parameter& x) { return ToStr(x.type); })
      .def_ro("dtype", &Parameter::dtype)
      .def_ro("rank", &Parameter::rank)
      .def_ro("written", &Parameter::written)
      .def_ro("is_state", &Parameter::is_state);
  nb::class_<Program>(module, "Program")
      .def_static(
          "open",
          [](const std::string& path) { return OrRaise(Program::Open(path)); },
          WithoutGil())
      .def_prop_ro("inputs",
                   [](const Program& p) { return Describe(p.inputs()); })
      .def_prop_ro("outputs",
                   [](const Program& p) { return Describe(p.outputs()); })
      .def_prop_ro("metadata", &Program::metadata)
      .def_prop_ro("on_gpu", &Program::on_gpu)
      .def_prop_ro("has_own_threads", &Program::has_own_threads)
      .def("initial_state",
           [](const Program& p, size_t input) {
             return OrRaise(p.InitialState(input));
           })
      .def("output_shapes", OutputShapes)
      .def("workspace_bytes", WorkspaceBytes)
      .def("run", Run, WithoutGil());
}

}  // namespace polyloom::python
