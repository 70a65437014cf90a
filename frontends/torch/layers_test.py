"""Embeddings, products, norms, losses and recurrent layers, against eager."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from frontends.torch import testing
from frontends.torch.testing import randoms

aten = torch.ops.aten


@pytest.fixture
def decompose():
    """Decomposing gives other operators, which have tests of their own."""
    return False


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


def test_a_maximum_keeps_only_a_nan_in_the_first_row_of_a_bag(check):
    def model(table, bags):
        return [
            F.embedding_bag(bags, table, mode="max", padding_idx=padding)
            for padding in (None, 2)
        ]

    table = torch.tensor([[torch.nan, 1], [2, torch.nan], [3, 0]])
    check(model, table, torch.tensor([[0, 1, 2], [2, 1, 0], [2, 2, 2]]))


@pytest.mark.parametrize("row", [-1, 6])
def test_a_row_outside_the_table(path, row):
    table = nn.Embedding(6, 4)
    testing.export(table, [torch.tensor([0, 1])], path)
    with pytest.raises(testing.RefusedError, match="range"):
        testing.run(path, [torch.tensor([0, row])])


@pytest.mark.parametrize(
    "counts", [[0, 1, 0, 2], [9, 8, 0, 57], [100, 0, 0, 0], [0, 0, 0, 1]]
)
def test_grouped_products(check, counts):
    def model(rows, matrices, groups):
        ends = torch.histc(groups, 4, 0, 3).cumsum(0, dtype=torch.int32)
        halves = rows.bfloat16(), matrices.bfloat16().mT
        return torch._grouped_mm(*halves, ends).float()

    groups = torch.arange(4.0).repeat_interleave(torch.tensor(counts))
    torch.manual_seed(0)
    shapes = (len(groups), 16), (4, 24, 16)
    check(model, *(torch.randint(-3, 4, x).float() for x in shapes), groups)


def test_histograms(check):
    values = torch.tensor([-1.5, -1, -0.1, 0, 0.5, 2, 2.01, torch.nan])
    check(lambda x: torch.histc(x, 3, -1, 2), values)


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
