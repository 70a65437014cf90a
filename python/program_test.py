"""polyloom.compile, and the programs that it gives."""

import collections
import dataclasses
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

import polyloom
from tools import runfiles

Pair = collections.namedtuple("Pair", ["low", "high"])


@dataclasses.dataclass
class Scores:
    best: torch.Tensor
    rest: list[torch.Tensor]


torch.export.register_dataclass(Scores, serialized_type_name="test.Scores")


class Nested(nn.Module):
    def forward(self, batch, scale, *, shift):
        a, (b, c) = batch["a"], batch["more"]
        scores = Scores(a * scale, [b + shift, c])
        return {"scores": scores, "none": None, "rows": a.shape[0]}


def nested_arguments(rows=3):
    batch = {"a": torch.randn(rows), "more": [torch.randn(2), torch.randn(4)]}
    return (batch, 2.5), {"shift": torch.randn(2)}


def assert_same_nested(actual, expected):
    assert type(actual["scores"]) is Scores and type(actual["rows"]) is int
    assert_close(vars(actual.pop("scores")), vars(expected.pop("scores")))
    assert actual == expected


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.ones(3))

    def forward(self, x):
        self.total.add_(x)
        return self.total * 2


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture(scope="module")
def affine():
    example = torch.randn(3, 4), torch.randn(3, 4)
    return polyloom.compile(lambda x, y: x * 2 + y, example)


def test_module_export_and_file_agree(tmp_path):
    model = nn.Sequential(nn.Linear(6, 5), nn.ReLU(), nn.LayerNorm(5))
    x = torch.randn(4, 6)
    shapes = ({0: torch.export.Dim("batch", max=9)},)
    exported = torch.export.export(model, (x,), dynamic_shapes=shapes)
    torch.export.save(exported, tmp_path / "model.pt2")
    for program in (
        polyloom.compile(model, x, dynamic_shapes=shapes),
        polyloom.compile(exported),
        polyloom.compile(tmp_path / "model.pt2"),
    ):
        for batch in (1, 9):
            x = torch.randn(batch, 6)
            assert_close(program(x), model(x))
        with pytest.raises(polyloom.Error, match="at most 9"):
            program(torch.randn(10, 6))
    assert "pl_execute" in program.source
    assert "layer_norm" in repr(program.sdfg)


def test_any_layout_of_tensors_and_arrays(affine):
    base = torch.randn(9, 9)
    y = torch.randn(3, 4, requires_grad=True)
    for x in (base[:4, :3].t(), base[::3, 1::2], base[0, :4].expand(3, 4)):
        expected = (x * 2 + y).detach()
        assert_close(affine(x, y), expected)
        result = affine(x.numpy(), y.detach().numpy())
        assert type(result) is np.ndarray
        assert_close(result, expected.numpy())
    assert_close(affine(torch._neg_view(y), y), -y)
    x = np.arange(12, dtype="float32").reshape(3, 4)
    unaligned = np.frombuffer(b"." + x.tobytes(), "float32", offset=1)
    for odd in (x[::-1], x.astype(">f4"), unaligned.reshape(3, 4)):
        np.testing.assert_array_equal(affine(odd, x), odd * 2 + x)


def test_bad_calls_say_what_is_wrong(affine):
    x = torch.randn(3, 4)
    for y, message in [
        (x.t(), r"'y' must be float32\[3, 4\], not float32\[4, 3\]"),
        (x.double(), "'y' must be float32.*not float64"),
        (x.cfloat(), "'y' must be float32.*not complex64"),
        (x.to_sparse(), "sparse"),
        (1.5, "'y' must be float32.*not a float"),
    ]:
        with pytest.raises((polyloom.Error, TypeError), match=message):
            affine(x, y)
    with pytest.raises(TypeError, match="length of 2, but has a length of 1"):
        affine(x)


def test_bad_requests_say_what_is_wrong(tmp_path):
    x = torch.randn(3)
    for options, message in [
        ({"target": "tpu"}, "not 'openmp' or 'cuda'"),
        ({"fp": "fast"}, "not 'relaxed' or 'strict'"),
        ({"cpu": "z80"}, "z80"),
    ]:
        with pytest.raises(polyloom.Error, match=message):
            polyloom.compile(torch.sin, x, **options)
    with pytest.raises(TypeError, match="example_inputs"):
        polyloom.compile(torch.sin)
    with pytest.raises(polyloom.Error, match=r"missing\.pt2"):
        polyloom.compile(tmp_path / "missing.pt2")
    with pytest.raises(polyloom.Error, match=r"missing\.so"):
        polyloom.load(tmp_path / "missing.so")
    with pytest.raises(
        polyloom.UnsupportedError, match=r"program_test\.py.*fft"
    ):
        polyloom.compile(lambda x: torch.fft.fft(x).real, x)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.bool])
def test_types(dtype):
    x = torch.randn(5).to(dtype)
    assert_close(polyloom.compile(lambda x: x * x, x)(x), x * x)


def test_structure_survives_saving(tmp_path):
    args, kwargs = nested_arguments()
    shapes = torch.export.ShapesCollection()
    shapes[args[0]["a"]] = {0: torch.export.Dim("rows")}
    exported = torch.export.export(
        Nested(), args, kwargs, dynamic_shapes=shapes
    )
    torch.export.save(exported, tmp_path / "nested.pt2")
    program = polyloom.compile(exported)
    program.save(tmp_path / "nested.so")
    args, kwargs = nested_arguments(rows=5)
    reordered = dict(reversed(args[0].items()))
    for each in (
        program,
        polyloom.load(tmp_path / "nested.so"),
        polyloom.compile(tmp_path / "nested.pt2"),
    ):
        actual = each(reordered, 2.5, **kwargs)
        assert_same_nested(actual, Nested()(*args, **kwargs))
        with pytest.raises(polyloom.Error, match=r"args\[1\] is 3.0.*for 2.5"):
            each(args[0], 3.0, **kwargs)
        with pytest.raises(TypeError, match=r"kwargs must have.*'shift'"):
            each(*args)

    without_torch = """
import sys
import numpy as np, polyloom
for program in polyloom.load("nested.so"), polyloom.compile("nested.pt2"):
    a, b, c = (np.ones(n, "float32") for n in (3, 2, 4))
    result = program({"a": a, "more": (b, c)}, 2.5, shift=b)
    assert result["scores"]["rest"][0].tolist() == [2, 2], result
assert "torch" not in sys.modules
"""
    subprocess.run(
        [sys.executable, "-c", without_torch], cwd=tmp_path, check=True
    )


def test_named_tuples(tmp_path):
    def spread(pair):
        return Pair(pair.low - 1, pair.high + 1)

    pair = Pair(torch.randn(2), torch.randn(2))
    program = polyloom.compile(spread, (pair,))
    program.save(tmp_path / "spread.so")
    for each in (program, polyloom.load(tmp_path / "spread.so")):
        wider = each(pair)
        assert_close(wider.high, pair.high + 1)
    assert type(program(pair)) is Pair


def test_an_int_that_varies():
    shapes = None, torch.export.Dim.DYNAMIC
    x = torch.randn(3)
    program = polyloom.compile(
        lambda x, n: x * n, (x, 4), dynamic_shapes=shapes
    )
    assert_close(program(x, 7), x * 7)


def test_saving_over_a_loaded_library(tmp_path):
    x, path = torch.ones(2), tmp_path / "one name.so"
    polyloom.compile(torch.sin, x).save(path)
    first = polyloom.load(path)
    polyloom.compile(torch.cos, x).save(path)
    assert_close((first(x), polyloom.load(path)(x)), (x.sin(), x.cos()))
    assert "one_name_run" in path.with_suffix(".h").read_text()
    with pytest.raises(polyloom.Error, match="loaded"):
        first.save(tmp_path / "again.so")


def test_libraries_pass_between_command_and_module(tmp_path):
    program = polyloom.compile(Counter(), torch.ones(3))
    (tmp_path / "counter.sdfg.json").write_text(program.sdfg.to_json())
    command = ["compile", "counter.sdfg.json", "-o", "counter.so"]
    compiler = runfiles.path("compiler/compiler")
    subprocess.run([compiler, *command], cwd=tmp_path, check=True)
    loaded = polyloom.load(tmp_path / "counter.so")
    assert loaded(torch.ones(3)).tolist() == [4, 4, 4]


def test_a_library_of_the_command_writes_only_row_major_inputs(tmp_path):
    class Model(nn.Module):
        def forward(self, x):
            return x.contiguous().relu_()

    x = -torch.ones(3, 3)
    torch.export.save(torch.export.export(Model(), (x,)), tmp_path / "a.pt2")
    command = [runfiles.path("compiler/compiler"), "compile", "a.pt2"]
    subprocess.run([*command, "-o", "a.so"], cwd=tmp_path, check=True)
    loaded = polyloom.load(tmp_path / "a.so")
    with pytest.raises(polyloom.Error, match="strides of its example"):
        loaded(x.t())
    assert loaded(x).eq(0).all() and x.eq(0).all()


def test_buffers_are_state(tmp_path):
    model, x = Counter(), torch.ones(3)
    program = polyloom.compile(model, x)
    assert [program(x)[0] for _ in range(2)] == [4, 6]
    assert program.state["total"] is model.total and model.total[0] == 3
    program.save(tmp_path / "counter.so")
    loaded = polyloom.load(tmp_path / "counter.so")
    assert [loaded(x)[0] for _ in range(2)] == [4, 6]


def scale_then_add(a, b):
    a.mul_(3)
    return b + 1


def test_written_inputs():
    program = polyloom.compile(scale_then_add, (torch.ones(4), torch.ones(4)))
    base = torch.arange(8.0)
    assert program(base[:4], base[4:]).tolist() == [5, 6, 7, 8]
    assert base._version > 0
    assert program(base[::2], base[1::2]).tolist() == [4, 10, 6, 8]
    program(base.numpy()[::-2], np.ones(4, "float32"))
    assert base.tolist() == [0, 9, 18, 27, 12, 15, 18, 21]
    for a, b in [(base[:4], base[2:6]), (base[::2], base[:4])]:
        for pair in [(a, b), (b, a)]:
            with pytest.raises(polyloom.Error, match="overlaps"):
                program(*pair)
    with pytest.raises(polyloom.Error, match="'a' must be a writable"):
        program(np.frombuffer(bytes(16), "float32"), base[:4])


def test_examples_that_overlap(tmp_path):
    def windows(offset=0):
        base = torch.arange(12.0)[offset:]
        return base, (base[3:8], base[:5])

    program = polyloom.compile(scale_then_add, windows(2)[1])
    program.save(tmp_path / "windows.so")
    for each in (program, polyloom.load(tmp_path / "windows.so")):
        (ours, inputs), (theirs, same) = windows(1), windows(1)
        assert_close((each(*inputs), ours), (scale_then_add(*same), theirs))
        with pytest.raises(polyloom.Error, match="must overlap just as"):
            each(torch.ones(5), torch.ones(5))


def test_one_tensor_as_two_examples():
    x, y = torch.randn(3), torch.randn(3)

    class Difference(nn.Module):
        def forward(self, a, b):
            return a - b

    assert_close(polyloom.compile(Difference(), (x, x))(x, y), x - y)
    with pytest.raises(polyloom.UnsupportedError, match="were one tensor"):
        polyloom.compile(torch.export.export(Difference(), (x, x)))


def test_a_size_that_depends_on_values():
    program = polyloom.compile(lambda x: x[x > 0], torch.randn(6))
    for x in (torch.randn(6), -torch.ones(6)):
        assert_close(program(x), x[x > 0])


def test_decompositions_fill_gaps_and_leave_the_export_alone():
    def model(x, y):
        z = torch.ops.aten.hardswish_backward(x, y)
        z.lerp_(y, 0.25)
        return torch.kron(z, y), torch.ops.prims.mul(x, y)

    class Model(nn.Module):
        forward = staticmethod(model)

    inputs = torch.randn(2, 3), torch.randn(2, 3)
    exported = torch.export.export(Model(), inputs)
    before = str(exported.graph)
    assert_close(polyloom.compile(exported)(*inputs), model(*inputs))
    assert str(exported.graph) == before


def test_a_repeat_comes_from_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("POLYLOOM_CACHE", str(tmp_path))
    model, x = nn.Linear(3, 3), torch.randn(2, 3)

    def entries():
        assert_close(polyloom.compile(model, x)(x), model(x))
        return {file.stat().st_ino for file in tmp_path.glob("*/*.entry")}

    first, second = entries(), entries()
    model.bias.data += 1
    assert len(first) == 1 and first == second < entries()


def test_recipes(tmp_path, monkeypatch):
    path = tmp_path / "recipes.json"
    path.write_text("{")
    monkeypatch.setenv("POLYLOOM_RECIPES", str(path))
    x = torch.randn(3)
    with pytest.raises(polyloom.Error, match=r"recipes\.json: damaged"):
        polyloom.compile(torch.tanh, x, recipes=path)
    with pytest.warns(UserWarning, match="no recipes are used"):
        assert_close(polyloom.compile(torch.tanh, x)(x), x.tanh())


def test_threads_follow_pytorch():
    x = torch.randn(1024, 1024)
    program = polyloom.compile(torch.tanh, x)
    tasks = Path("/proc/self/task")
    started = []

    def call():  # A new thread has a new team.
        before = set(tasks.iterdir())
        program(x)
        started.append(len(set(tasks.iterdir()) - before))

    usual = torch.get_num_threads()
    for count in (1, 23):
        torch.set_num_threads(count)
        caller = threading.Thread(target=call)
        caller.start()
        caller.join()
    torch.set_num_threads(usual)
    # LLVM's runtime may reuse the threads of earlier teams.
    assert started[0] == 0 and 0 < started[1] <= 22


def test_a_call_releases_the_gil():
    builder = polyloom.sdfg.Builder()
    count = builder.input("count", "float64", [], written=True)
    with builder.loop_while(count < 1e8):
        builder.assign(count, count + 1)
    program = polyloom.compile(builder.finish())
    count, seen = np.zeros(()), []
    calling = threading.Event()

    def watch():
        calling.wait()
        seen.append(float(count))

    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)  # So that only the call lets the watcher run.
    watcher = threading.Thread(target=watch)
    watcher.start()
    calling.set()
    program(count)
    was_seen = bool(seen)
    sys.setswitchinterval(interval)
    watcher.join()
    assert was_seen and count == 1e8
