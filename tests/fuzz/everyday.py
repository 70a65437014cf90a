"""Loops as application code has them: pointers that move, values that pass
between iterations, structures, calls, and sizes that are read from memory."""

from tests.fuzz.nest import Nest, block, needed

# Each iteration takes at most this many elements of a row.
_MOST_STEP = 2


class Everyday:
    """A loop over rows, which holds loops along them."""

    def __init__(self, nest: Nest) -> None:
        self._nest = nest
        self._arrays = nest.start_with_squares()
        self._type = nest.element
        self._totals = nest.array("w")
        self._declare()
        body = []
        for _ in range(nest.random.randint(1, 3)):
            body += nest.random.choice(
                [self._counted, self._counted, self._moving, self._members]
            )()
        nest.body += nest.loop("i", "0", self._size("n"), body)
        for i, name in enumerate(["best", "place", "count", "last", "older"]):
            if nest.chance(0.7):
                total = nest.at(self._totals, [f"w - {i + 1}"])
                nest.epilogue.append(f"{total} = {name};")

    def _declare(self) -> None:
        nest, kind = self._nest, self._type
        nest.helpers += [
            f"struct {nest.name}_pair {{ {kind} x, y; }};",
            f"static {kind} {nest.name}_clamp({kind} x, {kind} most) {{",
            "  if (x > most) return most;",
            f"  {kind} twice = x + x;",
            "  if (twice < most) { return twice; } else return x;",
            "}",
            f"static void {nest.name}_add({kind}* to, {kind}* from, int n) {{",
            "  while (n-- > 0) *to++ += *from++;",
            "}",
        ]
        maybe = f"n % 2 ? &{nest.at(self._totals, '0')} : 0"
        nest.prologue += [
            "int dims[] = {n, m, p}, *size = dims, place = -7, count = 0;",
            f"{kind} best = 0, last = 1, older = 2, *bias = {maybe};",
            f"struct {nest.name}_pair* pairs = "
            f"(void*)&{nest.at(self._arrays[0], '00')};",
        ]

    def _size(self, name: str) -> str:
        return self._nest.pick(name, name, f"size[{'nmp'.index(name)}]")

    def _input(self, column: str) -> str:
        """Nothing writes it, so that whole numbers stay small."""
        return self._nest.at(self._arrays[0], ["i", column])

    def _output(self, column: str) -> str:
        nest = self._nest
        return nest.at(nest.random.choice(self._arrays[1:]), ["i", column])

    def _statement(self, x: str, y: str, target: str, place: str) -> list[str]:
        nest, kind = self._nest, self._type
        beats = nest.pick("<", ">", ">", ">=")
        statements = [
            [f"{target} = {x} + last;", f"last = {y};"],
            [f"{target} = {x} - older;", "older = last;", f"last = {x};"],
            [f"{target} = last;", f"last = {target} > 1 ? 0 : {x};"],
            [f"if ({x} > {y}) place = {place};"],
            [f"if ({x} > 0) count++;"],
            [f"if ({x} > {y}) best += {x};"],
            block(
                f"if ({x} {beats} best)", [f"best = {x};", f"place = {place};"]
            ),
            block(
                f"if ({x} != {y})",
                [*needed(f"{kind} t = {x} * {y};"), f"{target} += t;"],
            ),
            [f"if ({x} > 0) if ({y} < {x}) {target} -= {y};"],
            [f"{target} = {x} > 1 ? {y} : {x} == 0 ? 5 : {place};"],
            [f"{target} = {nest.name}_clamp({x}, {y});"],
            [f"{target} = bias {nest.pick('', '!= 0')} ? bias[i] : {x};"],
            [f"{target} += ({kind})({place}) + {x};"],
        ]
        return nest.random.choice(statements)

    def _counted(self) -> list[str]:
        nest = self._nest
        is_stepped = nest.chance(0.3)
        column = "k" if is_stepped else "j"
        body = []
        for _ in range(nest.random.randint(1, 2)):
            x, y = self._input("j"), self._input(nest.pick(column, "j + 1"))
            place = nest.pick("j", "2 * j + i", "m - j")
            body += self._statement(x, y, self._output(column), place)
        if is_stepped:
            step = nest.pick("k++;", f"k += {_MOST_STEP};", "k = k + j % 2;")
            body.insert(nest.random.choice([0, len(body)]), step)
        step_of_loop = nest.random.choice([1, 1, 1, -1, 2])
        loop = nest.loop("j", "0", self._size("m"), body, step_of_loop)
        return (
            block("if (1)", [*needed("int k = 1;"), *loop])
            if is_stepped
            else loop
        )

    def _moving(self) -> list[str]:
        nest = self._nest
        source, target = self._input("0"), self._output("1")
        if nest.chance(0.25):
            return [f"{nest.name}_add(&{target}, &{source}, p);"]
        counter = nest.pick("int", "unsigned", "long")
        start = [
            f"{self._type} *from = &{source}, *to = &{target}, *end = to + p;",
            f"{counter} left = p;",
        ]
        header, ending = nest.random.choice(
            [
                ("while (left--)", ["from++, to++;"]),
                ("while (left > 0)", ["from += 2;", "++to;", "left -= 1;"]),
                ("while (to != end)", ["*to++ += *from++;"]),
                ("for (; to < end; to++, from++)", []),
                ("for (int j = 0; j < p; j++, to++)", ["*to -= *++from;"]),
            ]
        )
        body = self._statement("*from", "from[1]", "*to", "(int)(end - to)")
        return block(
            "if (1)",
            [*needed(*start), *block(header, [*body, *needed(*ending)])],
        )

    def _members(self) -> list[str]:
        nest = self._nest
        x, y = nest.pick("pairs[j].x", "pair->x"), "pairs[i + j].y"
        body = [
            *needed(f"struct {nest.name}_pair* pair = pairs + j;"),
            *self._statement(x, y, self._output("j"), "j"),
        ]
        return nest.loop("j", "0", self._size("p"), body)
