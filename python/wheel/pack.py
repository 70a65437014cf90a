"""Packs the wheel.

Usage: pack.py WHEEL BUILD_PREFIX FILE...
"""

import os
import sys
import tempfile
import tomllib
from pathlib import Path

from wheel.wheelfile import WheelFile

from compiler.bundle import licences
from compiler.bundle.bundle import bundle, copy


def _lay_out(files: dict[str, Path], root: Path, prefix: Path) -> list[str]:
    """Returns the names of the libraries that were taken from `prefix`."""
    copy(files["polyloom_command.py"], root / "polyloom_command.py")
    for name, file in files.items():
        if file.parent.name == "polyloom" and not name.endswith(".so"):
            copy(file, root / "polyloom" / name)
    return bundle(files, root / "polyloom", prefix)


def _describe(
    files: dict[str, Path], root: Path, wheel: Path, notices: Path
) -> None:
    project = tomllib.loads(files["pyproject.toml"].read_text())["project"]
    release = f"{project['name']}-{project['version']}"
    if not wheel.name.startswith(f"{release}-"):
        sys.exit(f"{wheel.name} is not named after {release} of pyproject.toml")
    folder = root / f"{release}.dist-info"
    copy(files["entry_points.txt"], folder / "entry_points.txt")
    copy(files["LICENSE"], folder / "licenses/LICENSE")
    texts = folder / "licenses"
    notices.rename(texts / "bundled")
    metadata = [
        "Metadata-Version: 2.4",
        f"Name: {project['name']}",
        f"Version: {project['version']}",
        f"Summary: {project['description']}",
        f"License-Expression: {project['license']}",
        *(
            f"License-File: {file.relative_to(texts)}"
            for file in sorted(filter(Path.is_file, texts.rglob("*")))
        ),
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
    others = [Path(x.read_text()) for x in paths if x.name == "prefix.txt"]
    os.environ["SOURCE_DATE_EPOCH"] = "0"  # Equal inputs give equal bytes.
    with tempfile.TemporaryDirectory() as root:
        libraries = _lay_out(files, Path(root), prefix)
        notices = Path(root, "notices")
        licences.collect([prefix, *others], libraries, notices)
        _describe(files, Path(root), wheel, notices)
        with WheelFile(wheel, "w") as archive:
            archive.write_files(root)


if __name__ == "__main__":
    main()
