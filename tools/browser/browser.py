"""Headless Firefox, for tests of HTML pages.

    with Browser() as browser:
        browser.open(Path("report.html"))
        browser.click("#first")
        assert browser.texts("h2") == ["First"]

The browser resolves no host name, so a page has to work offline. Leaving the
`with` block fails if a script threw, or if a page asked for a remote resource.
"""

import base64
import http.client
import json
import os
import re
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from tools import runfiles

_PREFIX = Path(
    runfiles.path("../polyloom_browser_environment/prefix.txt").read_text()
)
_PATIENCE_SECONDS = 120
# How the WebDriver protocol marks a reference to an element.
_ELEMENT = "element-6066-11e4-a52e-4f735466cecf"

_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    # Fewer processes start sooner.
    "dom.ipc.processPrelaunch.enabled": False,
    "fission.autostart": False,
}

_REMOTE_RESOURCES = """
    const tags = document.querySelectorAll('[src], link[href]');
    return [...performance.getEntriesByType('resource').map(e => e.name),
            ...[...tags].map(tag => tag.src || tag.href)]
        .filter(url => !/^(file|data|blob):/.test(url));
"""


class BrowserError(Exception):
    """The browser refused a command, or a page misbehaved."""


class Browser:
    """One window. It takes seconds to start, so share it among tests."""

    def __init__(
        self, width: int = 1400, height: int = 900, dark: bool = False
    ) -> None:
        with ExitStack() as stack:
            home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            self._log = home / "log"
            self._errors_seen = 0
            self._start_driver(home, stack)
            options = {
                "binary": str(_PREFIX / "bin/FirefoxApp/firefox"),
                "args": ["-headless"],
                "prefs": _PREFERENCES | {"ui.systemUsesDarkTheme": int(dark)},
            }
            self._path = "/session"
            wanted = {"alwaysMatch": {"moz:firefoxOptions": options}}
            session = self._send("POST", "", {"capabilities": wanted})
            self._path += "/" + session["sessionId"]
            stack.callback(self._send, "DELETE", "")
            self.resize(width, height)
            self._resources = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        with self._resources:
            if error is None:
                self.check()

    def open(self, page: Path, fragment: str = "") -> None:
        """Loads a file afresh, and checks it."""
        url = page.resolve(strict=True).as_uri()
        self._send("POST", "/url", {"url": "about:blank"})
        self._send("POST", "/url", {"url": f"{url}#{fragment}".rstrip("#")})
        self.check()

    def check(self) -> None:
        """Fails if a script threw since last time, or the page is not local."""
        remote = self.run(_REMOTE_RESOURCES)
        log = self._log.read_text(errors="replace")
        errors = re.findall(r"^JavaScript error: (file:.*)", log, re.MULTILINE)
        problems = errors[self._errors_seen :]
        self._errors_seen = len(errors)
        problems += [f"the page needs {url}" for url in sorted(set(remote))]
        if problems:
            raise BrowserError("\n".join(problems))

    def run(self, script: str, *arguments: object) -> Any:
        """Runs a function's body in the page, and awaits what it returns."""
        body = {"script": script, "args": arguments}
        return self._send("POST", "/execute/sync", body)

    def wait_for(self, expression: str) -> None:
        """Returns once a JavaScript expression is true."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not self.run(f"return Boolean({expression})"):
            self.check()
            if time.monotonic() > deadline:
                raise BrowserError(f"{expression} never became true")
            time.sleep(0.1)

    def texts(self, selector: str) -> list[str]:
        """The text of each match of a CSS selector that is displayed."""
        script = """return [...document.querySelectorAll(arguments[0])]
            .filter(element => element.checkVisibility())
            .map(element => element.innerText ?? element.textContent)"""
        return list(self.run(script, selector))

    def click(self, selector: str) -> None:
        """Clicks the first match with the mouse; fails if it is covered."""
        self._send("POST", f"/element/{self._find(selector)}/click", {})

    def type(self, selector: str, keys: str) -> None:
        """Types into the first match."""
        path = f"/element/{self._find(selector)}/value"
        self._send("POST", path, {"text": keys})

    def resize(self, width: int, height: int) -> None:
        self._send("POST", "/window/rect", {"width": width, "height": height})

    def screenshot(self, name: str, whole_page: bool = False) -> Path:
        """Saves NAME.png among the test's outputs, or else in this folder."""
        path = "/moz/screenshot/full" if whole_page else "/screenshot"
        folder = Path(os.environ.get("TEST_UNDECLARED_OUTPUTS_DIR", "."))
        file = folder / f"{name}.png"
        file.write_bytes(base64.b64decode(self._send("GET", path)))
        return file

    def _start_driver(self, home: Path, stack: ExitStack) -> None:
        driver = subprocess.Popen(
            [_PREFIX / "bin/geckodriver", "--port=0", "--websocket-port=0"],
            env={
                "HOME": str(home),
                "LD_LIBRARY_PATH": str(_PREFIX / "lib"),
                "TMPDIR": str(home),
            },
            stdout=stack.enter_context(self._log.open("w")),
            stderr=subprocess.STDOUT,
        )
        stack.callback(driver.wait)
        stack.callback(driver.terminate)
        deadline = time.monotonic() + _PATIENCE_SECONDS
        pattern = re.compile(r"Listening on 127\.0\.0\.1:(\d+)\n")
        while not (listening := pattern.search(self._log.read_text())):
            if driver.poll() is not None or time.monotonic() > deadline:
                raise BrowserError(f"no geckodriver: {self._log.read_text()}")
            time.sleep(0.05)
        self._connection = http.client.HTTPConnection(
            "127.0.0.1", int(listening[1]), timeout=_PATIENCE_SECONDS
        )

    def _find(self, selector: str) -> str:
        query = {"using": "css selector", "value": selector}
        return str(self._send("POST", "/element", query)[_ELEMENT])

    def _send(self, method: str, path: str, body: object = None) -> Any:
        try:
            self._connection.request(
                method,
                self._path + path,
                None if body is None else json.dumps(body),
                {"Content-Type": "application/json"},
            )
            response = self._connection.getresponse()
            value = json.load(response)["value"]
        finally:
            self._connection.close()
        if response.status != http.HTTPStatus.OK:
            raise BrowserError(f"{value['error']}: {value['message']}")
        return value
