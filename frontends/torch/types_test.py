"""Integers and halves, whose results have to be eager's to the last bit."""

import math

import pytest
import torch
from torch.nn import functional as F

from frontends.torch import testing

HALVES = pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])


def through_floats(function, dtype):
    """NumPy's files have no bfloat16."""

    def model(x, y):
        return [z.double() for z in function(x.to(dtype), y.to(dtype), y)]

    return model


@HALVES
def test_halves_round_as_in_eager(path, dtype):
    def f(x, y, wide):
        i = (wide * 3).long().clamp(-3, 3)
        return (
            *(x + y, x * y + x, x / y, x + 0.1234567, 0.1234567 - x),
            *(x * 0.1234567, x / 0.1234567, x % 0.1234567, x * wide[0]),
            *(x + wide[0], x + wide, x + i, x.half() + y.bfloat16(), x**2),
            *(x.round() / 10 == 0.1, x.clamp(-0.3, 0.3), F.leaky_relu(x, 0.3)),
            *(x.div(y, rounding_mode="trunc"), x.addcdiv(y, x, value=3)),
            *((x / 0).nan_to_num(), torch.where(x > y, x, 0.1), x[i], x.amax()),
            *(x.sort().values, x.argmax(), torch.cat([x, y]), x.long()),
            *(torch.full_like(x, 0.1), wide.sum(0, dtype=dtype).isnan()),
        )

    model = through_floats(f, dtype)
    inputs = [torch.randn(200), torch.randn(200)]
    testing.export(model, inputs, path)
    testing.assert_matches(path, model, inputs, rtol=0, atol=0)


@HALVES
def test_halves_round_once(path, dtype):
    """Sums of halves would stall, and the steps of gelu would cancel."""

    def f(x, y, _):
        return (
            *(x.sum(), x.mean(), x.var(), x.cumsum(0), x.softmax(0), x.norm()),
            *(F.gelu(y - 2), F.silu(y), y.sigmoid(), x.logsumexp(0), y.exp()),
        )

    model = through_floats(f, dtype)
    inputs = [torch.rand(5000) + 1, torch.rand(50)]
    testing.export(model, inputs, path)
    testing.assert_matches(path, model, inputs, torch.finfo(dtype).eps, 0)


def test_integers(check):
    def f(x, n):
        return [
            (
                a << b,
                a >> b,
                a**b,
                a**5,
                a.abs(),
                a.sign(),
                a.isinf(),
                a.cumsum(0),
            )
            for dtype in (torch.int8, torch.uint8, torch.int64)
            for a, b in [(x.to(dtype), n.to(dtype))]
        ], (
            x[:1] // -1,
            x[:1] % -1,
            x.bool().square(),
            x.signbit(),
            (n * 2.75).byte(),
        )

    x = torch.tensor([-(2**63) + 1, -128, -3, -1, 0, 1, 2, 127])[:, None]
    check(f, x, torch.tensor([-2, -1, 0, 1, 7, 8, 63, 64, 101]))


def test_functions_at_special_values(check):
    def f(x, y):
        unary = [torch.tan, torch.asin, torch.acos, torch.atan, torch.sinh]
        unary += [torch.cosh, torch.asinh, torch.acosh, torch.atanh, torch.erfc]
        unary += [torch.exp2, torch.expm1, torch.log2, torch.log10, torch.log1p]
        unary += [torch.isinf, torch.isfinite, torch.signbit, torch.nan_to_num]
        unary += [torch.frac, torch.logit, torch.sinc, torch.special.entr]
        unary += [F.elu, F.selu, F.celu, F.softplus, F.mish, F.logsigmoid]
        unary += [F.hardshrink, F.softshrink]
        binary = [torch.atan2, torch.hypot, torch.copysign, torch.nextafter]
        binary += [torch.logaddexp, torch.xlogy, torch.isclose, torch.heaviside]
        binary += [torch.floor_divide, torch.remainder, torch.isin]
        pairs = x + y
        return (
            [op(x) for op in unary],
            [op(x, y) for op in binary],
            (pairs[1:].logsumexp(1), pairs.nansum(0), pairs.norm(3, 1)),
        )

    x = torch.tensor([math.nan, math.inf, -math.inf, 0, -0.0, 1, -1, 0.3, -30])
    check(f, x, x[:, None].clone())
