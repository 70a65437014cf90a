"""Random tensor programs: the kinds of steps, and how they are mixed."""

from collections.abc import Callable

import torch

from tests.fuzz.tensor_draft import Draft, Operand, UnsuitableError, require
from tests.fuzz.tensor_program import INPUT_BOUND, Program, Shape

_SIZES = (0, 1, 1, 2, 2, 3, 3, 4, 5, 6, 7, 8, 8, 13, 16, 17, 31, 64, 101)
_FEATURES = (1, 3, 8, 16, 17, 24, 32, 48, 64, 67, 96, 144)
_DTYPES = (
    *(torch.float32,) * 8,
    *(torch.float64, torch.float16, torch.bfloat16),
    *(torch.int64, torch.int32, torch.int8, torch.uint8, torch.bool),
)


def _is_float(x: Operand) -> bool:
    return x.dtype in (torch.float32, torch.float64)


def _is_image(x: Operand) -> bool:
    return _is_float(x) and x.rank == 4


def _small(d: Draft, x: Operand, bound: float = 8) -> Operand:
    """`x`, or numbers that follow from it and leave room to grow."""
    if x.bound <= bound:
        return x
    if x.contents.is_rounded:
        # Its error does not shrink along, so nor may the bound.
        raise UnsuitableError
    return d.step(d.pick(f"{x} % 7 - 3", f"{x}.fmod(4)"), 3, [x])


def _partner(d: Draft, x: Operand, dtype: torch.dtype) -> Operand:
    """An operand that broadcasts with `x`."""
    if d.chance(0.5):
        shape = x.value.shape
        return d.operand(lambda y: y.value.shape == shape, rounded=True)
    kept = x.shape[d.random.randint(0, x.rank) if d.chance(0.5) else 0 :]
    return d.input(tuple(1 if d.chance(0.2) else s for s in kept), dtype)


def _view(d: Draft) -> None:
    x = d.operand(rounded=True)
    a, b = d.axis(x), d.axis(x)
    order = d.random.sample(range(x.rank), x.rank)
    part = d.pick("1:", ":-1", "::2", "1::3", "2:5", "-3:", ":1", "0", "-1")
    factor = d.pick(2, 3, 4, 8)
    code = d.pick(
        f"transpose({a}, {b})",
        f"permute({order})",
        f"flatten({min(a, b)}, {max(a, b)})",
        f"unflatten({a}, ({factor}, -1))",
        f"reshape(-1, {factor})",
        f"unsqueeze({a})",
        f"unsqueeze({a}).expand({'-1, ' * a}{factor}{', -1' * (x.rank - a)})",
        f"diagonal({d.pick(-1, 0, 1)}, {a}, {b})",
        f"chunk(2, {a})[{d.pick(0, 1)}]",
        f"unfold({a}, {factor}, {d.pick(1, 2)}).clone()",
        "contiguous()",
        "",
        "",
    )
    d.step(f"{x}.{code}" if code else f"{x}[{':, ' * a}{part}]", x.bound, [x])


def _rearrange(d: Draft) -> None:
    x = d.operand(rounded=True)
    a = d.axis(x)
    amounts = [d.pick(-1, 0, 1, 2) for _ in range(2 * d.pick(1, 2))]
    code = d.pick(
        f"{x}.flip({a})",
        f"{x}.roll({d.pick(-2, 1, 5)}, {a})",
        f"{x}.{d.pick('tril', 'triu')}({d.pick(-1, 0, 2)})",
        f"{x}.repeat({[d.pick(1, 1, 2) for _ in range(x.rank)]})",
        f"F.pad({x}, {amounts}, value={d.pick(0, 1)})",
        f"F.pad({x}, {amounts}, {d.pick('reflect', 'replicate')!r})",
    )
    d.step(code, max(x.bound, 1), [x])


def _join(d: Draft) -> None:
    x = d.operand(rounded=True)
    y = _partner(d, x, x.dtype)
    code = f"torch.{d.pick('cat', 'stack')}([{x}, {y}], {d.axis(x)})"
    d.step(code, max(x.bound, y.bound), [x, y])


def _unary(d: Draft) -> None:
    x = d.operand(rounded=True)
    code = d.pick("{}.relu()", "{}.relu()", "-{}", "{}.abs()", "{} + 1")
    d.step(d.pick(code, "{}.clamp(0, 6)").format(x), max(x.bound + 1, 6), [x])


def _binary(d: Draft) -> None:
    x = d.operand(rounded=True)
    y = _partner(d, x, d.pick(x.dtype, x.dtype, *_DTYPES[-9:]))
    if d.chance(0.3):
        d.step(f"{x} * {y}", 2 * x.bound * y.bound, [x, y])
        return
    code = d.pick("{} + {}", "{} - {}", "torch.maximum({}, {})")
    d.step(code.format(x, y), x.bound + y.bound, [x, y])


def _decide(d: Draft) -> None:
    """Steps in which the least rounding would change the whole result."""
    x = d.operand()
    y = _partner(d, x, x.dtype)
    require(not y.contents.is_rounded)
    test = f"{x} {d.pick('<', '>=', '==', '!=')} {y}"
    code = d.pick(
        test,
        f"torch.where({test}, {x}, {y})",
        f"{x}.masked_fill({test}, 1)",
        f"{x} // {d.pick(2, 3)}",
        f"{x}.sign()",
    )
    d.step(code, max(x.bound, y.bound, 1), [x, y])


def _cast(d: Draft) -> None:
    x, dtype = d.operand(), d.pick(*_DTYPES)
    # A float outside an integer's range has no defined conversion.
    if dtype in (torch.int8, torch.uint8):
        d.step(f"{x}.long().to({dtype})", min(x.bound, 128), [x])
    else:
        d.step(f"{x}.to({dtype})", x.bound, [x])


def _reduce(d: Draft) -> None:
    x = d.operand(rounded=True)
    axes = d.random.sample(range(x.rank), min(x.rank, d.pick(1, 1, 2, 3)))
    arguments = f"{axes}, keepdim={d.chance(0.5)}"
    kind = d.pick("sum", "sum", "sum", "amax", "amin", "mean")
    is_mean = kind == "mean"
    require(not is_mean or all(x.least(a) for a in axes))
    bound = x.bound * (x.most(*axes) if kind == "sum" else 1)
    d.step(f"{x}.{kind}({arguments})", bound, [x], rounds=is_mean)


def _along_axis(d: Draft) -> None:
    x = d.operand()
    a = d.axis(x)
    code = d.pick("cumsum({})", "argmax({})", "sort({})[0]", "any({})")
    d.step(f"{x}.{code.format(a)}", max(x.bound, 1) * x.most(a), [x])


def _positions(d: Draft, x: Operand, axis: int, shape: Shape) -> Operand:
    require(x.least(axis) > 0)
    drawn = d.input(shape, torch.int64)
    return d.step(f"{drawn} % {x}.shape[{axis}]", x.most(axis), [drawn])


def _gather(d: Draft) -> None:
    x = d.operand(rounded=True)
    a = d.axis(x)
    if d.chance(0.5):
        code = f"{x}.gather({a}, {_positions(d, x, a, x.shape)})"
    else:
        code = f"{x}[{':, ' * a}{_positions(d, x, a, (d.pick(*_SIZES),))}]"
    d.step(code, x.bound, [x])


def _scatter(d: Draft) -> None:
    x = d.operand()
    a = d.axis(x)
    at, terms = _positions(d, x, a, x.shape), d.input(x.shape, x.dtype)
    bound = x.bound + INPUT_BOUND * x.most(a)
    d.step(f"{x}.scatter_add({a}, {at}, {terms})", bound, [x])


def _write(d: Draft) -> None:
    x = d.operand()
    y = _partner(d, x, x.dtype)
    require(not y.contents.is_rounded)
    # PyTorch does not define a write whose source overlaps its target.
    source = f"{y}.clone()" if y.contents is x.contents else str(y)
    code = d.pick(
        f"add_({source})",
        f"copy_({source})",
        f"masked_fill_({y} > 0, 1)",
        "fill_(1)",
        "relu_()",
        "neg_()",
    )
    d.write(f"{x}.{code}", x, x.bound + y.bound + 1)


def _product(d: Draft) -> None:
    x = d.operand(lambda x: x.rank > 0 and x.dtype != torch.bool, rounded=True)
    x = x if x.contents.is_rounded else _small(d, x)
    terms, columns = x.shape[-1], d.pick(*_SIZES, *_FEATURES)
    y = x
    if d.chance(0.15):
        require(not x.contents.is_rounded)
        code = d.pick(f"{x} @ {x}.mT", f"{x}.mT @ {x}")
    elif d.chance(0.5):
        y = d.input((columns, terms), x.dtype)
        code = f"F.linear({x}, {y}, {d.input((columns,), x.dtype)})"
    else:
        batch = d.pick((), x.shape[:-2])
        y = d.input((*batch, terms, columns), x.dtype)
        code = d.pick("{} @ {}", "torch.einsum('...ik,...kj->...ji', {}, {})")
        code = code.format(x, y)
    most = max(x.most(a) for a in range(-min(x.rank, 2), 0))
    d.step(code, x.bound * y.bound * most + INPUT_BOUND, [x, y])


def _convolve(d: Draft) -> None:
    x = d.operand(_is_image, rounded=True)
    x = x if x.contents.is_rounded else _small(d, x)
    channels = x.fixed(1)
    groups = d.pick(1, 1, 1, 1, 2, channels, channels)
    require(channels > 0 and channels % groups == 0)
    filters = groups * (1 if groups == channels > 1 else d.pick(*_FEATURES))
    window = d.pick((1, 1), (1, 1), (3, 3), (3, 3), (3, 3), (5, 5), (1, 3))
    weight = d.input((filters, channels // groups, *window), x.dtype)
    bias = d.input((filters,), x.dtype) if d.chance(0.7) else None
    padding = d.pick(0, *[tuple(w // 2 for w in window)] * 3)
    stride, dilation = d.pick(1, 1, 1, 2), d.pick(1, 1, 1, 1, 1, 2)
    d.step(
        f"F.conv2d({x}, {weight}, {bias}, {stride}, {padding}, {dilation}, "
        f"{groups})",
        INPUT_BOUND * (x.bound * weight.most(1, 2, 3) + 1),
        [x],
        rounds=window == (3, 3) and groups < channels,  # Winograd.
    )


def _pool(d: Draft) -> None:
    x = d.operand(_is_image, rounded=True)
    kind = d.pick("max", "max", "avg")
    sizes = f"{d.pick(2, 3)}, {d.pick(1, 2)}, {d.pick(0, 1)}"
    code = f"F.{kind}_pool2d({x}, {sizes}, ceil_mode={d.chance(0.3)})"
    d.step(code, x.bound, [x], rounds=kind == "avg")


def _smooth(d: Draft) -> None:
    x = _small(d, d.operand(_is_float))
    a = d.axis(x)
    require(x.least(a) > 0)
    code, bound = d.pick(
        (f"{x}.softmax({a})", 1),
        (f"{x}.log_softmax({a})", 4 * x.bound + 10),
        (f"F.layer_norm({x}, [{x.fixed(-1)}], eps=1.0)", 2 * x.bound),
        (f"F.gelu({x})", x.bound),
        (f"F.silu({x})", x.bound),
        (f"{x}.tanh()", 1),
    )
    d.step(code, bound, [x], rounds=True)


def _attend(d: Draft) -> None:
    query = _small(d, d.operand(lambda x: _is_float(x) and x.rank > 2))
    *batch, queries, _ = query.shape
    keys, features = d.pick(queries, queries, 7, 64, 300), query.fixed(-1)
    require(features > 0 and (keys == "n" or keys))
    key = d.input((*batch, keys, features), query.dtype)
    value = d.input((*batch, keys, d.pick(features, 16)), query.dtype)
    masking = f"is_causal={d.chance(0.5)}"
    if d.chance(0.4):
        mask = d.input((queries, keys), d.pick(torch.bool, query.dtype))
        masking = f"attn_mask={mask}"
    operands = f"{query}, {key}, {value}"
    code = f"F.scaled_dot_product_attention({operands}, {masking})"
    d.step(code, 4 * INPUT_BOUND, [query], rounds=True)


_Step = Callable[[Draft], None]
_ANY: list[_Step] = [
    *[_view] * 5,
    *[_binary, _write, _reduce, _product] * 3,
    *[_rearrange, _join, _unary, _decide, _cast, _along_axis],
    *[_gather, _scatter, _smooth, _convolve, _pool, _attend],
]
_IMAGES: list[_Step] = [*[_convolve] * 6, _unary, _unary, _binary, _pool, _join]
_SEQUENCES: list[_Step] = [*[_product, _attend, _smooth] * 2, _binary, _view]


def _start(d: Draft) -> list[_Step]:
    """Adds the first input, and returns the steps that suit it."""
    batch: int | str = "n" if len(d.sizes) > 1 else d.pick(1, 1, 2, 3)
    dtype, steps = torch.float32, _ANY
    shape: list[int | str] = [
        d.pick(*_SIZES) for _ in range(d.pick(1, 2, 3, 4))
    ]
    if d.chance(0.2):
        sides = [d.pick(5, 7, 12, 14, 23, 28, 56) for _ in range(2)]
        shape, steps = [batch, d.pick(*_FEATURES), *sides], _IMAGES * 5 + _ANY
    elif d.chance(0.2):
        shape = [d.pick(1, 2), d.pick(1, 16, 37, 128), d.pick(*_FEATURES)]
        steps = _SEQUENCES * 5 + _ANY
    else:
        dtype = d.pick(*_DTYPES)
    if batch == "n" and "n" not in shape:
        shape[d.random.randrange(len(shape))] = "n"
    d.input(tuple(shape), dtype, may_be_weight=False)
    return steps


def generate(seed: int) -> Program:
    """Returns the same program for the same seed."""
    d = Draft(seed)
    steps: list[_Step] = []
    wanted = d.random.randint(3, 12)
    while wanted > 0:
        count = len(d.operands)
        try:
            if steps:
                d.pick(*steps)(d)
                wanted -= 1
            else:
                steps = _start(d)
        except UnsuitableError:
            del d.operands[count:]
    return d.finish()
