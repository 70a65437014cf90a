"""Lays out the compiler with private copies of the libraries that it needs.

A process may hold other versions of libstdc++ and Abseil, PyTorch's or the
system's. The loader would take those for ours by their file names, and mix the
two by their symbols. So the copies have other names for both.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# Every Linux has these.
_SYSTEM = (
    "ld-linux",
    "libc.",
    "libdl.",
    "libgcc_s.",
    "libm.",
    "libpthread.",
    "librt.",
)
# There must be one in a process, so its copy keeps its names, and gives way.
_OPENMP = "libgomp.so.1"
_PRIVATE = "polyloom_"


def _output(*command: str | Path) -> list[str]:
    return subprocess.check_output(command, text=True).splitlines()


def _patchelf(*arguments: str | Path) -> list[str]:
    return _output(Path(sys.executable).with_name("patchelf"), *arguments)


def copy(source: Path, target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    return target


def _add_libraries(binaries: list[Path], lib: Path, prefix: Path) -> list[str]:
    """Copies what `binaries` need into `lib`, and makes them use only that."""
    copies: dict[str, Path] = {}
    needs: dict[Path, list[str]] = {}
    pending = list(binaries)
    while pending:
        binary = pending.pop()
        binary.chmod(0o755)
        _output(prefix / "bin/llvm-strip", "--strip-unneeded", binary)
        needs[binary] = _patchelf("--print-needed", binary)
        for name in needs[binary]:
            is_there = name in copies or (lib / name).exists()
            if not is_there and not name.startswith(_SYSTEM):
                private = name.replace("lib", f"lib{_PRIVATE}", 1)
                target = lib / (name if name == _OPENMP else private)
                copies[name] = copy(prefix / "lib" / name, target)
                pending.append(target)
    del copies[_OPENMP]

    symbols = set()
    for library in copies.values():
        listing = _output(
            prefix / "bin/llvm-nm", "--dynamic", "--defined-only", library
        )
        for _, kind, name in map(str.split, listing):
            if kind != "A":  # Those name versions.
                symbols.add(name.partition("@")[0])
    with tempfile.NamedTemporaryFile("w") as renaming:
        renaming.writelines(f"{x} {_PRIVATE}{x}\n" for x in sorted(symbols))
        renaming.flush()
        for binary, needed in needs.items():
            # patchelf is safe only with one kind of change at a time.
            _patchelf("--rename-dynamic-symbols", renaming.name, binary)
            if replacements := [
                word
                for name in needed
                if name in copies
                for word in ("--replace-needed", name, copies[name].name)
            ]:
                _patchelf(*replacements, binary)
            if binary in copies.values():
                _patchelf("--set-soname", binary.name, binary)
            folder = os.path.relpath(lib, binary.parent)
            _patchelf("--set-rpath", f"$ORIGIN/{folder}", binary)
    return [*copies, _OPENMP]


def bundle(files: dict[str, Path], root: Path, prefix: Path) -> list[str]:
    """Puts the command and the shared objects among `files` under `root`.

    The command is lib/polyloom, and all that is called lib* goes beside it.
    Returns the names of the libraries that were taken from `prefix`.
    """
    lib = root / "lib"
    binaries = [copy(files["compiler"], lib / "polyloom")]
    for name, file in files.items():
        if name.endswith(".so"):
            folder = lib if name.startswith("lib") else root
            binaries.append(copy(file, folder / name))
    taken = _add_libraries(binaries, lib, prefix)
    _patchelf(
        "--add-needed", "libpolyloom_llvm.so", lib / "libpolyloom_clang.so"
    )
    # The C frontend finds Clang's own headers beside Clang.
    (headers,) = prefix.glob("lib/clang/*/include")
    shutil.copytree(headers, root / headers.relative_to(prefix))
    return taken
