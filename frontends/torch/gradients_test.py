"""The operators that training runs backward, against eager."""

import pytest
import torch
from torch.nn import functional as F

from frontends.torch.testing import randoms

aten = torch.ops.aten
ALL = [True, True, True]


@pytest.fixture
def decompose():
    return False


def test_convolutions(check):
    def gradients(x, w, stride, padding, dilation, transposed, extra, groups):
        window = (stride, padding, dilation, transposed, extra, groups)
        y = aten.convolution(x, w, None, *window)
        return aten.convolution_backward(y, x, w, [y.shape[1]], *window, ALL)

    def model(x, w):
        one, zero = [1, 1], [0, 0]
        return (
            gradients(x, w, one, one, one, False, zero, 1),
            gradients(x, w, [2, 3], [0, 2], [2, 1], False, zero, 1),
            gradients(x, w[:, :2], [2, 2], one, one, False, zero, 2),
            gradients(x, w[:, :1], one, [3, 0], one, False, zero, 4),
            gradients(x, w, [2, 2], one, one, True, [1, 0], 2),
            gradients(x, w, one, zero, [2, 3], True, [1, 2], 1),
            gradients(x[:, :, 0], w[:, :, 0], [2], [1], [1], False, [0], 1),
            aten.convolution_backward(
                x[..., 2:, 1:],
                *(x, w, None, one, zero, one, False, zero, 1),
                [False, True, False],
            )[1],
        )

    x, w = randoms((2, 4, 7, 6), (4, 4, 3, 2))
    check(model, x / 4, w / 4)


def test_pools(check):
    def model(x):
        window = ([3, 2], [2, 1], [1, 0])
        most, indices = aten.max_pool2d_with_indices(x, *window, 1, True)
        adaptive, places = aten.adaptive_max_pool2d(x, (4, 3))
        averages = [
            aten.avg_pool2d_backward(
                aten.avg_pool2d(x, *window, *rest), x, *window, *rest
            )
            for rest in (
                (True, True, None),
                (False, False, None),
                (True, True, 5),
            )
        ]
        return (
            averages,
            aten.max_pool2d_with_indices_backward(
                most, x, *window, [1, 1], True, indices
            ),
            aten.adaptive_max_pool2d_backward(adaptive, x, places),
            aten._adaptive_avg_pool2d_backward(adaptive, x),
            aten._adaptive_avg_pool2d_backward(x, adaptive),
        )

    check(model, torch.randn(2, 3, 6, 7))


def test_normalizations(check):
    def model(g, x, w, variance):
        _, *batch = aten.native_batch_norm(x, w, w, None, None, True, 0.1, 1e-3)
        _, *layer = aten.native_layer_norm(x, (4,), w, w, 1e-3)
        _, *group = aten.native_group_norm(x, w, w, 2, 4, 12, 2, 1e-3)
        return (
            aten.native_batch_norm_backward(
                g, x, w, None, None, *batch, True, 1e-3, ALL
            ),
            aten.native_batch_norm_backward(
                g, x, w, w, variance, None, None, False, 1e-3, ALL
            ),
            aten.native_layer_norm_backward(g, x, (4,), *layer, w, w, ALL),
            aten.native_layer_norm_backward(
                g, x, (4,), *layer, None, None, [True, False, False]
            )[0],
            aten.native_group_norm_backward(g, x, *group, w, 2, 4, 12, 2, ALL),
            aten.native_group_norm_backward(
                g, x, *group, None, 2, 4, 12, 2, [True, False, False]
            )[0],
        )

    check(model, *randoms((2, 4, 3, 4), (2, 4, 3, 4), 4), torch.rand(4))


def test_group_norm_without_pixels(check):
    def model(g, x, w):
        _, *group = aten.native_group_norm(x, w, w, 3, 6, 1, 2, 1e-3)
        return aten.native_group_norm_backward(g, x, *group, w, 3, 6, 1, 2, ALL)

    check(model, *randoms((3, 6), (3, 6), 6))


def test_nearest_upsampling(check):
    def model(g):
        return (
            aten.upsample_nearest1d_backward(g[0], [8], [3, 4, 2]),
            aten.upsample_nearest2d_backward(g, [4, 8], [2, 3, 2, 8], 2.0, 1.0),
        )

    check(model, *randoms((2, 3, 4, 8)))


def test_attention(check):
    def gradients(g, q, k, v, causal, **options):
        flash = aten._scaled_dot_product_flash_attention_for_cpu
        y, log_sum = flash(q, k, v, 0.0, causal, **options)
        return aten._scaled_dot_product_flash_attention_for_cpu_backward(
            g, q, k, v, y, log_sum, 0.0, causal, **options
        )

    def model(g, q, k, v, mask):
        return (
            gradients(g, q, k, v, True),
            gradients(
                g, q, k[:, :2], v[:, :2], False, attn_mask=mask, scale=0.6
            ),
        )

    mask = torch.randn(5, 7)
    mask[1] = mask[2, 3] = -torch.inf
    check(model, *randoms(*[(2, 4, 5, 8)] * 2, *[(2, 4, 7, 8)] * 2), mask)


def test_embeddings_and_losses(check):
    def model(g, x, rows, weight):
        results = [
            aten.embedding_dense_backward(g, rows, 6, 2, by_frequency)
            for by_frequency in (False, True)
        ]
        for reduction in range(3):
            options = (rows, weight, reduction, 2)
            loss, total = aten.nll_loss_forward(x, *options)
            results += [
                total,
                aten.nll_loss_backward(loss, x, *options, total),
                aten.mse_loss_backward(
                    aten.mse_loss(x, g, reduction), x, g, reduction
                ),
            ]
        return results

    rows = torch.tensor([0, 2, 3, 3, 1])
    check(model, *randoms((5, 4), (5, 4)), rows, torch.rand(4))


def test_activations(check):
    def model(g, x):
        return (
            aten.threshold_backward(g, x, 0),
            aten.hardtanh_backward(g, x, 0, 1),
            aten.leaky_relu_backward(g, x, 0.1, False),
            (aten.sigmoid_backward(g, x), aten.tanh_backward(g, x)),
            (aten.silu_backward(g, x), aten.gelu_backward(g, x)),
            aten.gelu_backward(g, x, approximate="tanh"),
            aten._softmax_backward_data(g, F.softmax(x, 0), 0, x.dtype),
            aten._log_softmax_backward_data(g, x, -1, x.dtype),
        )

    g, x = randoms((5, 6), (5, 6))
    x[0, :2] = torch.tensor([0.0, 1.0])
    check(model, g, x)
