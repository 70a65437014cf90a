"""Models as files: where their data lies, and what may be wrong with them."""

import numpy as np
import onnx
import pytest

import polyloom
from frontends.onnx import testing

X = np.array([1, 2, 3], np.float32)
LAYER = """(float[3] x) => (y) <float[3] w = {2, 3, 4}, float[3] b = {5, 6, 7}>
{ z = Mul(x, w) y = Add(z, b) }"""
LFS_POINTER = f"""version https://git-lfs.github.com/spec/v1
oid sha256:{"0" * 64}
size 90387606
"""


def save_with_data(path, location="weights.bin", folder=None):
    """Returns the data file, which the model knows as `location`."""
    model = testing.model(LAYER)
    data = b""
    for tensor in model.graph.initializer:
        array = onnx.numpy_helper.to_array(tensor)
        tensor.CopyFrom(onnx.numpy_helper.from_array(array, tensor.name))
        onnx.external_data_helper.set_external_data(
            tensor, str(location), len(data), array.nbytes
        )
        tensor.ClearField("raw_data")
        data += array.tobytes()
    file = (folder or path.parent) / str(location).replace("\\", "/")
    for made, contents in (path, model.SerializeToString()), (file, data):
        made.parent.mkdir(parents=True, exist_ok=True)
        made.write_bytes(contents)
    return file


def assert_is_the_layer(path):
    assert polyloom.compile(path)(X).tolist() == [7, 12, 19]


@pytest.mark.parametrize("location", ["w.bin", "data/w.bin", "data\\w.bin"])
def test_external_data(location, path):
    save_with_data(path, location)
    assert_is_the_layer(path)


def test_names_as_people_write_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "mes modèles" / "Réseau 1.0.ONNX"
    save_with_data(path, "poids é.data")
    assert_is_the_layer(path)
    np.save("entrée 1.npy", X)
    for words in (
        ["compile", path.relative_to(tmp_path), "-o", "Réseau 1.so"],
        ["run", "Réseau 1.so", "--input", "entrée 1.npy", "--output", "y.npz"],
    ):
        done = testing.command(*words)
        assert done.returncode == 0, done.stderr
    assert np.load("y.npz")["y"].tolist() == [7, 12, 19]


@pytest.mark.parametrize("location", ["{}/w", "../w", "..\\w", "data/../../w"])
def test_data_outside_the_folder_is_refused(location, tmp_path):
    path = tmp_path / "inner" / "model.onnx"
    save_with_data(path, location.format(tmp_path))
    assert "does not lie within the model's folder" in testing.refusal(path)


@pytest.mark.parametrize("link", ["data", "data/w.bin"])
def test_a_link_out_of_the_folder_is_refused(link, tmp_path):
    path = tmp_path / "inner" / "model.onnx"
    save_with_data(path, "data/w.bin", folder=tmp_path)
    (path.parent / link).parent.mkdir(exist_ok=True)
    (path.parent / link).symlink_to(tmp_path / link)
    assert "a link that leads out" in testing.refusal(path)


def test_a_download_cache_links_both_files(tmp_path):
    blob = tmp_path / "blobs" / "1"
    data = save_with_data(blob).rename(blob.with_name("2"))
    path = tmp_path / "snapshot" / "model.onnx"
    path.parent.mkdir()
    path.symlink_to(blob)
    path.with_name("weights.bin").symlink_to(data)
    assert_is_the_layer(path)


def test_missing_and_short_data(path):
    data = save_with_data(path)
    data.write_bytes(data.read_bytes()[:-1])
    assert "has 23 bytes, too few" in testing.refusal(path)
    data.write_text(LFS_POINTER)
    assert "'weights.bin': this is a Git LFS pointer" in testing.refusal(path)
    data.unlink()
    assert "'weights.bin': No such file" in testing.refusal(path)


@pytest.mark.parametrize(
    "contents, cause",
    [
        (b"", "the file is empty"),
        (LFS_POINTER.encode(), "Git LFS pointer"),
        (LFS_POINTER.replace("\n", "\r\n").encode(), "Git LFS pointer"),
        (b"<!DOCTYPE html><title>404</title>", "no ONNX model"),
        (testing.model(LAYER).SerializeToString()[:40], "damaged, cut short"),
    ],
)
def test_what_is_no_model(contents, cause, path):
    path.write_bytes(contents)
    assert cause in testing.refusal(path)


def test_a_missing_model(path):
    assert "No such file" in testing.refusal(path)


def test_damage_never_crashes(path):
    text = """(float[n,2,4] x) => (y)
    <float[2,2,1] w = {1, 2, 3, 4}, int64[2] to = {0, -1}, int64[1] i = {1}> {
      a = Conv<strides = [2], pads = [1, 0]>(x, w)
      b = Reshape(a, to)
      c = Gather<axis = 1>(b, i)
      y = Transpose<perm = [1, 0]>(c)
    }"""
    whole = testing.model(text).SerializeToString()
    refused = 0
    for position in range(len(whole)):
        for byte in b"\x00", b"\x7f":
            path.write_bytes(whole[:position] + byte + whole[position + 1 :])
            try:
                polyloom.sdfg.Graph.read(path)
            except polyloom.Error:
                refused += 1
    assert refused > len(whole)


def test_a_cycle(path):
    text = "(float[2] x) => (y) { a = Add(x, y) y = Relu(a) }"
    message = testing.refusal(testing.save(path, text))
    assert "a cycle: Add 'a' needs Relu 'y' needs Add 'a'" in message


def test_nodes_may_come_in_any_order(path):
    text = "(float[2] x) => (y) { y = Relu(a) a = Neg(x) }"
    testing.check(testing.save(path, text))


def test_all_unsupported_operators_are_listed(path):
    text = """(float[2,2] x, bool c) => (y) {
      a = Det(x)
      b = Det(x)
      d = our.Unknown(a, b)
      y = If(c) <
        then_branch = yes () => (float e) { e = Multinomial(d) },
        else_branch = no () => (float f) { f = Identity(d) }>
    }"""
    lines = testing.refusal(testing.save(path, text)).splitlines()
    assert lines[1:] == [
        "  Det, in Det 'a' and 1 more",
        "  Multinomial, in Multinomial 'e'",
        "  our.Unknown, in our.Unknown 'd'",
    ]


def test_obstacles_of_all_kinds_are_listed(path):
    text = """(float[2,2] x, int64[1] to, string[2] s) => (a, c, d, e, f, g) {
      a = Det(x)
      b = Reshape(x, to)
      c = Neg(b)
      d = Relu<slope = 1.0>(x)
      e = Relu<slope = 2.0>(x)
      f = Concat<axis = 0>(a, s)
      g = com.microsoft.MatMulNBits(b, x, x, "", to)
    }"""
    assert testing.refusal(testing.save(path, text)).splitlines()[1:] == [
        "  Det, in Det 'a'",
        "  com.microsoft.MatMulNBits with the input 'g_idx', in "
        "com.microsoft.MatMulNBits 'g'",
        "Reshape 'b': its input 'shape' must be known when compiling, but "
        "depends on the values of 'to'",
        "Relu 'd': attribute 'slope' is not supported (and so in 1 more)",
        "Concat 'f': input 's': the type string is not supported",
    ]
