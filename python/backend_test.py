"""torch.compile, which has to find the backend without an import of it."""

import warnings

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.testing import assert_close


@torch.library.custom_op("test::shift", mutates_args=())
def shift(x: torch.Tensor) -> torch.Tensor:
    return x + 1


shift.register_fake(torch.empty_like)


@pytest.fixture(autouse=True)
def _fresh():
    torch.manual_seed(0)
    torch.compiler.reset()
    with torch.no_grad():
        yield


def compiled(model, dynamic=None, **options):
    return torch.compile(
        model,
        backend="polyloom",
        fullgraph=True,
        dynamic=dynamic,
        options={"fallback": False} | options,
    )


def small_model():
    model = nn.Sequential(nn.Linear(4, 6), nn.BatchNorm1d(6), nn.GELU())
    model[1].running_mean.normal_()
    return model.eval()


def test_changed_weights_are_seen():
    model, x = small_model(), torch.randn(3, 4)
    ours = compiled(model)
    assert_close(ours(x), model(x))
    model[0].weight.data.mul_(2)
    model[0].bias = nn.Parameter(torch.randn(6))
    model[1].running_var.add_(1)
    assert_close(ours(x), model(x))


def test_a_graph_may_have_a_name():
    ours = torch.compile(lambda x: x + 1, backend="polyloom", name="step")
    assert ours(torch.ones(2)).tolist() == [2, 2]


@pytest.mark.filterwarnings("error:Polyloom falls back")
def test_meta_tensors_give_shapes():
    model, x = small_model().to("meta"), torch.ones(3, 4, device="meta")

    def both(x, y):
        return model(x).max(0)[0], y.sin()

    for freeze in (False, True):
        shape, values = compiled(both, freeze=freeze)(x, torch.ones(2))
        assert shape.is_meta and shape.shape == (6,)
        assert_close(values, torch.ones(2).sin())


def with_gaps(x):
    y = shift(x.sin().t())[1:] + torch.rand(3)
    return torch.fft.rfft(shift(y) * 2).abs().cos() + torch.rand(2), y.t()


def test_one_warning_lists_what_runs_in_eager():
    ours = compiled(with_gaps, dynamic=True, fallback=True)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for columns in (4, 6):
            x = torch.randn(3, columns)
            torch.manual_seed(1)
            actual = ours(x)
            torch.manual_seed(1)
            assert_close(actual, with_gaps(x), check_stride=True)
    (message,) = {
        str(x.message) for x in caught if "Polyloom" in str(x.message)
    }
    for name in ("test.shift", "_fft_r2c", "backend_test.py"):
        assert name in message
    assert message.count("test.shift") == 1
    assert "sin:" not in message and "rand:" not in message


def test_without_fallback_that_is_an_error():
    with pytest.raises(
        Exception, match=r"(?s)fallback is off.*shift.*_fft_r2c"
    ):
        compiled(with_gaps)(torch.randn(3, 4))


def test_an_unknown_option_is_an_error():
    with pytest.raises(Exception, match=r"\['freez'\] are not among"):
        compiled(lambda x: x + 1, freez=True)(torch.ones(1))


def test_dynamic_sizes_and_numbers():
    def model(x, count, offset):
        flat = shift(x.flatten() * 2)
        return flat.softmax(0) / x.shape[1] + offset, x.new_ones(count) + count

    ours = compiled(model, dynamic=True, fallback=True)
    with pytest.warns(UserWarning, match="operators cannot be compiled"):
        ours(torch.randn(3, 4), 5, 6)
    with torch.compiler.set_stance("fail_on_recompile"):
        for arguments in [
            (torch.randn(7, 2), 9, -8),
            (torch.randn(2, 5), 2, 0),
        ]:
            assert_close(ours(*arguments), model(*arguments))


def test_views_and_writes_are_those_of_eager():
    def model(x, head, tail):
        head.mul_(3)
        y = x.contiguous(memory_format=torch.channels_last).relu()
        return y, y[1], x[:, 1:], tail + 1

    results = []
    for function in (model, compiled(model)):
        x, base = torch.arange(24.0).reshape(2, 3, 2, 2) - 9, torch.arange(9.0)
        outputs = function(x, base[:6], base[3:])
        outputs[1].add_(1)
        outputs[2].neg_()
        results.append((outputs, x, base))
    assert_close(*results, check_stride=True)


@pytest.mark.filterwarnings("ignore:Polyloom falls back")
@pytest.mark.parametrize("first", [4, 2])
def test_inputs_that_overlap_unlike_those_of_the_trace(first):
    def model(a, b):
        a.mul_(3)
        return b + 1

    ours = compiled(model, fallback=True)
    for start in (first, 4, 2, 1):
        x, y = torch.arange(8.0), torch.arange(8.0)
        part = slice(start, start + 4)
        assert_close((ours(x[:4], x[part]), x), (model(y[:4], y[part]), y))


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_cache_is_written_in_place(dynamic):
    def step(cache, position, row):
        before = cache.sum()
        cache[:, position] = row
        return before, cache.sum(1), cache[0]

    ours = compiled(step, dynamic)
    cache = torch.randn(3, 9, 4)
    twin = cache.clone()
    for position in (2, 7):
        arguments = torch.tensor([position]), torch.randn(3, 1, 4)
        version = cache._version
        with torch.profiler.profile() as profile:
            results = ours(cache, *arguments)
        assert_close(results, step(twin, *arguments))
        assert_close(cache, twin)
        assert cache._version > version
        assert results[2].data_ptr() == cache.data_ptr()
    assert "aten::copy_" not in [event.name for event in profile.events()]


@pytest.mark.filterwarnings("ignore:Polyloom falls back")
@pytest.mark.parametrize("ends_in_eager", [False, True])
def test_a_write_waits_for_eager_calls_that_read_the_input(ends_in_eager):
    def step(x):
        before = shift(x * 2) + shift(x)
        x.add_(5)
        return shift(before) if ends_in_eager else before

    x = torch.randn(6, 4)
    twin = x.clone()
    assert_close(compiled(step, fallback=True)(x[:, 1]), step(twin[:, 1]))
    assert_close(x, twin)


def test_tensors_without_aligned_memory():
    ours = compiled(lambda x: x.sin() * 2)
    odd = torch.frombuffer(bytearray(17), dtype=torch.float32, offset=1)
    assert_close(ours(odd.fill_(3)), odd.sin() * 2)
    with torch.enable_grad():
        x = torch.ones(4, requires_grad=True)
        ours(x).sgn().sum().backward()  # Its gradient has no memory.
    assert x.grad.tolist() == [0] * 4


@pytest.mark.parametrize(
    ("function", "sizes"),
    [
        (lambda x: x + x[..., ::2].repeat_interleave(2, -1), (6, 10)),
        (lambda x: (x.mT @ x).flatten(1) @ torch.ones(25), (5, 5)),
    ],
)
def test_sizes_that_agree_by_a_guard(function, sizes):
    ours = compiled(function, dynamic=True)
    for size in sizes:
        x = torch.randn(2, 3, size)
        assert_close(ours(x), function(x))


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_the_gradient_of_a_nearest_resize_at_varying_sizes(rank):
    layer = nn.Upsample(scale_factor=2)
    ours = compiled(layer, dynamic=True)
    for size in (4, 5):
        x = torch.randn(2, 3, *[size] * rank, requires_grad=True)
        with torch.enable_grad():
            losses = [f(x).square().sum() for f in (ours, layer)]
        assert_close(*[torch.autograd.grad(loss, x) for loss in losses])


def test_sizes_and_branches_that_depend_on_values():
    def model(x):
        y = torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))
        return y[x > 0] * 2

    ours = compiled(model)
    for x in (torch.tensor([2.0, -1, 3]), -torch.ones(3)):
        assert_close(ours(x), model(x))


@pytest.mark.filterwarnings("ignore:Polyloom falls back")
def test_nearest_resize_picks_the_pixels_of_eager():
    def model(x):
        return [
            F.interpolate(x, scale_factor=s) for s in (0.7, 1.05, 1.7, 2.05)
        ]

    x = torch.arange(150.0).reshape(1, 1, 10, 15)
    assert_close(compiled(model, fallback=True)(x), model(x), rtol=0, atol=0)
