"""Archives as people store them, and files that only look like one."""

import json
import re
import shutil
import zipfile

import pytest
import torch
from torch import nn

from frontends.torch import testing
from tools import capped, runfiles

INPUTS = [torch.arange(12.0).view(3, 4)]


class Weights(nn.Module):
    """Every way in which a weight can lie in its storage."""

    def __init__(self):
        super().__init__()
        storage = torch.randn(3000, 4)
        self.whole = nn.Parameter(torch.randn(3, 4))
        self.tied = self.whole
        self.unused = nn.Parameter(torch.randn(7))
        self.transposed = nn.Parameter(torch.randn(4, 3).t())
        self.register_buffer("storage", storage)
        self.register_buffer("offset", storage[2000:2003])
        self.register_buffer("stepped", storage[1::1000])
        self.register_buffer("mask", torch.rand(4) > 0.5, persistent=False)
        self.register_buffer("empty", torch.empty(0, 4))
        self.broadcast = torch.randn(4).expand(3, 4)

    def forward(self, x):
        weights = [self.whole, self.tied, self.transposed, self.offset]
        weights += [self.stepped, self.mask, self.broadcast]
        return [x * weight for weight in weights], self.empty + 1


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    torch.manual_seed(0)
    model = Weights()
    path = tmp_path_factory.mktemp("saved") / "saved.pt2"
    return model, testing.export(model, INPUTS, path)


def rezip(source, target, edit):
    """`edit` maps a name and its bytes to a new pair, or to None."""
    with (
        zipfile.ZipFile(source) as old,
        zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in reversed(old.namelist()):
            if entry := edit(name, old.read(name)):
                new.writestr(*entry)


def entry_of(source, weight):
    with zipfile.ZipFile(source) as archive:
        config = archive.read("saved/data/weights/model_weights_config.json")
    return "weights/" + json.loads(config)["config"][weight]["path_name"]


def assert_refused(path, cause):
    output = path.with_suffix(".so")
    command = runfiles.path("compiler/compiler"), "compile", path, "-o", output
    result = capped.run(*command)
    assert result.returncode == 1, result.stderr
    assert re.search(f"(?s)model.pt2: .*{cause}", result.stderr)


def test_a_renamed_file(saved, path):
    model, source = saved
    path.write_bytes(source.read_bytes())
    testing.assert_matches(path, model, INPUTS)


@pytest.mark.parametrize(
    "rename",
    [
        lambda name: name.removeprefix("saved/"),
        lambda name: "Résumé 2/" + name,
        lambda name: name.replace("/", "\\"),
    ],
)
def test_a_rezipped_file(saved, path, rename):
    model, source = saved
    rezip(source, path, lambda name, data: (rename(name), data))
    with zipfile.ZipFile(path, "a") as archive:
        for folder in ("", "models/", "data/", "data/weights/"):
            archive.writestr(rename(f"saved/{folder}") or "extra/", "")
        archive.writestr("__MACOSX/saved/._archive_format", "")
        archive.writestr("__MACOSX/saved/models/._model.json", "")
    testing.assert_matches(path, model, INPUTS)


def test_unused_weights_and_pickles_are_not_read(saved, path):
    model, source = saved
    dropped = (entry_of(source, "unused"), ".pt")
    rezip(source, path, lambda n, d: None if n.endswith(dropped) else (n, d))
    testing.assert_matches(path, model, INPUTS)


def test_a_short_weight(saved, path):
    _, source = saved
    short = entry_of(source, "transposed")
    rezip(source, path, lambda n, d: (n, d[:-1] if n.endswith(short) else d))
    assert_refused(path, "weight transposed: .* does not fit the 47 bytes")


def test_a_damaged_weight(saved, path):
    model, source = saved
    elements = model.whole.detach().numpy().tobytes()
    path.write_bytes(source.read_bytes().replace(elements, elements[::-1]))
    assert_refused(path, "weight (whole|tied): .*CRC error")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b'"use_pickle": false', b'"use_pickle": true', "nothing is unpickled"),
        (b'"major": 8', b'"major": 9', "schema version 9"),
        (b'"major": 8', b'"major": 8.5', "malformed"),
        (b'"as_int": 1}', b'"as_int": 5e118}', "malformed"),
        (b'"tensor_values"', b'"tensors"', "malformed.*tensor_values"),
        (b'"nodes": [', b'"nodes": ', "malformed"),
        (b'"name": "other"', b'"name": "rhs"', "argument rhs is unknown"),
        (b"aten.mul.Tensor", b"aten.lt.Tensor", "PyTorch recorded a float32"),
        (b"little", b"big", "little-endian"),
    ],
)
def test_an_edited_program(saved, path, old, new, cause):
    rezip(saved[1], path, lambda name, data: (name, data.replace(old, new)))
    assert_refused(path, cause)


def size(expression):
    return {"as_expr": {"expr_str": expression, "hint": {"as_int": 3}}}


@pytest.mark.parametrize(
    ("sizes", "cause"),
    [
        ([{"as_int": 2**62}, {"as_int": 4}], "overflows"),
        ([{"as_int": 1}] * 100_000, "100000 axes, and the limit is 64"),
        ([size("((((s + t + 1)**64)**64)**64)**64")], "size expression"),
        ([size("int(s" + "*0.5" * 100_000 + ")")], "size expression"),
    ],
)
def test_an_absurd_shape(saved, path, sizes, cause):
    def edit(name, data):
        if name.endswith("models/model.json"):
            program = json.loads(data)
            program["graph_module"]["graph"]["tensor_values"]["x"]["sizes"] = (
                sizes
            )
            data = json.dumps(program)
        return name, data

    rezip(saved[1], path, edit)
    assert_refused(path, cause)


@pytest.mark.parametrize(
    ("brackets", "spaces", "cause"),
    [(10**6, 0, "deeper than 512"), (1, 2**25, "256 times the size")],
)
def test_absurd_json(saved, path, brackets, spaces, cause):
    filler = b"[" * brackets + b" " * spaces + b"]" * brackets

    def edit(name, data):
        is_program = name.endswith("models/model.json")
        return name, data.replace(b'"cpu"', filler, 1) if is_program else data

    rezip(saved[1], path, edit)
    assert_refused(path, cause)


def test_an_absurd_broadcast(path):
    model = nn.Module()
    model.register_buffer("ones", torch.ones(1).expand(2**29))
    model.forward = lambda x: x + model.ones[0]
    testing.export(model, INPUTS, path)
    assert_refused(path, "too large to broadcast from 4 bytes")


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x.tensor_split(7), "parts, and the limit is 65536"),
        (lambda x: x.diff(7), "7000000000000, and the limit is 1024"),
    ],
)
def test_an_absurd_count(path, function, message):
    source = path.with_name("source.pt2")
    testing.export(function, INPUTS, source)
    old, new = b'"as_int": 7}', b'"as_int": 7000000000000}'
    rezip(source, path, lambda name, data: (name, data.replace(old, new)))
    assert_refused(path, message)


def test_a_long_chain_of_transposed_reshapes(path):
    def shuffle(x):
        for shape in [(6, 35), (10, 21)] * 20:
            x = x.reshape(shape).t().flatten()
        return x

    inputs = [torch.arange(210.0)]
    testing.export(shuffle, inputs, path)
    testing.assert_matches(path, shuffle, inputs, rtol=0, atol=0)


def test_a_stack_of_many_steps(path):
    def steps(x):
        return torch.stack([x[i % 7] * i for i in range(150)], 1).relu()

    inputs = [torch.randn(7, 33)]
    testing.export(steps, inputs, path)
    testing.assert_matches(path, steps, inputs, rtol=0, atol=0)
    assert "select(" not in testing.text(path)


def test_a_huge_result_takes_no_memory_to_compile(path):
    def stretch(x):
        return nn.functional.interpolate(x, size=2**40)

    testing.export(stretch, [torch.ones(1, 1, 1)], path)
    assert f"float32[1, 1, {2**40}]" in testing.text(path, optimized=True)


def test_a_truncated_file(saved, path):
    path.write_bytes(saved[1].read_bytes()[:-100])
    assert_refused(path, "truncated")


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.touch(), "empty"),
        (lambda path: path.write_text("<html>"), "other than a zip"),
        (
            lambda path: path.write_text("version https://git-lfs.github.com"),
            "git lfs pull",
        ),
        (lambda path: torch.save({}, path), "checkpoint.*torch.export.save"),
        (
            lambda path: torch.save(
                {}, path, _use_new_zipfile_serialization=False
            ),
            "pickle.*torch.export.save",
        ),
        (
            lambda path: torch.jit.trace(nn.ReLU(), INPUTS).save(str(path)),
            "TorchScript.*torch.export.save",
        ),
    ],
)
def test_a_foreign_file(path, write, cause):
    write(path)
    assert_refused(path, cause)


class Gated(nn.Module):
    """PyTorch 2.10.0 exported this to testdata, with a dynamic batch of 4."""

    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(3, 2)
        self.register_buffer("calls", torch.zeros(()))
        self.offsets = torch.tensor([0.5, -0.5])
        with torch.no_grad():
            self.linear.weight.copy_(torch.arange(6.0).view(2, 3))
            self.linear.bias.fill_(1)

    def forward(self, x):
        with torch.no_grad():
            y = self.linear(x) * x.shape[0] ** -0.5 + self.offsets
        y = torch.cond(x.sum() > 0, torch.sin, torch.cos, (y,))
        self.calls.add_(1)
        return y, y[y > 0], x.to(torch.bfloat16).float().view(-1, 6)


def test_an_archive_of_the_oldest_supported_pytorch(path):
    shutil.copy(runfiles.path("frontends/torch/testdata/gated_2_10.pt2"), path)
    model, x = Gated(), torch.randn(10, 3)
    outputs = testing.run(path, [x])
    torch.testing.assert_close(outputs, [*model(x), model.calls])
