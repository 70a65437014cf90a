"""Each lowering against eager, where its usual mistakes would show."""

import math

import torch
from torch.nn import functional as F

NAN, INF = math.nan, math.inf


def with_specials(*shape):
    x = torch.randn(*shape)
    x.view(-1)[1:60:9] = torch.tensor([NAN, INF, -INF, 0.0, -0.0, NAN, 2.5])
    return x


def test_arithmetic(check):
    def f(x, y):
        unary = [torch.neg, torch.abs, torch.sign, torch.reciprocal, torch.sqrt]
        unary += [torch.rsqrt, torch.exp, torch.log, torch.tanh, torch.erf]
        unary += [torch.sin, torch.cos, torch.floor, torch.ceil, torch.round]
        unary += [torch.trunc, torch.square, torch.isnan, torch.logical_not]
        binary = [torch.add, torch.sub, torch.mul, torch.div, torch.pow]
        binary += [torch.maximum, torch.minimum, torch.fmax, torch.fmin]
        binary += [torch.eq, torch.ne, torch.lt, torch.le, torch.gt, torch.ge]
        binary += [torch.logical_and, torch.logical_or, torch.logical_xor]
        return (
            [op(x) for op in unary],
            [op(x, y) for op in binary],
            [x**exponent for exponent in (0, 2, 3, -1, -2, 0.5, -0.5, 1.7)],
            (2**x, 1 - x, torch.add(x, y, alpha=3), torch.rsub(x, y, alpha=2)),
            (x.clamp(-1, 1), x.clamp(min=y), x.clamp_max(0.5), x.clamp(1, 0)),
            (torch.where(x > 0, x.log(), 0), x.masked_fill(y < 0, -INF)),
            (x * 0, x - x, x / x, x == x, 1 / (x + 0.0), 1 / -x),
        )

    check(f, with_specials(4, 19), torch.randn(19))


def test_activations(check):
    def f(x):
        functions = [F.relu, F.relu6, F.hardtanh, F.leaky_relu, F.sigmoid]
        functions += [F.silu, F.hardsigmoid, F.hardswish]
        finite = x.clamp(-100, 100)
        return (
            [function(x) for function in functions],
            (F.gelu(finite), F.gelu(finite, approximate="tanh")),
            (x.softmax(-1), x.softmax(0), x.log_softmax(1), x[0, 0].softmax(0)),
            (x.softmax(1, torch.float64), F.dropout(x, training=False)),
        )

    check(f, with_specials(7, 19) * 8)


def test_division_of_every_sign(check):
    def f(a, b):
        return [
            (x // y, x % y, x.fmod(y), x.div(y, rounding_mode="trunc"), x // -4)
            for x, y in [(a, b), (a / 2, b * 0.1), (a / 2, b * 0.0)]
        ]

    check(f, torch.arange(-18, 19)[:, None], torch.tensor([-7, -2, 1, 3, 8]))


def test_type_promotion(check):
    def f(i, x, rank_zero, flag):
        u, s = (i * 14).to(torch.uint8), (i * 14).to(torch.int8)
        return (
            (i / 4, i * 0.5, x + rank_zero, i + rank_zero, i.sqrt(), i**2),
            (
                flag + flag,
                flag * flag,
                flag + 1,
                flag.sum(),
                ~flag,
                flag & flag,
            ),
            (torch.where(flag, i, x), i.clamp(min=2.5), torch.cat([i, x])),
            (u + s, (u * 3 + 90).int(), (u - 100) > 200, (u + u) // 2, u > 300),
            ((~u).float(), (s * s).long(), u.sum(), u.any(), i | 5, i ^ s),
            (x.type_as(i), x.bool(), i.mean(dtype=torch.float64), i.round()),
        )

    check(
        f,
        torch.arange(19, dtype=torch.int32),
        torch.randn(19) * 5,
        torch.tensor(0.1, dtype=torch.float64),
        torch.rand(19) > 0.4,
    )


def test_reductions(check):
    def f(x, special):
        return (
            (x.sum(), x.sum((0, 2)), x.mean(-1, True), x.prod(1), x[0].prod()),
            (x.var(1), x.var((0, 1), False), x.std(2, correction=2), x.var()),
            (x.max(), x.min(), x.max(1).values, x[0, 0, 0].sum(0)),
            ((x > 2).any(), (x > 1).any(1), (x > -1).all((0, 2), True)),
            (special.amax(1), special.amin(0, True), special.sum(1)),
        )

    check(f, torch.randn(3, 4, 5), with_specials(9, 11))


def test_variance_with_a_large_mean(check):
    def f(x):
        return x.var(-1), F.layer_norm(x, (131,)), F.group_norm(x[None], 3)

    # The inputs themselves are rounded to 2e-4.
    check(f, torch.randn(6, 131) + 3000, rtol=1e-2, atol=1e-2)


def test_long_sums_do_not_drift(check):
    check(lambda x: (x.sum(), x.mean()), torch.full((100_003,), 0.1), rtol=1e-5)


def test_empty_tensors(check):
    def f(none, x, unset):
        return (
            (none.sum(1), none.prod(1), none.mean(1), (none > 0).all(1)),
            (none @ none.t() + 1, none.softmax(0), x[3:1] * 2),
            (torch.cat([none, x], 1), torch.cat([unset, x], -1)),
        )

    check(f, torch.empty(4, 0), torch.randn(4, 5), torch.empty(0))


def test_matrix_products(check):
    def f(q, k, bias):
        a, b = q[0, 0], k[0, 0]
        return (
            (q @ k.mT, q @ b, a @ k, q @ bias, bias @ k, a @ bias, bias @ bias),
            ((q @ k.permute(0, 2, 3, 1) / 3).softmax(-2) @ k, q[:1] @ k[:, :1]),
            (a.mm(b) + bias[:, None], F.linear(q, b, bias), F.linear(bias, b)),
            torch.addmm(bias, a, b, beta=-0.5, alpha=2),
            torch.addmm(bias * NAN, a, b, beta=0),
            torch.baddbmm(bias, q[0], k[1], alpha=3),
        )

    check(f, torch.randn(2, 6, 6, 6), torch.randn(2, 6, 6, 6), torch.randn(6))


def test_convolutions(check):
    def f(x, w, bias):
        image, filters = x[:, :, 0], w[:, :, 0]
        return (
            F.conv3d(x, w, bias, (1, 2, 1), (1, 0, 2), (1, 1, 2)),
            F.conv2d(image, filters, None, 2, 1),
            F.conv2d(image, filters, bias, padding="same", dilation=(1, 3)),
            F.conv2d(image[0], filters, padding="valid"),
            F.conv2d(image, filters[:, :2], bias, 1, 1, groups=2),
            F.conv2d(image, filters[:4, :1], None, 2, 2, groups=4),
            F.conv1d(image[:, :, 0], filters[:, :, 0], bias, 3, 1),
        )

    check(
        f, torch.randn(2, 4, 3, 7, 8), torch.randn(6, 4, 2, 3, 2), torch.rand(6)
    )


def test_pools_at_borders(check):
    def f(x, special):
        padded = F.pad(x, (1, 1, 1, 1))
        return (
            F.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
            F.avg_pool2d(x, 3, 2, 1, ceil_mode=True, count_include_pad=False),
            F.avg_pool2d(padded, 3, 2, count_include_pad=False),
            F.avg_pool2d(x, (2, 3), divisor_override=5),
            (F.avg_pool1d(x[0], 2), F.avg_pool3d(x, 2, 1, 1)),
            F.max_pool2d(x, 2, 2, 1, ceil_mode=True),
            F.max_pool2d(x, 3, 2, 1, (2, 1), ceil_mode=True),
            (F.max_pool2d(padded, 3, 2), F.max_pool2d(special, (2, 3), 1)),
            (F.max_pool1d(x[0], 3, 2, 1), F.max_pool3d(x, 2)),
            (F.adaptive_avg_pool2d(x, (4, 3)), F.adaptive_avg_pool2d(x, 1)),
            F.adaptive_avg_pool2d(x, (5, 11)),
            (F.adaptive_avg_pool1d(x[0], 2), F.adaptive_avg_pool3d(x, 2)),
        )

    check(f, -1 - torch.rand(2, 3, 10, 7), with_specials(1, 7, 11))


def test_normalizations(check):
    def f(x, a, b):
        return (
            F.batch_norm(x, a, b, a + 1, b - 2, eps=0.1),
            F.batch_norm(x[:, :, 0, 0], a, b),
            F.batch_norm(x[0], a, b, None, a),
            (F.layer_norm(x, (4,), a, b), F.layer_norm(x, (4, 4), x[0, 0])),
            torch.native_layer_norm(x, (4, 4, 4), None, None, 0.5),
            F.group_norm(x, 2, a, b),
        )

    check(f, torch.randn(2, 4, 4, 4), torch.randn(4), torch.rand(4) + 0.1)


def test_views(check):
    def f(x):
        turned = x.permute(2, 0, 1)
        return (
            (x[-100:100, -3:, 1::2], x.select(-1, -2), x.narrow(1, -3, 2)),
            (turned.reshape(4, -1), turned.flatten(1), x.unflatten(2, (-1, 2))),
            (x[:1, None].squeeze(), x[:1].squeeze((0, 1)), x[0].T, x[0].t()),
            (x[:, :1].expand(2, -1, 5, -1), x[0].expand_as(x), x.diagonal(1)),
            (x.diagonal(-1, 2, 0), x.view_as(turned), turned.reshape_as(x)),
            (x.split(4, 2), x.split([1, 3], 1), x.chunk(3, 1), x.unbind()),
            turned.as_strided((4, 3), (2, 7), 5),
        )

    check(f, torch.randn(3, 4, 6))


def test_copies_and_factories(check):
    def f(x):
        return (
            (torch.cat([x, x[:1] * 2, x]), torch.stack([x, -x], -1)),
            (F.pad(x, (1, 2), value=-INF), F.pad(x, (-1, 2, 3, -1))),
            (x.flip(0, 1), x.repeat(2, 1, 3), x.t().contiguous(), x.clone()),
            (torch.zeros(2), torch.ones(2, dtype=torch.int8), x.new_ones(3)),
            (torch.full((2,), 7), torch.full_like(x, 0.5), torch.zeros_like(x)),
            (torch.arange(5), torch.arange(9, -4, -3), torch.arange(0, 1, 0.3)),
            torch.arange(5, -5, -1.0, dtype=torch.int64),
            (torch.tensor([1.5, 2]), x, None, 3),
        )

    check(f, torch.randn(3, 4))


def test_rearrangements(check):
    def f(x):
        row = x[0, 0]
        return (
            (
                x.tril(),
                x.triu(2),
                x.tril(-9),
                x.roll((1, -7), (0, 2)),
                x.roll(5),
            ),
            (x.repeat_interleave(2, 1), x.repeat_interleave(3), x.tile(2)),
            (x.rot90(-1, (2, 1)), x.movedim((0, 1), (2, 0)), x.unfold(2, 3, 2)),
            (x.tensor_split(3, 1), x.tensor_split([1, -2], 2), x[:0].chunk(2)),
            (x.diag_embed(-1, 2, 0), row.diag(1), x[0].diag(-1), x[0].trace()),
            (torch.meshgrid(row, x[0, :, 0], indexing="xy"), row.outer(row)),
            (torch.hstack([row, row[0]]), torch.vstack([row, x[0]])),
            (torch.eye(2, 3), torch.linspace(-1, 2, 7), x.cross(x * x, 0)),
        )

    check(f, torch.randn(3, 4, 6))
