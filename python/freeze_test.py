"""`freeze` gives eager's results whatever happens to the weights."""

import gc
import weakref

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from polyloom import _backend, _freeze


@pytest.fixture(autouse=True)
def _fresh():
    torch.manual_seed(0)
    torch.compiler.reset()
    with torch.no_grad():
        yield


@pytest.fixture
def builds(monkeypatch):
    """The number of weights that each compile has folded."""
    counts, build = [], _backend._Compiler._build

    def counting(self, module, eager, weights):
        counts.append(len(weights))
        return build(self, module, eager, weights)

    monkeypatch.setattr(_backend._Compiler, "_build", counting)
    return counts


def frozen(model):
    options = {"freeze": True, "fallback": False}
    return torch.compile(model, backend="polyloom", options=options)


def small_model():
    """Its first weight is too large to be compared whole."""
    return nn.Sequential(nn.Linear(600, 30), nn.BatchNorm1d(30)).eval()


def test_each_module_is_compiled_again_when_its_weights_change(builds):
    models, x = [small_model(), small_model()], torch.randn(3, 600)
    for _ in range(2):
        for model in models * 2:
            assert_close(frozen(model)(x), model(x))
        models[0].load_state_dict(small_model().state_dict())
    assert builds == [6, 6, 6]


def test_a_fused_step_that_changes_a_few_rows():
    model, x = nn.Embedding(5000, 64), torch.tensor([17, 1234])
    compiled = frozen(model)
    before = compiled(x)
    with torch.enable_grad():
        model(x).sum().backward()
    torch.optim.SGD(model.parameters(), lr=1, fused=True).step()
    assert_close(compiled(x), before - 1)


class Decoder(nn.Module):
    def __init__(self, write):
        super().__init__()
        self.key, self.write = nn.Linear(64, 64), write
        self.register_buffer("cache", torch.zeros(500, 64))

    def forward(self, x, position):
        self.write(self, position, self.key(x))
        torch._dynamo.graph_break()
        return self.key(x) @ self.cache.t()


def in_place(module, position, key):
    module.cache.index_copy_(0, position, key)


def replace(module, position, key):
    module.cache = module.cache.index_copy(0, position, key)


@pytest.mark.parametrize(
    ("write", "mode", "expected"),
    [
        (in_place, torch.no_grad, [2, 2]),
        (replace, torch.no_grad, [3, 3, 3, 3, 2, 2]),
        (torch.compiler.disable(in_place), torch.inference_mode, [2, 3, 3, 2]),
    ],
    ids=["in a graph", "replaced", "in eager"],
)
def test_a_cache_that_one_graph_writes_and_another_reads(
    builds, write, mode, expected
):
    with mode():
        model, twin = Decoder(write), Decoder(write)
        twin.load_state_dict(model.state_dict())
        ours = frozen(model)
        for i in range(1, 9):
            arguments = torch.randn(1, 64), torch.tensor([i])
            assert_close(ours(*arguments), twin(*arguments))
    assert builds == expected


def test_a_graph_that_writes_its_own_buffer():
    class Counter(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.zeros(2))
            self.step = nn.Parameter(torch.ones(2))

        def forward(self, x):
            return self.total.add_(self.step) * x

    ours = frozen(Counter())
    assert [ours(torch.ones(2))[0] for _ in range(3)] == [1, 2, 3]


class Graph:
    """Stands in for the backend: it returns copies of the weights."""

    def __init__(self, model):
        self.model, self.builds, self.code = model, [], []
        self._frozen = _freeze.FrozenGraph(range(7), self._build)

    def _build(self, tensors):
        folded = {i: x.clone() for i, x in tensors.items()}

        def function(*weights):
            return [folded.get(i, x) for i, x in enumerate(weights)]

        self.builds.append(len(folded))
        self.code.append(weakref.ref(function))
        return function

    def check(self):
        weights = [*self.model.parameters(), *self.model.buffers()]
        assert all(map(torch.equal, self._frozen(*weights), weights))


def step(model, **options):
    for parameter in model.parameters():
        parameter.grad = torch.ones_like(parameter)
    torch.optim.SGD(model.parameters(), **options).step()


def new_weight(model):
    model[0].weight = nn.Parameter(torch.randn(30, 600))


CHANGES = {
    "step": step,
    "fused step": lambda m: step(m, fused=True),
    "one element": lambda m: m[0].weight[3, 7].add_(1),
    "parameter": new_weight,
    "buffer": lambda m: setattr(m[1], "running_var", torch.rand(30)),
    "data": lambda m: setattr(m[0].weight, "data", torch.randn(30, 600)),
    "through data": lambda m: m[0].weight.data.mul_(1.01),
    "one element through data": lambda m: m[0].bias.data[7].add_(1),
    "through NumPy": lambda m: m[0].bias.detach().numpy().__iadd__(1),
    "statistics": lambda m: m.train()(torch.randn(3, 600)),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_changes_are_seen_and_soon_compile_no_more(change):
    graph = Graph(small_model())
    for _ in range(200):
        graph.check()
        change(graph.model)
    assert graph.builds[:2] == [7, 7] and len(graph.builds) == 3
    assert graph.builds[-1] < 7
    for _ in range(300):
        graph.check()
    assert graph.builds[3:] == [7]


def test_a_change_to_one_weight_after_another():
    graph = Graph(small_model())
    for weight in [*graph.model.state_dict().values()] * 2:
        graph.check()
        weight.add_(1)
    assert graph.builds == [7, 7, 6, 5, 0]


def test_weights_that_were_made_in_inference_mode():
    with torch.inference_mode():
        graph = Graph(small_model())
        graph.check()
        graph.model.load_state_dict(small_model().state_dict())
        graph.check()
    assert graph.builds == [7, 7]


def test_code_goes_with_its_module():
    graph = Graph(small_model())
    graph.check()
    del graph.model
    gc.collect()
    assert graph.code[0]() is None
