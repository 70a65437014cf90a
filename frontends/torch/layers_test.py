"""The layers of neural networks, against eager."""

import itertools

import pytest
import torch
from torch import nn
from torch.export import Dim
from torch.nn import functional as F

from frontends.torch import testing

aten = torch.ops.aten
attention = F.scaled_dot_product_attention


@pytest.fixture
def decompose():
    """Decomposing gives other operators, which have tests of their own."""
    return False


def randoms(*shapes):
    return [torch.randn(shape) for shape in shapes]


def test_attention(check):
    def model(q, k, v, keep, bias):
        k2, v2 = k[:, :2], v[:, :2]
        hidden = bias.masked_fill(~keep, -torch.inf)
        return (
            attention(q, k, v),
            attention(q, k, v, keep),
            attention(q, k, v, hidden, scale=0.7),
            attention(q, k, v, is_causal=True),
            attention(k, q, q, is_causal=True),
            attention(q, k2, v2, keep[:1], enable_gqa=True),
            attention(q, k2, v[:, :1], is_causal=True, enable_gqa=True),
            attention(q[0], k[0], v[0, :, :, :3], bias[0, 0]),
            attention(q[0, 0], k[0, 0], v[0, 0]),
            attention(q, k[:1], v[:1]),
            attention(q, k[:, :, :0], v[:, :, :0]),
            aten._scaled_dot_product_flash_attention_for_cpu(
                q, k2, v2, attn_mask=hidden
            ),
            aten._safe_softmax(hidden, -1),
        )

    keep = torch.rand(2, 1, 5, 7) > 0.4
    keep[0, 0, 2] = False
    q, k, v, bias = randoms(
        (2, 4, 5, 8), (2, 4, 7, 8), (2, 4, 7, 8), keep.shape
    )
    check(model, q * 3, k, v, keep, bias)


def test_attention_of_any_length(path):
    def model(q, k):
        return attention(q, k, k, is_causal=True, enable_gqa=True)

    sizes = {0: Dim("batch", max=4), 2: Dim("length", max=40)}
    inputs = randoms((2, 4, 9, 8), (2, 2, 9, 8))
    testing.export(model, inputs, path, dynamic_shapes=(sizes, sizes))
    for n, length in ((1, 2), (3, 33)):
        inputs = randoms((n, 4, length, 8), (n, 2, length, 8))
        testing.assert_matches(path, model, inputs)


def test_the_fast_path_of_transformers(check):
    def model(x, y, qkv, w, b, padding, causal):
        projections = (qkv, b.flatten()[:24], w[0], b[3])
        rest = (b[4], b[5], b[6], b[7], w[1], b[0], w[2], b[1])
        layer = torch._transformer_encoder_layer_fwd
        attend = torch._native_multi_head_attention
        return (
            attend(x, y, y, 8, 2, *projections),
            attend(x, x, x, 8, 2, *projections, padding, True, False, 1),
            layer(x, 8, 2, *projections, True, True, 1e-5, *rest),
            layer(x, 8, 4, *projections, False, False, 0.1, *rest, causal, 0),
        )

    padding = torch.arange(5) >= torch.tensor([[5], [3]])
    causal = torch.ones(5, 5).triu(1).bool()
    x, y, qkv, w, b = randoms((2, 5, 8), (2, 5, 8), (24, 8), (3, 8, 8), (8, 8))
    check(model, x, y, qkv / 3, w / 3, b, padding, causal)


def test_embeddings(check):
    def model(table, rows, offsets, scales):
        flat = rows.flatten()
        return [
            F.embedding(rows.int(), table, padding_idx=1),
            F.embedding(rows[0, 0], table),
            F.embedding_bag(rows, table),
            F.embedding_bag(
                flat, table, offsets, mode="sum", per_sample_weights=scales
            ),
            F.embedding_bag(flat, table, offsets, include_last_offset=True),
        ] + [
            F.embedding_bag(flat, table, offsets, mode=mode, padding_idx=-2)
            for mode in ("sum", "mean", "max")
        ]

    rows = torch.tensor([[4, 1, 1, 0], [5, 4, 3, 2]])
    offsets = torch.tensor([0, 1, 1, 4, 8])
    check(model, torch.randn(6, 9), rows, offsets, torch.randn(8))


@pytest.mark.parametrize("row", [-1, 6])
def test_a_row_outside_the_table(path, row):
    table = nn.Embedding(6, 4)
    testing.export(table, [torch.tensor([0, 1])], path)
    with pytest.raises(testing.RefusedError, match="range"):
        testing.run(path, [torch.tensor([0, row])])


def test_products(check):
    def model(a, b, m, v):
        return (
            torch.einsum("bij,bjk->bki", a, b),
            torch.einsum("...ij,...jk", a, b[:1]),
            torch.einsum("ii->i", m),
            torch.einsum("ii", m),
            torch.einsum("bij, jj, j, bjk -> k", a, m, v, b),
            torch.einsum("bAj,i", a, v),
            torch.einsum("...j,j->", a, v[:1]),
            torch.tensordot(a, b, ([2, 0], [1, 0])),
            torch.tensordot(v, m, 0),
            F.bilinear(a, a[..., :3], b.permute(2, 1, 0)[..., :3], b[0, 0]),
            aten._trilinear(m, m, m, [0], [1], [-1], [1, 2]),
            (F.linear(a, v), F.linear(a, m, v[:1])),
            torch.addbmm(b[0, 0], a, b, beta=0.5, alpha=2),
            torch.addmv(v * torch.nan, m, v, beta=0),
            torch.addr(m, v, m[1], alpha=3),
            (torch.inner(a, m), torch.inner(v[0], m), torch.vdot(v, v)),
            torch.kron(a, m[:2]),
            torch.linalg.vecdot(a, v),
            torch.linalg.multi_dot([v, m, b[0]]),
            [torch.linalg.matrix_power(m, n) for n in (0, 1, 5)],
        )

    check(model, *randoms((3, 2, 4), (3, 4, 5), (4, 4), (4,)))


def test_transposed_convolutions(check):
    def model(x, w, bias):
        image, filters = x[:, :, 0], w[:, :, 0]
        return (
            F.conv_transpose3d(x, w, bias[:3], (1, 2, 3), (0, 1, 1), (0, 1, 2)),
            F.conv_transpose2d(image, filters, bias[:3]),
            F.conv_transpose2d(image, filters, bias, 1, (1, 0), 0, 2, (1, 2)),
            F.conv_transpose2d(image, filters, None, 1, (0, 2)),
            F.conv_transpose2d(image, filters, bias, 2, 1, 1, 2),
            F.conv_transpose2d(image, filters, None, (2, 3), 1, 2, 1, 3),
            F.conv_transpose2d(image[0], filters[:, :1], None, 4, groups=4),
            F.conv_transpose1d(
                x[:, :, 0, 0], w[:, :, 0, 0], None, 2, dilation=2
            ),
        )

    check(model, *randoms((2, 4, 2, 5, 6), (4, 3, 2, 3, 2), (6,)))


def test_columns(check):
    def model(x):
        window = ((2, 3), (2, 1), (1, 0), (1, 2))
        columns = F.unfold(x, *window)
        return (
            columns,
            F.fold(columns, (6, 8), *window),
            F.fold(F.unfold(x[0], 3, 1, 1, 2), (6, 8), 3, 1, 1, 2),
        )

    check(model, torch.randn(2, 3, 6, 8))


def test_pools_with_indices(check):
    def model(x):
        y, indices = F.max_pool2d(x, 2, return_indices=True)
        return (
            F.max_pool2d(x, 3, 2, 1, ceil_mode=True, return_indices=True),
            F.max_pool1d(x[0], 2, 1, 1, 2, return_indices=True),
            F.max_pool3d(x, 2, 1, return_indices=True),
            F.adaptive_max_pool1d(x[0], 3, return_indices=True),
            F.adaptive_max_pool2d(x, (4, 9), return_indices=True),
            F.adaptive_max_pool3d(x, 2, return_indices=True),
            F.max_unpool2d(y, indices, 2, output_size=(6, 7)),
        )

    x = torch.randint(4, (2, 3, 6, 7)).float()
    x[0, 0, :3] = -torch.inf
    x[0, 1, 1, 1:4] = torch.nan
    check(model, x)


def test_normalizations(check):
    def model(x, a, b):
        return (
            (F.rms_norm(x, (4,), a), F.rms_norm(x * 1e-4, (3, 4))),
            F.instance_norm(x, weight=a, bias=b),
            F.instance_norm(x[..., 0], a, b, use_input_stats=False),
            F.batch_norm(x, None, None, a, b, training=True),
            torch.native_group_norm(x, a, None, 2, 4, 12, 2, 0.1),
            aten._native_batch_norm_legit_functional(
                x, a, b, a, b, True, 0.3, 0.1
            ),
            aten._native_batch_norm_legit_no_training(x, a, b, a, b, 0.3, 0.1),
            torch._weight_norm(x, x[:1, :, :1, :1], 1),
            torch._weight_norm(x, a[0], -1),
        )

    check(model, torch.randn(2, 4, 3, 4), torch.randn(4), torch.rand(4))


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "nearest"},
        {"mode": "nearest-exact"},
        {"mode": "bilinear"},
        {"mode": "bicubic"},
        {"mode": "bilinear", "antialias": True},
        {"mode": "bicubic", "antialias": True},
    ],
    ids=lambda options: "-".join(map(str, options.values())),
)
def test_interpolation(check, options):
    def model(x):
        corners = [None] if "nearest" in options["mode"] else [False, True]
        # At 26 to 22 and 14 to 46, float32 positions fall short of integers.
        targets = [{"size": size} for size in ((22, 46), (1, 3), (26, 28))]
        targets += [{"scale_factor": s} for s in ((1.7, 0.6), (2**0.5, 3))]
        if "nearest" not in options["mode"]:
            targets.append({"scale_factor": 1.02})
        return [
            F.interpolate(x, align_corners=align, **target, **options)
            for align in corners
            for target in targets
        ]

    check(model, torch.randn(1, 2, 26, 14), atol=3e-5)


def test_interpolation_of_other_ranks(check):
    def model(x):
        return (
            F.interpolate(x, (3, 7, 2), mode="trilinear"),
            F.interpolate(x, scale_factor=3),
            F.interpolate(x[0, 0], 9, mode="linear", align_corners=True),
            F.interpolate(x[0, 0], 3, mode="nearest-exact"),
            F.interpolate(x[0], (3, 2), mode="area"),
            aten.upsample_bilinear2d(x[0], (6, 7), False, 1.6, 1.5),
        )

    check(model, torch.randn(1, 2, 2, 4, 5))


def test_images_of_any_size(path):
    def model(x, w):
        return (
            F.interpolate(x, scale_factor=2),
            F.interpolate(x, scale_factor=3, mode="bilinear"),
            F.interpolate(x, (5, 6)),
            F.interpolate(x, (5, 6), mode="bicubic", align_corners=True),
            F.pad(x, (1, 2, 2, 1), "reflect"),
            F.conv_transpose2d(x, w, None, 2, 1, 1),
        )

    sizes = {2: Dim("height", min=4, max=30), 3: Dim("width", min=4, max=30)}
    w = torch.randn(2, 3, 3, 3)
    testing.export(
        model, [torch.randn(1, 2, 8, 9), w], path, dynamic_shapes=(sizes, None)
    )
    for size in ((4, 17), (11, 6)):
        testing.assert_matches(path, model, [torch.randn(1, 2, *size), w])


def test_a_scale_that_pytorch_does_not_define(path):
    x = torch.randn(1, 1, 8, 8)
    testing.export(nn.Upsample(scale_factor=1.1), [x], path)
    with pytest.raises(testing.RefusedError, match="disagree"):
        testing.run(path, [x])


def test_sampling(check):
    def model(x, grid, theta):
        flat = [
            F.grid_sample(x[:, :, 0], grid[:, 0, ..., :2], *options)
            for options in itertools.product(
                ("nearest", "bilinear", "bicubic"),
                ("zeros", "border", "reflection"),
                (False, True),
            )
        ]
        return (
            flat,
            F.grid_sample(x, grid, "bilinear", "reflection", True),
            F.affine_grid(theta, (2, 1, 1, 3, 4), align_corners=False),
            F.affine_grid(theta[:, :2, :3], (2, 1, 5, 4), align_corners=True),
        )

    x, grid, theta = randoms((2, 3, 1, 5, 6), (2, 2, 4, 3, 3), (2, 3, 4))
    check(model, x, grid * 1.5, theta)


def test_pads_and_shuffles(check):
    def model(x):
        pads = [
            F.pad(x, amounts, mode)
            for mode in ("reflect", "replicate", "circular")
            for amounts in ((2, 3, 0, 1), (-1, 2, 3, -2), (1, 0, 1, 1, 3, 2))
        ]
        return (
            pads,
            F.pad(x, (1, -2), value=2.5),
            (F.pixel_shuffle(x, 2), F.pixel_unshuffle(x[0], 3)),
            F.channel_shuffle(x, 2),
        )

    check(model, torch.randn(2, 8, 6, 9))


def test_distances(check):
    def model(x, y, z, sign):
        return (
            [torch.cdist(x[None], y[:3], p) for p in (0, 1, 2, 2.5, torch.inf)],
            (torch.pdist(x), torch.pdist(x[:1], 1)),
            F.pairwise_distance(x, y[0], 3, keepdim=True),
            (F.cosine_similarity(x, y), F.cosine_similarity(x * 0, y[:1], 0)),
            F.cosine_embedding_loss(x, y, sign, 0.1),
            F.triplet_margin_loss(x, y, z, swap=True, reduction="none"),
        )

    check(model, *randoms((5, 4), (5, 4), (5, 4)), torch.randn(5).sign())


@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
def test_losses(check, reduction):
    def model(x, p, labels, weight):
        how = {"reduction": reduction}
        some = {"ignore_index": 2, **how}
        sign = (p - 0.5).sign()
        return (
            (F.mse_loss(x, p, **how), F.l1_loss(x, p, **how)),
            [F.smooth_l1_loss(x, p, beta=beta, **how) for beta in (0.0, 0.5)],
            F.huber_loss(x, p, delta=0.7, **how),
            F.binary_cross_entropy(p.round(), p, weight[:, None], **how),
            F.binary_cross_entropy_with_logits(
                x * 50, p, p, pos_weight=p[0], **how
            ),
            F.kl_div(x, p.round(decimals=1), **how),
            F.kl_div(x, p, log_target=True, **how),
            F.soft_margin_loss(x, sign, **how),
            F.hinge_embedding_loss(x, sign, 0.5, **how),
            F.margin_ranking_loss(x, p, sign, 0.5, **how),
            F.poisson_nll_loss(x, p * 4, full=True, **how),
            F.multi_margin_loss(x[..., 0], labels[:, 0], 2, 1.5, weight, **how),
            F.nll_loss(x, labels, weight, **some),
            F.nll_loss(x[0, :, 0], labels[0, 0], **how),
            F.cross_entropy(x[..., 0], labels[:, 0], **some),
            F.cross_entropy(x, labels * 0 + 2, **some),
            F.cross_entropy(x, labels, weight, label_smoothing=0.2, **some),
            F.cross_entropy(x, p, weight, label_smoothing=0.2, **how),
        )

    labels = torch.tensor([[0, 2], [2, 1], [3, 3]])
    check(
        model, torch.randn(3, 4, 2), torch.rand(3, 4, 2), labels, torch.rand(4)
    )


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(
            [
                nn.LSTM(5, 6, 2, batch_first=True, bidirectional=True),
                nn.LSTM(5, 6, bias=False, proj_size=3),
                nn.GRU(5, 4, bidirectional=True),
                nn.RNN(5, 4, 2, nonlinearity="relu"),
            ]
        )
        self.cells = nn.ModuleList(
            [nn.LSTMCell(5, 4), nn.GRUCell(5, 4), nn.RNNCell(5, 4)]
        )

    def forward(self, x, state):
        states = [(state, state * 2), state, state]
        return [layer(x) for layer in self.layers] + [
            cell(x[0], s) for cell, s in zip(self.cells, states, strict=True)
        ]


def test_recurrent_layers(check):
    check(Recurrent().eval(), *randoms((7, 3, 5), (3, 4)))
