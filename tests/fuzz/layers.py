"""Random programs of one or two large layers, which reach the fast paths."""

import math
from collections.abc import Sequence

import torch

from tests.fuzz.tensor_draft import Draft, Operand, UnsuitableError, require
from tests.fuzz.tensor_program import INPUT_BOUND, Program, Shape

_Size = int | str

# Multiply-adds in a layer, at the largest n.
_MUCH_WORK = 1_000_000
_MOST_WORK = 300_000_000
_CONVOLUTION_BACKWARD = "torch.ops.aten.convolution_backward"
_ATTENTION = "torch.ops.aten._scaled_dot_product_flash_attention_for_cpu"


def _size(d: Draft, most: int) -> int:
    """Thin, around a multiple of a tile, or anything."""
    anything: int = round(most ** d.random.uniform(0.4, 1))
    tile = d.pick(8, 16, 48, 64, 256)
    tiles = math.ceil(anything / tile) * tile + d.pick(-1, 0, 0, 1)
    return min(d.pick(d.random.randint(1, 7), anything, tiles, tiles), most)


def _sizes(d: Draft, *most: int, may_vary: Sequence[int]) -> list[_Size]:
    """If n is symbolic, it stands at one or two of the places `may_vary`."""
    sizes: list[_Size] = [_size(d, x) for x in most]
    for _ in range(d.pick(1, 1, 1, 2) if len(d.sizes) > 1 else 0):
        sizes[d.pick(*may_vary)] = "n"
    return sizes


def _largest(d: Draft, *sizes: _Size) -> int:
    return math.prod(x if isinstance(x, int) else max(d.sizes) for x in sizes)


def _require_suitable(d: Draft, work: int) -> None:
    require(work <= _MOST_WORK and (work >= _MUCH_WORK or d.chance(0.1)))


def _matrix(d: Draft, shape: Shape, dtype: torch.dtype) -> Operand:
    """Perhaps stored transposed. The first is no weight."""
    may_be_weight = bool(d.operands)
    if d.chance(0.6):
        return d.input(shape, dtype, may_be_weight)
    x = d.input((*shape[:-2], shape[-1], shape[-2]), dtype, may_be_weight)
    return d.step(f"{x}.mT", x.bound, [x])


def _prologue(d: Draft, x: Operand) -> Operand:
    if d.chance(0.75):
        return x
    code = d.pick(f"{x}.relu()", f"{x} + 1", f"{x}.tril()")
    return d.step(code, x.bound + 1, [x])


def _epilogue(d: Draft, x: Operand, bias: Shape) -> Operand:
    for _ in range(d.pick(0, 1, 1, 2)):
        if d.chance(0.4):
            x = d.step(f"{x}.relu()", x.bound, [x])
        else:
            y = d.input(d.pick(bias, x.value.shape or bias), x.dtype)
            x = d.step(f"{x} + {y}", x.bound + y.bound, [x])
    return x


def _storage(d: Draft) -> list[torch.dtype]:
    """The narrow types of activations and of weights, if any."""
    if d.chance(0.55):
        return []
    codes = [d.pick(torch.int8, torch.uint8) for _ in range(2)]
    halves = [d.pick(torch.bfloat16, torch.bfloat16, torch.float16)] * 2
    first = d.pick(torch.float32, halves[0])
    return d.pick(codes, codes, halves, [first, d.pick(codes[1], halves[1])])


def _widened(d: Draft, x: Operand, stored: torch.dtype, terms: int) -> Operand:
    """Through `stored` to float32. `terms` is the first axis to be summed."""
    bound = min(x.bound, 2 * INPUT_BOUND)
    if x.dtype != stored:
        x = d.step(f"({x}.abs() % {bound + 1}).to({stored})", bound, [x])
    x = d.step(f"{x}.float()", bound, [x])
    if stored.is_floating_point:
        return x
    whole = x.shape
    for sign in "-*":
        if d.chance(0.3):
            continue
        other = str(d.pick(1, 2, 3))
        # For each output channel, or for each group of its terms too.
        kept = terms + d.pick(-1, 1)
        if d.chance(0.5) and 0 <= kept < x.rank:
            shape: list[_Size] = [1] * x.rank
            shape[kept] = whole[kept]
            group, size = d.pick(4, 32), whole[terms]
            repeats = ""
            if isinstance(size, int) and size % group == 0 and d.chance(0.4):
                shape[terms] = size // group
                repeats = f".repeat_interleave({group}, {terms})"
            other = f"{d.input(tuple(shape), stored)}{repeats}.float()"
        bound = bound + INPUT_BOUND if sign == "-" else bound * INPUT_BOUND
        x = d.step(f"{x} {sign} {other}", bound, [x])
    return x


def _products(d: Draft) -> None:
    storage = _storage(d)
    dtype = d.pick(*[torch.float32] * 6, torch.float64, torch.int32)
    types = [d.pick(x, x, torch.float32) for x in storage] or [dtype] * 2
    batch, rows, terms, columns = _sizes(
        d, 24, 3000, 20000, 5000, may_vary=[0, 1, 1, 1, 2, 3]
    )
    batches = (batch,) if batch == "n" or d.chance(0.3) else ()
    x = _prologue(d, _matrix(d, (*batches, rows, terms), types[0]))
    for _ in range(d.pick(1, 1, 2)):
        _require_suitable(d, _largest(d, *batches, rows, terms, columns))
        y = _matrix(d, (*d.pick((), batches), terms, columns), types[1])
        y = _prologue(d, y)
        if storage:
            x = _widened(d, x, storage[0], x.rank - 1)
            y = _widened(d, y, storage[1], y.rank - 2)
        x = d.step(f"{x} @ {y}", x.bound * y.bound * x.most(-1), [x, y])
        x = _epilogue(d, x, (columns,))
        terms, columns = columns, _size(d, 1000)


def _filters(d: Draft, shape: Shape) -> Operand:
    weight = d.input(shape, torch.float32)
    if shape[2:] != (3, 3) or d.chance(0.3):
        return weight
    # Winograd leaves out filters of whole numbers.
    return d.step(f"{weight} + 0.3", weight.bound + 1, [weight], rounds=True)


def _convolutions(d: Draft) -> None:
    shape = _sizes(d, 9, 512, 120, 120, may_vary=[0, 0, 2, 3])
    storage = _storage(d)
    dtype = d.pick(torch.float32, *storage[:1])
    x = d.input(tuple(shape), dtype, may_be_weight=False)
    if d.chance(0.2):
        code = f"{x}.contiguous(memory_format=torch.channels_last)"
        x = d.step(code, x.bound, [x])
    for layers_left in reversed(range(d.pick(1, 1, 2, 3))):
        channels = x.fixed(1)
        groups, stride, dilation, taps = 1, 1, 1, (3, 3)
        if d.chance(0.7):
            groups = d.pick(1, 1, 1, 2, channels)
            stride, dilation = d.pick(1, 1, 2, 2, 3), d.pick(1, 1, 1, 2)
            taps = d.pick((1, 1), (1, 1), (3, 3), (3, 3), (7, 7), (1, 5))
        require(channels % groups == 0)
        filters = groups * (1 if groups == channels else _size(d, 384))
        padding = [dilation * (t // 2) * d.pick(1, 1, 1, 0) for t in taps]
        terms = channels // groups * math.prod(taps)
        _require_suitable(d, x.most(0, 2, 3) * terms * filters // stride**2)
        filter_shape = (filters, channels // groups, *taps)
        if storage:
            x = _widened(d, x, storage[0], 1)
            stored = d.input(filter_shape, storage[1])
            weight = _widened(d, stored, storage[1], 1)
        else:
            weight = _filters(d, filter_shape)
        window = f"{[stride] * 2}, {padding}, {[dilation] * 2}"
        code = f"F.conv2d({x}, {weight}, None, {window}, {groups})"
        y = d.step(code, x.bound * weight.bound * terms, [x, weight])
        if not layers_left and d.chance(0.3):
            require(not y.contents.is_rounded)
            gradient = d.step(f"{y} % 3", 3, [y])
            for i, count in enumerate([weight.most(0, 2, 3), y.most(0, 2, 3)]):
                d.step(
                    f"{_CONVOLUTION_BACKWARD}({gradient}, {x}, {weight}, None, "
                    f"{window}, False, [0, 0], {groups}, "
                    f"{[i == 0, i == 1, False]})[{i}]",
                    3 * (weight, x)[i].bound * count,
                    [],
                )
            return
        x = _epilogue(d, y, (filters, 1, 1))
        if layers_left:
            bound = x.bound if x.contents.is_rounded else 3
            x = d.step(f"{x}.clamp(0, 3)", bound, [x])


def _masking(d: Draft, batch: _Size, queries: _Size, key: Operand) -> str:
    keys = key.shape[-2]
    if d.chance(0.5):
        return f"is_causal={d.chance(0.5)}"
    if d.chance(0.6):
        shape = d.pick((queries, keys), (batch, 1, 1, keys))
        return f"attn_mask={d.input(shape, d.pick(torch.bool, key.dtype))}"
    # The filled part of a cache.
    part = d.input((queries, 1), torch.uint8, may_be_weight=False)
    count = f"{key}.shape[-2]"
    return f"attn_mask=torch.arange({count}) <= {part}.long() * {count} // 4"


def _attention(d: Draft) -> None:
    batch, queries, keys = _sizes(d, 3, 700, 6000, may_vary=[0, 1, 2, 2])
    if d.chance(0.4) and (keys != "n" or queries == "n"):
        keys = queries
    heads, group = d.pick(1, 2, 3), d.pick(1, 1, 1, 4)
    features = d.pick(32, 64, 64, 128, _size(d, 300))
    work = _largest(d, batch, heads, group, queries, keys, max(features, 32))
    _require_suitable(d, 2 * work)
    dtype = torch.float32
    query = d.input((batch, heads * group, queries, features), dtype, False)
    key = d.input((batch, heads, keys, features), dtype)
    if group == 1 and d.chance(0.3):
        value, gradient = d.input(key.shape, dtype), d.input(query.shape, dtype)
        operands, rest = f"{query}, {key}, {value}", f"0.0, {d.chance(0.5)}"
        results = f"*{_ATTENTION}({operands}, {rest})"
        code = (
            f"{_ATTENTION}_backward({gradient}, {operands}, {results}, {rest})"
        )
        d.step(f"torch.cat({code}, 2)", 1000, [], rounds=True)
        return
    value = d.input((batch, heads, keys, d.pick(features, features, 24)), dtype)
    d.step(
        f"F.scaled_dot_product_attention({query}, {key}, {value}, "
        f"{_masking(d, batch, queries, key)}, enable_gqa={group > 1})",
        4 * INPUT_BOUND,
        [],
        rounds=True,
    )


def generate(seed: int) -> Program:
    """Returns the same program for the same seed."""
    d = Draft(seed, is_large=True)
    layers = d.pick(_products, _products, _convolutions, _attention)
    while True:
        try:
            layers(d)
            return d.finish()
        except UnsuitableError:
            d.operands.clear()
