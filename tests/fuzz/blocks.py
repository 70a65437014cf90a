"""Loops over blocks of memory: work rows, memset and memcpy, sizes that are
products of others, and planes behind two tables of pointers."""

from tests.fuzz.nest import Nest, block, needed, untested

_ROWS_IN_PLANE = 4


class Blocks:
    """Nothing writes the first array, so whole numbers stay small."""

    def __init__(self, nest: Nest) -> None:
        self._nest = nest
        self._arrays = nest.start_with_squares()
        self._type = nest.element
        nest.helpers.append("#include <string.h>")
        kinds = [self._work_row, self._work_row, self._heads, self._planes]
        nest.body += nest.random.choice(kinds)()

    def _work_row(self) -> list[str]:
        nest, (first, second, third) = self._nest, self._arrays
        in_third = f"{self._type}* row = &{nest.at(third, '10')};"
        declared = [f"{self._type} row[{x}];" for x in ("w", "m + 2", "500")]
        nest.prologue.append(nest.pick(in_third, *declared))
        size = nest.pick(f"sizeof({self._type})", "sizeof *row")
        fill = nest.random.choice(
            [
                [f"memset(row, 0, (m + 1) * {size});"],
                [f"memcpy(row, &{nest.at(first, 'i1')}, {size} * (m + 1));"],
                nest.loop("j", "0", "m + 1", ["row[j] = i - j;"]),
            ]
        )
        x = nest.at(first, nest.pick("ij", "ij", "ji"))
        target = nest.at(second, nest.pick("ij", "ij", "ji"))
        uses = [
            f"row[j] += {x};",
            f"row[j + 1] = row[j] > 9 ? {x} : row[j] + {x};",
            f"{target} = row[j] + row[j + 1];",
            f"{target} -= row[m - j];",
        ]
        body = needed(*fill)
        for use in nest.random.choices(uses, k=nest.random.randint(1, 3)):
            body += nest.loop("j", "0", "m", [use])
        to = "&" + nest.at(second, ["i", nest.pick("0", "1", "i")])
        if nest.chance(0.6):
            copy, clear = f"memcpy({to}, row", f"memset({to}, 0"
            body.append(f"{nest.pick(copy, copy, clear)}, m / 2 * {size});")
        return nest.loop("i", "0", "n", body)

    def _heads(self) -> list[str]:
        nest, (first, second, _) = self._nest, self._arrays
        width = nest.pick("m", "m / 2 / heads * heads", "m / heads * heads")
        nest.prologue += [
            f"int heads = p % 5 + 1, width = {width}, head = width / heads;",
            f"int stride = {nest.pick('2 * width', 'width + width + 3')};",
            f"{self._type} *in = &{nest.at(first, '00')};",
            f"{self._type} *out = &{nest.at(second, '00')};",
        ]

        def element(array: str, *rows: str) -> str:
            part = nest.pick("", " + width")
            return f"{array}[{nest.pick(*rows)} * stride + h * head + k{part}]"

        x, y = element("in", "i"), element("in", "i", "j")
        statement = nest.pick(
            f"{element('out', 'i', 'j')} += {x} * {y};",
            f"{element('out', 'i')} = {element('out', 'j')} > 9 ? 0 : {y};",
            f"out[(i * heads + h) * 8 + j] += {x} - {y};",
        )
        body = nest.loop("k", "0", "head", [statement])
        body = nest.loop("j", "0", nest.pick("8", "p % 8"), body)
        return nest.loop("i", "0", "n", nest.loop("h", "0", "heads", body))

    def _planes(self) -> list[str]:
        nest, (first, second, _) = self._nest, self._arrays
        count = _ROWS_IN_PLANE
        row = nest.pick("r", "r", "w - 1 - r", "r % 7")
        nest.prologue += untested(
            [
                f"{self._type} *rows[2 * w], **planes[2 * w];",
                f"{self._type} ***in = planes, ***out = planes + w;",
                *block(
                    "for (volatile int r = 0; r < w; r = r + 1)",
                    [
                        f"rows[r] = &{nest.at(first, 'r0')};",
                        f"rows[w + r] = &{nest.at(second, [row, '0'])};",
                        f"in[r] = rows + r % (w - {count});",
                        f"out[r] = rows + w + r * {count} % (w - {count});",
                    ],
                ),
            ]
        )

        def element(array: str) -> str:
            plane = nest.pick("i", "2 * i", "2 * i + 1", "3 * i + 2")
            return f"{array}[{plane}][{nest.pick('j', '2 * j', 'j + 1')}][k]"

        other = element(nest.pick("in", "in", "out"))
        statement = f"{element('out')} = {element('in')} - {other};"
        body = nest.loop("j", "0", "2", nest.loop("k", "0", "m", [statement]))
        return nest.loop("i", "0", "n / 8", body)
