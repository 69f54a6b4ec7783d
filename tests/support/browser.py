"""Headless Chromium, driven over its DevTools pipe as a user would drive it: by mouse and keys."""
import base64
import json
import os
import select
import signal
import subprocess

from support.process import TIMEOUT_SECONDS

FLAGS = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--no-first-run",
         "--disable-background-networking", "--disable-component-update", "--disable-extensions",
         "--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server", "--remote-debugging-pipe"]
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39,
             "ArrowDown": 40}
SHIFT = 8
TWO_FRAMES = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
READY = """new Promise((done, fail) => { const check = () =>
    !document.body.ariaBusy ? done() : /cannot be shown/.test(document.body.innerText) ?
    fail(Error('the page failed')) : setTimeout(check, 5); check(); })"""


class Browser:
    """One tab. `problems` and `requests` hold what the last page logged and asked for."""

    def __init__(self, folder, size=(1400, 900), scale=1):
        # Chromium reads commands from descriptor 3 and answers on 4.
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", *FLAGS,
             f"--user-data-dir={folder}/profile"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0,
            env={"PATH": os.defpath, "HOME": str(folder)}, start_new_session=True)
        self._unread, self._last_id, self._session, self._loaded = b"", 0, None, False
        self.problems, self.requests = [], []
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self._session = self.call("Target.attachToTarget", targetId=target,
                                  flatten=True)["sessionId"]
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setDeviceMetricsOverride", width=size[0], height=size[1],
                  deviceScaleFactor=scale, mobile=False)
        self.prefer("light")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], TIMEOUT_SECONDS)[0], \
                "Chromium does not answer"
            chunk = self._process.stdout.read(1 << 20)
            assert chunk, "Chromium ended; is it installed?"
            self._unread += chunk
        text, self._unread = self._unread.split(b"\0", 1)
        message = json.loads(text)
        method, details = message.get("method"), message.get("params")
        if method in ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded",
                      "Page.javascriptDialogOpening"):
            self.problems.append(details)
        elif method == "Network.requestWillBeSent":
            if not details["request"]["url"].startswith("data:"):
                self.requests.append(details["request"]["url"])
        elif method == "Page.loadEventFired":
            self._loaded = True
        return message

    def call(self, method, **params):
        self._last_id += 1
        command = {"id": self._last_id, "method": method, "params": params}
        if self._session:
            command["sessionId"] = self._session
        self._process.stdin.write(json.dumps(command).encode() + b"\0")
        while (answer := self._receive()).get("id") != self._last_id:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, awaitPromise=True,
                           returnByValue=True)
        assert "exceptionDetails" not in answer, (answer, self.problems)
        return answer["result"].get("value")

    def prefer(self, theme):
        """Also asks for no animation, so that each action is complete after two frames."""
        self.call("Emulation.setEmulatedMedia", features=[
            {"name": "prefers-color-scheme", "value": theme},
            {"name": "prefers-reduced-motion", "value": "reduce"}])

    def open(self, path):
        """Loads a file, and waits until a report's page is drawn."""
        self.problems, self.requests, self._loaded = [], [], False
        self.call("Page.navigate", url=path.as_uri())
        while not self._loaded:
            self._receive()
        if path.suffix == ".html":
            self.evaluate(READY)
        self.evaluate(TWO_FRAMES)

    def texts(self, selector):
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})]"
                             ".filter(found => found.checkVisibility())"
                             ".map(found => found.textContent)")

    def text(self, selector):
        """The text of the visible elements that match."""
        return "".join(self.texts(selector))

    def rows(self, selector):
        """The text of each child of each element that matches."""
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})]"
                             ".map(row => [...row.children].map(cell => cell.textContent))")

    def _mouse(self, kind, selector, share, y):
        box = self.evaluate(
            f"document.querySelector({json.dumps(selector)}).getBoundingClientRect().toJSON()")
        self.call("Input.dispatchMouseEvent", type=kind, x=box["x"] + share * box["width"],
                  y=box["y"] + (box["height"] / 2 if y is None else y), button="left",
                  clickCount=1)

    def hover(self, selector, share=0.5, y=None):
        """At a share of the element's width, and `y` pixels below its top."""
        self._mouse("mouseMoved", selector, share, y)
        self.evaluate(TWO_FRAMES)

    def drag(self, selector, start, end, y=None):
        self._mouse("mousePressed", selector, start, y)
        self._mouse("mouseMoved", selector, end, y)
        self._mouse("mouseReleased", selector, end, y)
        self.evaluate(TWO_FRAMES)

    def click(self, selector, share=0.5, y=None):
        self.drag(selector, share, share, y)

    def press(self, *keys, shift=False):
        """Each key is a character or a name in KEY_CODES."""
        for key in keys:
            text = {"Enter": "\r"}.get(key, "" if key in KEY_CODES else key)
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, text=text,
                      windowsVirtualKeyCode=KEY_CODES.get(key, 0), modifiers=SHIFT * shift)
        self.evaluate(TWO_FRAMES)

    def focus(self, selector):
        self.evaluate(f"document.querySelector({json.dumps(selector)}).focus()")

    def screenshot(self):
        """A PNG file's bytes."""
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])
