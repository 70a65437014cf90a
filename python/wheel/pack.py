"""Packs the wheel, with private copies of the libraries that it needs.

Usage: pack.py WHEEL BUILD_PREFIX FILE...

A process may hold other versions of libstdc++ and Abseil, PyTorch's or the
system's. The loader would take those for ours by their file names, and mix the
two by their symbols. So the copies have other names for both.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from wheel.wheelfile import WheelFile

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


def _copy(source: Path, target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    return target


def _bundle(binaries: list[Path], lib: Path, prefix: Path) -> None:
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
                copy = lib / (name if name == _OPENMP else private)
                copies[name] = _copy(prefix / "lib" / name, copy)
                pending.append(copy)
    del copies[_OPENMP]

    symbols = set()
    for copy in copies.values():
        listing = _output(
            prefix / "bin/llvm-nm", "--dynamic", "--defined-only", copy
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


def _lay_out(files: dict[str, Path], root: Path, prefix: Path) -> None:
    package, lib = root / "polyloom", root / "polyloom/lib"
    _copy(files["polyloom_command.py"], root / "polyloom_command.py")
    binaries = [_copy(files["compiler"], lib / "polyloom")]
    for name, file in files.items():
        if name.endswith(".so"):
            folder = lib if name.startswith("lib") else package
            binaries.append(_copy(file, folder / name))
        elif file.parent.name == "polyloom":
            _copy(file, package / name)
    _bundle(binaries, lib, prefix)
    _patchelf(
        "--add-needed", "libpolyloom_llvm.so", lib / "libpolyloom_clang.so"
    )
    # The C frontend finds Clang's own headers beside Clang.
    (headers,) = prefix.glob("lib/clang/*/include")
    shutil.copytree(headers, package / headers.relative_to(prefix))


def _describe(files: dict[str, Path], root: Path, wheel: Path) -> None:
    project = tomllib.loads(files["pyproject.toml"].read_text())["project"]
    release = f"{project['name']}-{project['version']}"
    if not wheel.name.startswith(f"{release}-"):
        sys.exit(f"{wheel.name} is not named after {release} of pyproject.toml")
    folder = root / f"{release}.dist-info"
    _copy(files["entry_points.txt"], folder / "entry_points.txt")
    _copy(files["LICENSE"], folder / "licenses/LICENSE")
    metadata = [
        "Metadata-Version: 2.4",
        f"Name: {project['name']}",
        f"Version: {project['version']}",
        f"Summary: {project['description']}",
        f"License-Expression: {project['license']}",
        "License-File: LICENSE",
        f"Requires-Python: {project['requires-python']}",
        *(f"Requires-Dist: {name}" for name in project["dependencies"]),
        "Description-Content-Type: text/markdown",
        "",
        files[project["readme"]].read_text("utf-8"),
    ]
    (folder / "METADATA").write_text("\n".join(metadata), "utf-8")
    tag = wheel.stem.removeprefix(f"{release}-")
    (folder / "WHEEL").write_text(
        "Wheel-Version: 1.0\nGenerator: polyloom\nRoot-Is-Purelib: false\n"
        f"Tag: {tag}\n"
    )


def main() -> None:
    wheel, prefix, *paths = map(Path, sys.argv[1:])
    files = {path.name: path for path in paths}
    os.environ["SOURCE_DATE_EPOCH"] = "0"  # Equal inputs give equal bytes.
    with tempfile.TemporaryDirectory() as root:
        _lay_out(files, Path(root), prefix)
        _describe(files, Path(root), wheel)
        with WheelFile(wheel, "w") as archive:
            archive.write_files(root)


if __name__ == "__main__":
    main()
