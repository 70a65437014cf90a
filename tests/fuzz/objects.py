"""Loops in C++: over the standard library's sequences, and through methods."""

from tests.fuzz.nest import Nest, block, needed, untested

_HEADERS = "algorithm", "array", "cmath", "span", "vector"
_SEQUENCES = "vector", "span", "array", "field.cells", "alias"


class Objects:
    """Only `input` is added up, so whole numbers stay small."""

    def __init__(self, nest: Nest) -> None:
        self._nest = nest
        nest.use_cpp()
        nest.element = nest.pick("int", "float", "double")
        nest.choose_sizes(200)
        self._type = nest.element
        for _ in range(4):
            nest.array("ww")
        self._declare()
        kinds = [self._range, self._counted, self._grid]
        for _ in range(nest.random.randint(1, 3)):
            nest.body += nest.random.choice(kinds)()

    def _declare(self) -> None:
        nest, kind = self._nest, self._type
        nest.helpers += [
            *(f"#include <{header}>" for header in _HEADERS),
            f"struct {nest.name}_field {{",
            f"  {kind}& operator()(int i, int j) {{",
            "    return cells[i * width + j];",
            "  }",
            "  int columns() const { return width; }",
            f"  std::vector<{kind}> cells;",
            "  int width;",
            "};",
        ]
        nest.prologue += [
            f"const std::vector<{kind}> input(a, a + w * w);",
            f"std::vector<{kind}> vector(b, b + n * m);",
            f"std::span<{kind}> span({nest.pick('c', 'c + 1')}, n * p);",
            f"std::array<{kind}, 500> array{{}};",
            f"{nest.name}_field field{{{{b, b + n * m}}, m}};",
            f"auto& alias = {nest.pick('vector', 'field.cells', 'span')};",
            f"std::vector rows(n, std::vector<{kind}>(m + 1, 1));",
            f"{kind} total = 0;",
        ]
        nest.epilogue += untested(
            [
                "std::ranges::copy(vector, b);",
                "std::ranges::copy(field.cells, b + n * m);",
                "d = std::ranges::copy(array, d).out;",
                "*d++ = total;",
                "for (auto& row : rows) d = std::ranges::copy(row, d).out;",
            ]
        )

    def _statement(self, target: str, x: str, y: str) -> str:
        """`x` is from the input."""
        return self._nest.pick(
            f"{target} = {y} + {x};",
            f"{target} -= {x};",
            f"{target} = std::max({y}, {x});",
            f"{target} = std::min<{self._type}>({y}, 2) - std::abs({x});",
            f"{target} = std::clamp<{self._type}>({y} + {x}, -2, 3);",
            f"if ({x} < {y}) {target} = {x};",
            f"total += {x};",
            f"total = std::max(total, {y});",
        )

    def _range(self) -> list[str]:
        nest = self._nest
        sequence = nest.pick(*_SEQUENCES)
        element = nest.pick("auto&", f"{self._type}&", "auto&&", self._type)
        other = nest.pick("x", f"{sequence}[0]", f"{sequence}.back()")
        statement = self._statement("x", "input[p]", other)
        return block(f"for ({element} x : {sequence})", [statement])

    def _counted(self) -> list[str]:
        nest = self._nest
        first, second = nest.pick(*_SEQUENCES), nest.pick(*_SEQUENCES)
        header = (
            f"for (std::size_t k = 0; k + 1 < {first}.size() && "
            f"k + 1 < {second}.size(); ++k)"
        )
        target = f"{first}[{nest.pick('k', 'k + 1')}]"
        other = f"{second}{nest.pick('', '.data()')}[{nest.pick('k', 'k + 1')}]"
        return block(header, [self._statement(target, "input[k]", other)])

    def _grid(self) -> list[str]:
        nest = self._nest
        cells = "field(i, j)", "rows[i][j]", "row[j + 1]", "vector[i * m + j]"
        statement = self._statement(
            nest.pick(*cells), "input[i * w + j]", nest.pick(*cells)
        )
        width = nest.pick("m", "field.columns()")
        row = needed("auto& row = rows[i];")
        return nest.loop(
            "i", "0", "n", [*row, *nest.loop("j", "0", width, [statement])]
        )
