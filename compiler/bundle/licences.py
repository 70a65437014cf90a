"""Takes the licence texts of what the wheel bundles from conda's packages."""

import json
import sys
from pathlib import Path
from typing import Any

from compiler.bundle.bundle import copy

# What is linked statically, or is only headers.
_BUILT_IN = {
    "clangdev",
    "cli11",
    "lld",
    "llvmdev",
    "nanobind",
    "nlohmann_json",
}


def _packages(prefix: Path) -> dict[str, dict[str, Any]]:
    records = (
        json.loads(x.read_text()) for x in prefix.glob("conda-meta/*.json")
    )
    return {record["name"]: record for record in records}


def _texts(package: dict[str, Any]) -> Path:
    info = Path(package["extracted_package_dir"], "info")
    if not info.exists():
        sys.exit(
            f"{info} has the licence of {package['name']}, but is gone; delete"
            " POLYLOOM_BUILD_CACHE, so that the packages are fetched again"
        )
    return info / "licenses"


def collect(prefixes: list[Path], libraries: list[str], folder: Path) -> None:
    """Fills `folder` with a folder for each package, and a list of them.

    `libraries` are the shared ones, which come from the first of `prefixes`.
    """
    build = _packages(prefixes[0])
    lib = prefixes[0] / "lib"  # A link there may be another package's.
    files = {f"lib/{(lib / name).resolve().name}" for name in libraries}
    bundled = {
        name: package
        for name, package in build.items()
        if not files.isdisjoint(package["files"])
    }
    for packages in map(_packages, prefixes):
        bundled |= {name: packages[name] for name in _BUILT_IN & set(packages)}
    if missing := _BUILT_IN - set(bundled):
        sys.exit(f"no environment has {', '.join(sorted(missing))}")

    lines = []
    for name, package in sorted(bundled.items()):
        lines.append(f"{name} {package['version']}: {package['license']}\n")
        texts = _texts(package)
        for text in filter(Path.is_file, texts.rglob("*")):
            copy(text, folder / name / text.relative_to(texts))
        if package["license"].startswith("GPL-3.0"):
            # GCC's libraries come with their exception, but not with the GPL.
            gpl = _texts(build["ld_impl_linux-64"]) / "COPYING3"
            copy(gpl, folder / name / gpl.name)
            for file in package["files"]:
                if file.startswith("share/licenses/"):
                    copy(prefixes[0] / file, folder / name / Path(file).name)
        if not (folder / name).exists():
            sys.exit(f"the package {name} has no licence text")
    (folder / "PACKAGES").write_text("".join(lines))
