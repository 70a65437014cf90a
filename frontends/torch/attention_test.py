"""Attention in all its forms, against eager."""

import pytest
import torch
from torch.export import Dim
from torch.nn import functional as F

from frontends.torch import testing
from frontends.torch.testing import randoms

aten = torch.ops.aten
attention = F.scaled_dot_product_attention


@pytest.fixture
def decompose():
    """Decomposing gives other operators, which have tests of their own."""
    return False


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


def test_a_gradient_whose_heads_vary(path):
    def model(q, k):
        flash = aten._scaled_dot_product_flash_attention_for_cpu
        y, log_sum = flash(q, k, k, is_causal=True)
        return aten._scaled_dot_product_flash_attention_for_cpu_backward(
            q, q, k, k, y, log_sum, 0.0, True
        )

    sizes = ({1: Dim.AUTO},) * 2
    inputs = randoms((1, 4, 9, 8), (1, 2, 9, 8))
    testing.export(model, inputs, path, dynamic_shapes=sizes)
    testing.assert_matches(path, model, randoms((1, 6, 9, 8), (1, 3, 9, 8)))


def test_keys_and_values_whose_lengths_tracing_does_not_relate(path):
    def inputs(*lengths):
        return randoms(*((2, 3, length, 8) for length in lengths))

    sizes = ({2: Dim.AUTO},) * 3
    testing.export(attention, inputs(4, 5, 5), path, dynamic_shapes=sizes)
    testing.assert_matches(path, attention, inputs(33, 63, 63))
    for values in (6, 8):
        with pytest.raises(testing.RefusedError, match="do not match"):
            testing.run(path, inputs(4, 7, values))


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
