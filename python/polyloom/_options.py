"""How to compile."""

import dataclasses
import os
import warnings
from typing import Literal

from polyloom import _core, _nvidia, _progress

Target = Literal["openmp", "cuda"]
FloatMode = Literal["relaxed", "strict"]
VendorLibraries = Literal["auto", "on", "off"]
Tf32 = bool | Literal["products", "convolutions"]
WeightType = Literal["bfloat16", "int8", "int4"]
ComputeType = Literal["bfloat16", "int8"]


class FallbackWarning(UserWarning):
    """torch.compile leaves some operators to eager PyTorch."""


@dataclasses.dataclass(frozen=True)
class Options:
    """The command line's flags of the same names."""

    target: Target = "openmp"
    optimize: bool = True
    fp: FloatMode = "relaxed"
    cpu: str = "native"
    gpu: str = "native"
    recipes: str | os.PathLike[str] | None = None
    vendor_libraries: VendorLibraries = "auto"
    tf32: Tf32 | None = None
    weights: WeightType | None = None
    compute: ComputeType | None = None
    vendor_relu: bool = False

    def __post_init__(self) -> None:
        if self.tf32 not in (None, False, True, "products", "convolutions"):
            raise _core.Error(
                f"tf32 is {self.tf32!r}, not a bool, 'products' or "
                "'convolutions'"
            )
        self.to_core()  # Refuses bad ones before any work is done.
        if self.target == "cuda":
            _nvidia.announce_wheels()

    @property
    def narrows_weights(self) -> bool:
        return bool(self.weights) or self.compute == "int8"

    def compile(
        self,
        sdfg: _core.Sdfg,
        name: str = "model",
        metadata: str = "",
        origin: str = "",
    ) -> _core.Library:
        """Empties `sdfg`. With an `origin`, find() has the result later."""
        options = self.to_core(name, metadata)
        with _progress.shown("looking in the cache"):
            library = _core.compile(sdfg, options, origin, _progress.report)
        for warning in library.warnings:
            warnings.warn(warning, stacklevel=1)
        return library

    def find(self, origin: str) -> _core.Library | None:
        return _core.find_cached(origin, self.to_core())

    def to_core(self, name: str = "model", metadata: str = "") -> _core.Options:
        options = _core.Options(
            self.target,
            self.optimize,
            self.fp,
            self.cpu,
            self.gpu,
            self.vendor_libraries,
            self.tf32 in (True, "products"),
            self.tf32 in (True, "convolutions"),
            bool(self.vendor_relu),
            str(self.weights or ""),
            str(self.compute or ""),
            name,
            metadata,
        )
        for warning in options.use_recipes(os.fspath(self.recipes or "")):
            warnings.warn(warning, stacklevel=1)
        return options
