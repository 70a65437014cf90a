exports_files([
    ".clang-tidy",
    "LICENSE",
    "README.md",
    "docs/operators.md",
    "pyproject.toml",
])
