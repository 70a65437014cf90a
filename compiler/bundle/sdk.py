"""Lays out the SDK, which third_party/sdk.BUILD describes.

Usage: sdk.py FOLDER BUILD_PREFIX FILE...
"""

import sys
from pathlib import Path

from compiler.bundle.bundle import bundle, copy

# A model's library is linked with the C library that the compiler runs on, and
# its constants are folded with that libm. So the machine's own will not do.
_GLIBC = (
    "ld-linux-x86-64.so.2",
    "libc.so.6",
    "libdl.so.2",
    "libm.so.6",
    "libpthread.so.0",
    "librt.so.1",
)


def main() -> None:
    root, prefix, *paths = map(Path, sys.argv[1:])
    bundle({path.name: path for path in paths}, root, prefix)
    for path in paths:
        if path.suffix in (".cc", ".h"):
            copy(path, root / "include/polyloom" / path.name)
    glibc = prefix / "x86_64-conda-linux-gnu/sysroot/lib64"
    for file in (*map(glibc.joinpath, _GLIBC), prefix / "lib/libgcc_s.so.1"):
        copy(file, root / "system" / file.name).chmod(0o755)


if __name__ == "__main__":
    main()
