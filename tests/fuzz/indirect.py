"""Loops that reach their elements through memory: tables of rows, lists of
indices and sparse rows. Complex numbers are among their elements."""

from tests.fuzz.nest import Array, Nest, block, needed, untested


class Indirect:
    """Only the first array is multiplied, so whole numbers stay small."""

    def __init__(self, nest: Nest) -> None:
        self._nest = nest
        self._arrays = nest.start_with_squares()
        self._type = nest.element
        self._declare()
        kinds = [self._rows, self._rows, self._gathers, self._sparse]
        if nest.is_float:
            kinds.append(self._complex)
            x, y = (nest.at(array, "00") for array in self._arrays[:2])
            nest.helpers.append("#include <complex.h>")
            nest.prologue.append(
                f"{self._type} complex *pairs = (void*)&{x}, "
                f"*sums = (void*)&{y};"
            )
        for _ in range(nest.random.randint(1, 2)):
            nest.body += nest.random.choice(kinds)()

    def _row(self, array: Array) -> str:
        """Rows in order or not, which may repeat or overlap."""
        row, column = self._nest.random.choice(
            [("r", "0")] * 4
            + [
                ("w - 1 - r", "0"),
                ("r * 7 % w", "r % 3"),
                ("r / 2", "0"),
                ("r == n / 2 ? 0 : r", "0"),
                ("0", "r / 2"),
            ]
        )
        return f"&{self._nest.at(array, [f'({row})', column])}"

    def _declare(self) -> None:
        nest, (first, second, third) = self._nest, self._arrays
        shared = nest.random.choice([second, third, third])
        index = nest.pick("int", "long", "unsigned", "short")
        length = nest.pick("r % 5", "r * 31 % (m + 1)", "m")
        picked = nest.pick("r", "r * 5 % w", "w - 1 - r", "r % 3")
        nest.prologue += untested(
            [
                f"{self._type} *table[3 * w], **in = table;",
                f"{self._type} **out = in + w, **other = out + w;",
                f"{index} pick[w];",
                "int start[w + 1], column[w * w];",
                "start[0] = 0;",
                *block(
                    "for (volatile int r = 0; r < w; r = r + 1)",
                    [
                        f"in[r] = {self._row(first)};",
                        f"out[r] = {self._row(second)};",
                        f"other[r] = {self._row(shared)};",
                        f"pick[r] = {picked};",
                        f"start[r + 1] = start[r] + {length};",
                        "for (int s = 0; s < w; s++)",
                        "  column[r * w + s] = r * s % w;",
                    ],
                ),
            ]
        )

    def _over_rows(self, body: list[str]) -> list[str]:
        return self._nest.loop("i", "0", "n", body)

    def _rows(self) -> list[str]:
        nest = self._nest
        statements = [
            ["out[i][j] = in[i][j] - in[i + 1][j + 1];"],
            ["out[i][j] = in[j][i];"],
            ["out[i + 1][j] = other[i][j] + in[i][j];"],
            ["other[i][j] = out[i][j + 1] - 1;"],
            ["if (out[i][j] > 0) out[i][j] -= 2;"],
            ["out[i][0] += in[i][j];"],
            [*needed(f"{self._type}* row = out[i];"), "row[j] -= in[0][j];"],
            nest.loop("k", "0", "p / 4", ["out[i][j] += in[i][k] * in[k][j];"]),
        ]
        body = nest.random.choice(statements)
        return self._over_rows(nest.loop("j", "0", "m", body))

    def _gathers(self) -> list[str]:
        nest, (first, second, third) = self._nest, self._arrays
        source = nest.random.choice([first, first, second])
        subscripts = nest.random.choice(
            [
                ["i", "pick[j]"],
                ["pick[i]", "j"],
                ["pick[i]", "pick[j + 1]"],
                ["i", "pick[pick[j]]"],
                ["i", "column[i * w + j]"],
            ]
        )
        place = nest.random.choice([["i", "j"]] * 3 + [["pick[i]", "j"]])
        target = nest.at(nest.random.choice([second, third]), place)
        guard = nest.pick("", "", "if (j > i) ", "if (pick[j] > 2) ")
        statement = f"{guard}{target} = {nest.at(source, subscripts)} + 1;"
        return self._over_rows(nest.loop("j", "0", "m", [statement]))

    def _sparse(self) -> list[str]:
        nest, (first, second, _) = self._nest, self._arrays
        values = f"(&{nest.at(first, '00')})[k]"
        term = f"{values} * {nest.at(first, ['1', 'column[k]'])}"
        result = nest.at(
            second, [nest.pick("0", "i"), nest.pick("i", "i", "0")]
        )
        if nest.chance(0.5):
            row = nest.loop(
                "k", "start[i]", "start[i + 1]", [f"sum += {term};"]
            )
            zero = needed(f"{self._type} sum = 0;")
            return self._over_rows([*zero, *row, f"{result} = sum;"])
        row = nest.loop(
            "k", "start[i]", "start[i + 1]", [f"{result} += {term};"]
        )
        return self._over_rows(row)

    def _complex(self) -> list[str]:
        nest = self._nest
        suffix = "f" if self._type == "float" else ""
        start = (
            f"{self._type} complex *x = pairs + i * (m + 2), "
            "*y = sums + i * (m + 1);"
        )
        statement = nest.pick(
            "y[j] += x[j] - 2 * x[j + 1];",
            f"y[j] = conj{suffix}(y[j]) + cimag{suffix}(x[j]);",
            f"y[j] = creal{suffix}(x[j]) > 0 ? -x[j] : y[j + 1];",
            "y[j + 1] = y[j] + x[j];",
            "y[0] -= x[j];",
            "if (x[j] != y[j]) y[j] = 1;",
        )
        loop = nest.loop("j", "0", "m", [statement])
        return self._over_rows([*needed(start), *loop])
