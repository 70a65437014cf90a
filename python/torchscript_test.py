"""TorchScript, traced or scripted, matches its own interpreter."""

import copy
import enum
import math
import operator

import pytest
import torch
from torch import Tensor, nn
from torch.export import Dim

import polyloom

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def check(script, *calls, **options):
    """Compiles for the first of `calls`. Compares results and arguments."""
    program = polyloom.compile(script, calls[0], **options)
    for args in calls:
        ours, theirs = copy.deepcopy(args), copy.deepcopy(args)
        with torch.no_grad():
            expected = script(*theirs)
        torch.testing.assert_close(
            (program(*ours), ours), (expected, theirs), rtol=1e-4, atol=1e-5
        )
    return program


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(3, 4, 3, padding=1),
            nn.BatchNorm2d(4),
            nn.ReLU(inplace=True),
            nn.MaxPool2d(2),
            nn.AdaptiveAvgPool2d(2),
            nn.Dropout(),
        )
        self.norm = nn.LayerNorm(8)
        self.head = nn.Linear(8, 5)

    def forward(self, x):
        y = self.features(x).view(x.size(0) * 2, -1)
        return self.head(self.norm(y)).softmax(-1)[:, 1:] * 0.5


@pytest.mark.parametrize("form", ["traced", "scripted", "frozen"])
def test_a_network_with_a_dynamic_batch(form):
    model, x = Network().eval(), torch.randn(2, 3, 8, 8)
    script = (
        torch.jit.trace(model, x)
        if form == "traced"
        else torch.jit.script(model)
    )
    if form == "frozen":
        script = torch.jit.freeze(script)
    sizes = ({0: Dim("batch", min=1, max=9)},)
    check(script, (x,), (torch.randn(5, 3, 8, 8),), dynamic_shapes=sizes)


def test_branches_and_loops_are_nodes():
    @torch.jit.script
    def f(x: Tensor, w: Tensor, total: Tensor):
        h, steps = torch.zeros_like(x[0]), 0
        rows = torch.empty_like(x)
        for i in range(x.size(0)):
            h = torch.tanh(x[i] + h @ w)
            rows[i] = h
            if h.sum() > 0:
                total += h
                steps += 1
        while h.abs().max() < 50:
            h = h * 2 + 0.1
            if steps > 6:
                break
            steps += 1
        return rows, h, steps

    w, total = torch.randn(4, 4), torch.zeros(4)
    calls = [(torch.randn(n, 4), w, total) for n in (5, 30, 2)]
    sizes = {"x": {0: Dim("n", min=1)}}
    text = str(check(f, *calls, dynamic_shapes=sizes).sdfg)
    assert all(node in text for node in ("loop ", "while ", "if "))


def test_early_returns_and_exceptions():
    @torch.jit.script
    def f(x: Tensor):
        if bool(x.min() < -10):
            raise ValueError("too cold")
        if x[0] > 0:
            return x.exp(), 1.5
        a, b = x, x + 1
        for _ in range(10, 2, -3):
            a, b = b, a
        return a * 2 - b, float(x[1])

    x = torch.rand(3)
    program = check(f, (x,), (-x,))
    with pytest.raises(polyloom.Error, match=r"_test\.py:\d+.*too cold"):
        program(x - 20)


class Mode(enum.Enum):
    SUM = 1
    MEAN = 2


class Constants(nn.Module):
    bias: Tensor | None

    def __init__(self):
        super().__init__()
        self.mode, self.name, self.bias = Mode.MEAN, "b", None
        self.scales = {"a": 2.0, "b": -3.0}
        self.shape, self.rows = (2, 3), [torch.randn(6), torch.randn(6)]
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, pair: tuple[Tensor, Tensor], times: int, on: bool = True):
        x, y = pair
        bias = self.bias
        if bias is not None:
            x = x + bias
        parts = []
        for row in self.rows:
            parts.append(row * x * self.scales[self.name])
        z = torch.stack(parts * times).to(y.dtype)
        z = z.mean(0) if self.mode == Mode.MEAN and on else z.sum(0)
        self.calls += 1
        ramp = torch.tensor([[1.0], [len(parts) / 4]], device=x.device)
        return {"z": z.view(self.shape) * ramp + self.calls}, list(z.shape[:1])


def test_constants_of_every_kind_and_state():
    script = torch.jit.script(Constants())
    twin = copy.deepcopy(script)
    args = (torch.randn(6), torch.randn(1).double()), 2
    program = polyloom.compile(script, args)
    for _ in range(2):
        torch.testing.assert_close(program(*args), twin(*args))
    assert script.calls == 2


def through_a_branch(x: Tensor):
    y = x if x.sum() > 0 else x + 1
    return y.add_(1)


def through_a_loop(x: Tensor):
    first = x + 1
    y = first
    for _ in range(int(x[0, 0])):
        y = y.add_(first).sin()
    return y


def through_a_reshape(x: Tensor):
    y = x.t() + 1
    y.reshape(-1).zero_()
    return y


def through_a_list(x: Tensor):
    parts = [x]
    both = [parts, [x]]
    parts.append(x)
    return torch.cat(both[0])


def growing(x: Tensor):
    while x.sum() < 100:
        x = torch.cat([x, x])
    return x


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (through_a_branch, "shares its memory"),
        (through_a_loop, "shares its memory"),
        (through_a_reshape, "shares its memory"),
        (through_a_list, "two names"),
        (growing, "changes its shape"),
    ],
)
def test_what_could_be_wrong_is_refused(function, cause):
    with pytest.raises(polyloom.Error, match=cause):
        polyloom.compile(torch.jit.script(function), (torch.ones(2, 3),))


def test_strides_that_decide_aliasing_are_checked():
    @torch.jit.script
    def f(x: Tensor, y: Tensor):
        return x.contiguous().zero_() + y

    x = torch.ones(3, 3)
    program = polyloom.compile(f, (x, x.clone()))
    assert program(x.clone(), x.t()).eq(1).all()
    with pytest.raises(polyloom.Error, match="strides of its example"):
        program(x.t(), x.clone())


class TwoViews(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("rows", torch.zeros(2, 2))
        self.register_buffer("flat", self.rows.view(-1))

    def forward(self, x):
        self.rows.add_(x)
        return self.flat * 2


def test_a_changed_buffer_with_a_second_view_is_refused():
    with pytest.raises(polyloom.Error, match="shares memory with another"):
        polyloom.compile(torch.jit.script(TwoViews()), torch.ones(2))


def by_a_branch(x):
    rows, _ = x.shape
    return x * 2 if rows + 1 > 3 else x * 3


def by_a_loop(x):
    return sum(x[i] for i in range(x.size(0)))


def is_tall(x):
    return x.shape[0] > 2


class ByLength(nn.Module):
    def forward(self, x):
        return x / len(x)


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize(
    "model",
    [
        by_a_branch,
        by_a_loop,
        nn.Sequential(nn.ReLU(), ByLength()),
        lambda x: x * 2 if is_tall(x) else x * 3,
        lambda x: x / math.sqrt(x.numel()),
        lambda x: x + torch.tensor(x.shape[0]),
        lambda x: x / operator.length_hint(x),
        eval("lambda x: x / len(x)"),
    ],
)
def test_a_trace_that_has_fixed_a_size_takes_no_other(model):
    x, taller = torch.randn(2, 3), torch.randn(5, 3)
    traced = torch.jit.trace(model, x)
    cause = r"holds only for the sizes.*(_test\.py|<string>):\d+"
    with pytest.raises(polyloom.UnsupportedError, match=cause):
        polyloom.compile(traced, x, dynamic_shapes=({0: Dim("rows")},))
    with pytest.raises(polyloom.UnsupportedError, match=cause):
        polyloom.compile(traced, taller)
    program = check(traced, (x,), dynamic_shapes=({0: Dim.AUTO},))
    with pytest.raises(polyloom.Error, match=r"must be float32\[2, 3\]"):
        program(taller)


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
def test_a_trace_follows_sizes_into_operators():
    def model(x):
        rows, columns = x.shape
        assert columns == 4
        if len(x.shape) != 2 or rows > 100:
            raise ValueError(f"cannot take {rows} rows")
        if x.dim() == 2:
            flat = x.reshape((rows * 2, -1))
        else:
            flat = x.reshape(len(x), -1)
        return flat[: rows - 1] / columns + torch.ones(size=x.shape[:1]).sum()

    x = torch.randn(5, 4)
    program = polyloom.compile(
        torch.jit.trace(model, torch.randn(3, 4)),
        torch.randn(4, 4),
        dynamic_shapes=({0: Dim("rows", min=2)},),
    )
    torch.testing.assert_close(program(x), model(x))


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
def test_a_saved_trace_has_forgotten_its_sizes(tmp_path):
    x, path = torch.randn(2, 3), str(tmp_path / "traced.pt")
    torch.jit.trace(ByLength(), x).save(path)
    with pytest.warns(UserWarning, match="holds only for the sizes"):
        check(torch.jit.load(path), (x,))
