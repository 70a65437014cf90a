import datetime
import hashlib
import random

import pytest

from benchmarks import dashboard
from benchmarks.history import results
from tools.browser.browser import Browser

PAGES = ("index", "history", "peers", "roofline")
# Milliseconds, and the speed-ups over ONNX Runtime and Inductor.
MODELS = {"cnn": (16, 1.4, 1.5), "encoder": (21, 0.9, 1.6), "lm": (120, 1.2, 2)}
RUNS = 20


def profile(model, rng):
    kernels = []
    for index in range(20):
        flops, intensity = rng.uniform(1e7, 2e8), 2 ** rng.uniform(-1, 7)
        limit = flops / min(180e9, 30e9 * intensity) * 1e3
        kernels.append(
            {
                "name": f"{model}.layer{index}",
                "ms": limit / (0.1 if index == 7 else rng.uniform(0.6, 0.95)),
                "flops": flops,
                "bytes": flops / intensity,
                "roofline_ms": limit,
            }
        )
    kernels.append(kernels[0] | {"name": "transpose", "flops": 0})
    machine = {"float32_flops_per_second": 180e9, "bytes_per_second": 30e9}
    return {"model": model, "machine": machine, "kernels": kernels}


def write(history, index, benchmarks, profiles=(), **context):
    date = datetime.datetime(2026, 3, 1) + datetime.timedelta(days=index)
    commit = hashlib.sha1(bytes(index)).hexdigest()
    context = {
        "date": date.isoformat(),
        "cpu": "Made-up CPU",
        "num_cpus": 2,
        "commit": commit,
        "subject": f"Make change {index}",
    } | context
    file = {"context": context, "benchmarks": benchmarks, "profiles": profiles}
    history.mkdir(exist_ok=True)
    results.write(file, history / f"{commit}.json")  # Not in the dates' order.


def eventful_run(index):
    """All has 5% noise, and some benchmarks change near the end."""
    rng = random.Random(index)

    def times(ms):
        return [ms / 1e3 * rng.uniform(0.95, 1.05) for _ in range(5)]

    slower = {"encoder": 1.3 if index >= RUNS - 3 else 1}
    rows = []
    for model, (ms, runtime, inductor) in MODELS.items():
        ours = times(ms * slower.get(model, 1))
        peers = {
            "Inductor": [t * inductor for t in ours],
            "ONNX Runtime": [t * runtime for t in ours],
        }
        name = f"models/{model}/threads:2"
        rows += results.timed(name, ours, peers, ms * 3_000_000)
    last = index == RUNS - 1
    rows += results.timed("nests/lu", times(60 if last else 90))
    rows += results.timed("nests/gemm_1" if last else "nests/gemm", times(40))
    if last:
        return rows + results.failed("kernels/Softmax", "out of memory")
    return rows + results.timed("kernels/Softmax", times(0.8))


@pytest.fixture(scope="module")
def eventful(tmp_path_factory):
    history = tmp_path_factory.mktemp("eventful") / "history"
    rng = random.Random(0)
    profiles = [profile(model, rng) for model in MODELS]
    for index in range(RUNS):
        write(history, index, eventful_run(index), profiles)
    return history


@pytest.fixture(scope="module")
def browser():
    with Browser() as browser:
        yield browser


@pytest.fixture
def history(tmp_path):
    (tmp_path / "history").mkdir()
    return tmp_path / "history"


@pytest.fixture
def visit(browser, tmp_path):
    """Writes the site, and opens a page with its first charts drawn."""

    def visit(history, page, *flags):
        site = tmp_path / "site"
        assert dashboard.main([str(history), "-o", str(site), *flags]) == 0
        browser.open(site / f"{page}.html")
        browser.wait_for(
            "[...document.querySelectorAll('.chart:not(.drawn)')].every("
            "chart => chart.getBoundingClientRect().top > innerHeight + 500)"
        )

    yield visit
    browser.check()


def trace(browser, chart, name):
    script = """return document.querySelector(arguments[0] + ' .chart')
        .data.find(trace => trace.name == arguments[1])"""
    return browser.run(script, chart, name)


def test_the_overview_puts_regressions_first(browser, visit, eventful):
    visit(eventful, "index")
    browser.screenshot("overview", whole_page=True)
    assert browser.texts("h1") == ["2 regressions"]
    assert browser.texts("h2")[0] == "Regressions"
    names = ["kernels/Softmax", "models/encoder/threads:2"]
    assert browser.texts("#regressions h3") == names
    failure, slower = browser.texts("#regressions .note")
    assert failure == "out of memory"
    assert slower.endswith(f"Make change {RUNS - 3}")
    assert browser.texts("#improved a") == ["nests/lu"]
    browser.click("#improved a")
    browser.wait_for("document.querySelector(':target .drawn')")
    assert browser.texts(":target h3") == ["nests/lu"]


def test_the_history_has_noise_bands_and_commits(browser, visit, eventful):
    visit(eventful, "history")
    browser.screenshot("history")
    browser.type("#filter", "LU nests")
    assert browser.texts("h3") == ["nests/lu"]
    browser.wait_for("document.querySelector('article:not([hidden]) .drawn')")
    band = trace(browser, "article:not([hidden])", "noise band")["y"]
    runs = trace(browser, "article:not([hidden])", "runs")
    assert all(min(band) < ms < max(band) for ms in runs["y"][:-1])
    assert runs["y"][-1] < min(band)
    assert runs["hovertext"][3].endswith("Make change 3")
    browser.type("#filter", "!")
    assert browser.texts("#no-match") and not browser.texts("h3")


def test_the_peers_have_geometric_means(browser, visit, eventful):
    visit(eventful, "peers")
    browser.screenshot("peers")
    means = [text[:4] for text in browser.texts("tfoot td")[1:]]
    assert means == ["1.69", "1.15"]
    assert [text[:4] for text in browser.texts("td.worse")] == ["0.90"]
    speedups = trace(browser, "main", "ONNX Runtime")["x"]
    assert speedups == pytest.approx([1.4, 0.9, 1.2])


def test_kernels_lie_under_the_roofline(browser, visit, eventful):
    visit(eventful, "roofline")
    browser.screenshot("roofline", whole_page=True)
    kernels = trace(browser, "main", "cnn")
    assert len(kernels["x"]) == 20
    for intensity, speed in zip(kernels["x"], kernels["y"], strict=True):
        assert 0.099 < speed / min(180, 30 * intensity) < 0.951
    assert browser.texts("#kernels td")[0].endswith(".layer7")


def test_a_renamed_benchmark_is_pointed_out_and_can_be_joined(
    browser, visit, eventful
):
    visit(eventful, "index")
    assert browser.texts("#new a") == ["nests/gemm_1"]
    assert "If it is now nests/gemm_1" in browser.texts("#absent td")[0]
    visit(eventful, "index", "--renamed", "nests/gemm", "nests/gemm_1")
    assert not browser.texts("#new, #absent")


def test_an_empty_history_says_how_to_begin(browser, visit, history):
    visit(history, "index")
    browser.screenshot("empty")
    assert browser.texts("h1") == ["No results yet"]


def test_a_single_plain_run_gives_every_page(browser, visit, history):
    (history / "plain.json").write_text(
        '{"benchmarks": [{"name": "Sort", "real_time": 1500}]}'
    )
    leads = []
    for page in PAGES:
        visit(history, page)
        leads += browser.texts("h1, .lead, .figure")
    browser.screenshot("single")
    assert leads[0] == "Nothing to compare with yet"
    for phrase in "1.50 µs", "No run has been compared", "No run has a profile":
        assert phrase in " ".join(leads)


def test_damaged_files_are_named_and_left_out(browser, visit, history, capsys):
    write(history, 0, results.timed("a", [1]))
    write(history, 1, results.timed("a", [1]))
    (history / "cut.json").write_text('{"benchmarks": [{"na')
    (history / "future.json").write_text('{"context": {"polyloom_format": 9}}')
    (history / "README.md").write_text("No run")
    visit(history, "index")
    browser.screenshot("damaged")
    assert browser.texts("h1") == ["No regressions"]
    cut, future = browser.texts("#problems li")
    assert cut.startswith("cut.json is not Google Benchmark JSON")
    assert future.startswith("future.json has format 9")
    assert "cut.json" in capsys.readouterr().err


def test_a_missing_history_is_named(tmp_path, capsys):
    assert dashboard.main([str(tmp_path / "none"), "-o", str(tmp_path)]) == 2
    assert "none: No such file" in capsys.readouterr().err


def test_cpus_are_kept_apart(browser, visit, history):
    write(history, 0, results.timed("a", [1]), cpu="Fast")
    write(history, 1, results.timed("a", [1]), cpu="Fast")
    write(history, 2, results.timed("a", [5]), cpu="Slow")
    visit(history, "index")
    browser.screenshot("machines")
    assert browser.texts("h1") == ["Nothing to compare with yet"]
    assert browser.texts(".machines a") == ["Slow, 2 cores", "Fast, 2 cores"]
    browser.click(".machines a:nth-child(2)")
    assert browser.texts("h1") == ["No regressions"]


def test_names_from_files_stay_text(browser, visit, history):
    name = '<a href="x">&amp;"</script><img src=x>{{ 1 }}%{x}'
    for index, seconds in enumerate([1, 2]):
        rows = results.timed(name, [seconds], {name: [3]})
        rows += results.failed("other", name)
        profiles = [profile(name, random.Random(0))]
        write(history, index, rows, profiles, cpu=name, subject=name)
    for page in PAGES:
        visit(history, page)
        assert name in browser.texts("main")[0]
        if page in ("index", "history"):
            hover = """Plotly.Fx.hover(document.querySelector('.chart'),
                [{curveNumber: 2, pointNumber: 1}])"""
            browser.run(hover)
            browser.wait_for("document.querySelector('.hovertext')")
        drawn = browser.texts(".legendtext, .hovertext")
        assert any(name in text for text in drawn)
        assert not browser.run("return document.querySelector('img, svg a')")


def test_a_phone_needs_no_sideways_scrolling(browser, visit, eventful):
    browser.resize(500, 900)
    for page in PAGES:
        visit(eventful, page)
        browser.screenshot(f"narrow-{page}")
        assert browser.run("return document.body.scrollWidth <= innerWidth")
    browser.resize(1400, 900)
