"""compile(), load(), and the programs that they give."""

import dataclasses
import functools
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from polyloom import _arrays, _core, _nvidia, _progress, _source
from polyloom._executable import Executable
from polyloom._options import (
    ComputeType,
    FloatMode,
    Options,
    Target,
    Tf32,
    VendorLibraries,
    WeightType,
)
from polyloom._signature import Signature
from polyloom.sdfg import Graph


@dataclasses.dataclass(frozen=True)
class _Recipe:
    """All that a library is made from. The cache makes repeating it cheap."""

    graph: _core.ShelvedGraph
    options: Options
    metadata: str
    file: Path | None  # That the graph was read from.

    def build(self, sdfg: _core.Sdfg, name: str = "model") -> _core.Library:
        """Uses up `sdfg`, which equals the graph."""
        return self.options.compile(sdfg, name, self.metadata)


class Program:
    """A compiled model, which is called as the model was. Thread-safe."""

    def __init__(
        self,
        load: Callable[[], Executable],
        signature: Signature,
        given_state: Sequence[Any] = (),
        recipe: _Recipe | None = None,
        source: str = "",
    ) -> None:
        #: The buffers that calls change, by name.
        self.state: dict[str, Any] = {}
        self._signature = signature
        self._recipe = recipe
        self._source = source
        try:
            self._loaded: Executable | str = load()
        except _core.Error as error:
            # A program for another machine can still be read and saved.
            self._loaded = str(error)
            return
        for i, input in enumerate(self._loaded.inputs):
            if input.is_state:
                given = given_state[i] if given_state else None
                self.state[input.name] = (
                    self._loaded.initial_state(i) if given is None else given
                )
        self._state_names = list(self.state)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Gives tensors for tensors, and NumPy arrays for NumPy arrays."""
        executable, signature = self._executable, self._signature
        inputs = signature.flatten(args, kwargs)
        for value in inputs:
            if family := _arrays.family_of(value):
                break
        else:
            family = _arrays.default_family()
        if self._state_names:
            inputs = [*inputs, *(self.state[x] for x in self._state_names)]
        return signature.outputs.build(iter(executable(inputs, family)))

    @property
    def threads(self) -> int | None:
        """The threads of a call. None follows PyTorch, or else OpenMP."""
        return self._executable.threads

    @threads.setter
    def threads(self, count: int | None) -> None:
        if count is not None and count < 1:
            raise ValueError(f"a call cannot have {count} threads")
        self._executable.threads = count

    @property
    def source(self) -> str:
        """The generated C or CUDA."""
        self._compiled("source")
        return self._source

    @property
    def sdfg(self) -> Graph:
        """The graph as it was imported; see Graph.optimized()."""
        return Graph(self._compiled("graph").graph.restore())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the library, and beside it its header and weights.

        Its state starts as it was when the program was compiled.
        """
        recipe = self._compiled("graph to save")
        if recipe.file == Path(path).resolve():
            raise _core.Error(f"{path}: the output would replace the input")
        # The library's functions are named after its file.
        library = recipe.build(recipe.graph.restore(), Path(path).stem)
        library.save(os.fspath(path))

    def __repr__(self) -> str:
        if isinstance(self._loaded, str):
            return f"<polyloom.Program that cannot run here: {self._loaded}>"
        inputs = (f"{x.name}: {x.type}" for x in self._executable.inputs)
        return f"<polyloom.Program({', '.join(inputs)})>"

    @property
    def _executable(self) -> Executable:
        if isinstance(self._loaded, str):
            raise _core.Error(self._loaded)
        return self._loaded

    def _compiled(self, wanted: str) -> _Recipe:
        if self._recipe is None:
            raise _core.Error(f"a program that was loaded has no {wanted}")
        return self._recipe


def compile(
    model: Callable[..., Any] | Graph | str | os.PathLike[str] | Any,
    example_inputs: Any = None,
    example_kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
    dims: _source.Dims | None = None,
    target: Target = "openmp",
    optimize: bool = True,
    fp: FloatMode = "relaxed",
    cpu: str = "native",
    gpu: str = "native",
    recipes: str | os.PathLike[str] | None = None,
    vendor_libraries: VendorLibraries = "auto",
    tf32: Tf32 = False,
    weights: WeightType | None = None,
    compute: ComputeType | None = None,
    vendor_relu: bool = False,
) -> Program:
    """Compiles a model, with the weights that it has now.

    Args:
      model: a module or function, an exported program, a graph, or the path of
        a .pt2, .onnx or .sdfg.json file.
      example_inputs: for a module or function, a tuple of its positional
        arguments, a mapping of its keyword arguments, or its one argument.
      example_kwargs: keyword arguments beside positional ones.
      dynamic_shapes: as for torch.export.export.
      dims: for an ONNX file, a size or (least, most) for named dimensions.
      target: what to generate code for.
      optimize: False is the command line's -O0.
      fp: "strict" keeps the order and rounding of floating-point operations.
      cpu: the CPU to compile for, such as "x86-64-v3".
      gpu: the GPU to compile for, such as "sm_90".
      recipes: the file of what `polyloom tune` has found, or "none". By
        default, the one that the command uses.
      vendor_libraries: whether a GPU's large products go to cuBLASLt and cuDNN.
      tf32: whether those may round float32 operands to TF32, or only for
        "products" or "convolutions".
      vendor_relu: whether they may apply a ReLU, which may turn NaN into 0.
      weights: a narrower type to which the weights are rounded.
      compute: one to which both operands of products are rounded.
    """
    options = Options(
        target,
        optimize,
        fp,
        cpu,
        gpu,
        recipes,
        vendor_libraries,
        tf32,
        weights,
        compute,
        vendor_relu,
    )
    with _progress.shown("tracing"):
        source = read(
            model, example_inputs, example_kwargs, dynamic_shapes, dims
        )
    file = (
        Path(model).resolve() if isinstance(model, str | os.PathLike) else None
    )
    shelved = _core.ShelvedGraph.of(source.sdfg)
    recipe = _Recipe(shelved, options, source.signature.to_json(), file)
    state = [source.weights.get(label) for _, label, _ in source.sdfg.inputs()]
    given = [example_inputs, example_kwargs, *source.weights.values()]
    with _arrays.on_gpu_of(given):
        library = recipe.build(source.sdfg)
        return Program(
            lambda: Executable(library.load),
            source.signature,
            state,
            recipe,
            library.source,
        )


def find(origin: str, options: Options) -> Program | None:
    """What build() has left in the cache."""
    library = options.find(origin)
    return None if library is None else _program_of(library)


def build(source: _source.Source, options: Options, origin: str) -> Program:
    """`origin` stands for all that `source` was made from."""
    metadata = source.signature.to_json()
    return _program_of(
        options.compile(source.sdfg, metadata=metadata, origin=origin)
    )


def save(
    source: _source.Source, options: Options, path: str | os.PathLike[str]
) -> None:
    metadata = source.signature.to_json()
    library = options.compile(source.sdfg, Path(path).stem, metadata)
    library.save(os.fspath(path))


def _program_of(library: _core.Library) -> Program:
    executable = Executable(library.load)
    return Program(lambda: executable, Signature.from_json(executable.metadata))


def read(
    model: Any,
    args: Any,
    kwargs: Mapping[str, Any] | None,
    dynamic_shapes: Any,
    dims: _source.Dims | None,
) -> _source.Source:
    if dims and not isinstance(model, str | os.PathLike):
        raise TypeError("dims is for the path of an ONNX file")
    exports = sys.modules.get("torch.export")
    is_exported = exports and isinstance(model, exports.ExportedProgram)
    if is_exported or isinstance(model, Graph | str | os.PathLike):
        if dynamic_shapes is not None:
            raise TypeError(
                "dynamic_shapes is for a model that is not yet exported"
            )
        if isinstance(model, Graph):
            return _source.of_graph(model._core.copy())
        if not is_exported:
            return _source.of_file(model, dims)
    elif not callable(model):
        raise TypeError(f"cannot compile a {type(model).__name__}")
    elif args is None and kwargs is None:
        raise TypeError("a module or function needs example_inputs")

    from polyloom import _export, _torchscript  # They import PyTorch.

    if is_exported:
        return _export.read(model)
    if isinstance(args, Mapping) and kwargs is None:
        args, kwargs = (), args
    elif type(args) not in (tuple, list):
        args = () if args is None else (args,)
    reader = (
        _torchscript.read if _torchscript.is_script(model) else _export.trace
    )
    return reader(model, tuple(args), dict(kwargs or {}), dynamic_shapes)


def load(path: str | os.PathLike[str]) -> Program:
    """Loads a library from Program.save() or from `polyloom compile`.

    A library is native code: load only those that you trust.
    """
    _nvidia.announce_wheels()
    file = Path(path).absolute()
    executable = Executable(functools.partial(_core.Program.open, str(file)))
    if executable.metadata:
        try:
            signature = Signature.from_json(executable.metadata)
        except _core.Error as error:
            raise _core.Error(f"{path}: {error}") from None
    else:
        names = [x.name for x in executable.inputs if not x.is_state]
        signature = Signature.flat(names, executable.output_count)
        if "output0" in executable.output_names:  # The model is PyTorch's.
            signature.strides = {
                i: None
                for i, x in enumerate(executable.inputs)
                if x.written and not x.is_state
            }
    return Program(lambda: executable, signature)
