"""The page of `polyloom explain --html`, in a real browser."""

import json
import subprocess

import pytest
import torch

from tools import runfiles
from tools.browser.browser import Browser

POLYLOOM = runfiles.path("compiler/compiler")
MARKUP = '</script><img src=x onerror="window.ran=1">&amp;<!--/*DATA*/'
UNTIMED = ("--seconds", "0")


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.dense = torch.nn.Linear(64, 64)
        self.act = torch.nn.ReLU()

    def forward(self, x):
        return self.act(self.dense(x))  # The block's line.


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = torch.nn.Sequential(Block(), Block(), Block())
        self.head = torch.nn.Linear(64, 16)

    def forward(self, x):
        return self.head(self.blocks(x))


def polyloom(*arguments, status=0):
    result = subprocess.run(
        [POLYLOOM, *arguments], capture_output=True, text=True
    )
    assert result.returncode == status, result.stderr
    return result


@pytest.fixture(scope="module")
def browser():
    with Browser() as browser:
        yield browser


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    torch.manual_seed(0)
    path = tmp_path_factory.mktemp("model") / "net.pt2"
    torch.export.save(torch.export.export(Net(), (torch.ones(32, 64),)), path)
    return path


@pytest.fixture
def show(browser, tmp_path):
    def show(file, *flags):
        polyloom("explain", file, "--html", tmp_path / "page.html", *flags)
        browser.open(tmp_path / "page.html")

    yield show
    browser.check()


def go(browser, link, title):
    browser.click(link)
    heading = "document.querySelector('#title').textContent"
    browser.wait_for(f"{heading} === {json.dumps(title)}")


def view(browser, tab, selector="#view"):
    browser.click(f"#tab-{tab}")
    return "\n".join(browser.texts(selector))


def test_links_source_graphs_code_and_profile(browser, show, model):
    show(model, "--seconds", "0.01", "--threads", "1")
    assert browser.texts("#layers .name")[0] == "blocks.{0-2}.dense"
    go(browser, "#layers a", "blocks.0.dense")
    browser.screenshot("model")
    assert browser.texts("#findings dt")[:3] == ["fused", "tiled", "vectorized"]
    assert "# The block's line." in browser.texts("#source .own")[0]
    assert view(browser, "before", "#view .own").startswith("call linear(")
    assert " add= " in view(browser, "after", "#view .own")
    code = view(browser, "code", "#view .listing")
    assert "static void pl_kernel_0(" in code
    assert code.endswith("}")
    assert view(browser, "profile", "tr.own td:first-child") == (
        "blocks.{0-2}.dense"
    )
    assert browser.texts("tr.own td:nth-child(2)") == ["3"]

    # A later layer has no function of its own.
    go(browser, "#members option:last-child", "blocks.2.dense")
    assert view(browser, "code", "#view .listing") == code
    go(browser, "#findings a", "blocks.2.act")
    browser.click("#tab-after")
    go(browser, "#view a.row:not(.own)", "blocks.2.dense")
    browser.run("history.back()")
    browser.wait_for("document.querySelector('#title').innerText.endsWith('t')")

    browser.type("#filter", "OUTPUT")
    assert "blocks.{0-2}.dense" not in browser.texts("#layers .name")
    assert "head" in browser.texts("#layers .name")


def test_shows_a_gpus_kernels_without_a_gpu(browser, show, model):
    show(model, "--target", "cuda", "--vendor-libraries", "off")
    go(browser, "#layers a", "blocks.0.dense")
    go(browser, "#members option:last-child", "blocks.2.dense")
    assert "__global__" in view(browser, "code")
    assert "only code for the CPU has a profile" in view(browser, "profile")


def test_a_wrong_input_is_an_error_and_not_a_note(model, tmp_path):
    page = tmp_path / "page.html"
    flags = ["--html", page, "--input", tmp_path / "absent.npy"]
    assert "absent.npy" in polyloom("explain", model, *flags, status=1).stderr
    assert not page.exists()


def test_leads_from_the_lines_of_a_c_file(browser, show, tmp_path):
    file = tmp_path / "<b>&.c"
    file.write_bytes(
        b"void f(int n, double* x, double* y) {  // \xff " + MARKUP.encode() +
        b"\n  for (int i = 0; i < n; i++) y[i] = 2 * x[i];"
        b"\n  for (int i = 1; i < n; i++) x[i] = x[i - 1] + y[i];"
        b"\n  while (x[0] > 1) x[0] /= 2;\n}\n"
    )  # fmt: skip
    show(file, "--seconds", "0.01", "--threads", "1")
    go(browser, "#source a[data-number='3']", "<b>&.c:3")
    browser.screenshot("c_file")
    assert "x[i - 1] reads an element" in browser.texts("#findings")[0]
    assert browser.texts("#source .row")[0].endswith("\ufffd " + MARKUP)
    assert "polyloom_kernel_0_" in view(browser, "code")
    assert view(browser, "profile", "tr.own")
    go(browser, "#layers li:last-child a", "<b>&.c:4")
    assert browser.texts("#findings dt") == ["left as it is"]
    assert view(browser, "code") == "No code was generated for it."
    assert browser.run("return document.querySelector('b, img')") is None


def test_names_stay_text_and_other_files_stay_out(
    browser, show, model, tmp_path
):
    secret = tmp_path / "secret.txt"
    secret.write_text("private\n" * 99)
    stored = tmp_path / "net.sdfg.json"
    polyloom("compile", model, "-O0", "--emit", "sdfg", "-o", stored)
    graph = json.loads(stored.read_text())
    for container in graph["containers"]:
        container["name"] += MARKUP
    for node in graph["body"][:1]:
        node["location"] = {"file": str(secret), "line": 1, "label": MARKUP}
    stored.write_text(json.dumps(graph))

    show(stored, *UNTIMED)
    assert browser.texts("#title") == [MARKUP]
    assert "<img src=x" in view(browser, "before")
    assert "<img src=x" in view(browser, "after")
    assert view(browser, "profile") == "Not timed: --seconds is 0"
    assert browser.run("return [window.ran, document.images.length]") == [
        None,
        0,
    ]
    assert "private" not in (tmp_path / "page.html").read_text()


def test_a_file_without_loops_gives_a_page_that_says_so(
    browser, show, tmp_path
):
    (tmp_path / "empty.c").write_text("")
    show(tmp_path / "empty.c", *UNTIMED)
    assert browser.texts("#nothing") == ["It has no loops."]
    assert browser.texts("main") == []
