"""Start a stock Chromium or Firefox, and speak WebDriver BiDi to it, which both understand."""

import json
import os
import re
import shutil
import subprocess
import time
from contextlib import contextmanager
from itertools import count

from websockets.sync.client import connect

PATIENCE = 120  # Seconds. Parsing the chart library is slow on a busy machine.
# Without these the browsers call home, which has nothing to do with the page.
CHROMIUM_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--remote-debugging-pipe",
    "--process-per-site",  # So that the chart library is compiled once.
    # Pages of its own, which it would draw unseen.
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess",
    *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
]
# Under remote control, Firefox turns off its updates, telemetry and the like by itself.
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.push.connection.enabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "browser.newtab.preload": False,
    "browser.download.folderList": 2,  # That is, browser.download.dir.
}


class AbsentError(Exception):
    """A browser or its driver is not installed."""


def program(*names):
    if not (found := next(filter(None, map(shutil.which, names)), None)):
        raise AbsentError(f"there is no {names[0]} on PATH to open reports with")
    return found


def chromium(folder):
    """Return the command, the pattern of the port that it prints, and the session's options."""
    options = {
        "binary": program("chromium", "chromium-browser", "google-chrome"),
        "args": [*CHROMIUM_FLAGS, f"--user-data-dir={folder / 'profile'}"],
        "prefs": {"download.default_directory": str(folder)},
    }
    command = [program("chromedriver"), "--port=0"]
    return command, r"successfully on port (\d+)", {"goog:chromeOptions": options}


def firefox(folder):
    """Likewise. Firefox needs no driver."""
    (profile := folder / "profile").mkdir()
    preferences = FIREFOX_PREFERENCES | {"browser.download.dir": str(folder)}
    lines = (f"user_pref({json.dumps(pair)[1:-1]});\n" for pair in preferences.items())
    (profile / "user.js").write_text("".join(lines), "utf-8")
    command = [program("firefox", "firefox-esr"), "--headless", "--no-remote", "--profile", profile]
    return [*command, "--remote-debugging-port", "0"], r"listening on ws://[\d.]+:(\d+)", {}


BROWSERS = {"chromium": chromium, "firefox": firefox}


class Browser:
    """A session. `events` gathers what the browser reports, and downloads go to `folder`."""

    def __init__(self, socket, folder):
        self.socket, self.folder, self.events, self.ids = socket, folder, [], count()

    def send(self, method, **parameters):
        sent = next(self.ids)
        self.socket.send(json.dumps({"id": sent, "method": method, "params": parameters}))
        while (message := json.loads(self.socket.recv(PATIENCE))).get("id") != sent:
            self.events.append(message)
        assert message["type"] == "success", (method, message["error"], message["message"])
        return message["result"]

    def faults(self):
        """Take the errors logged, the dialogs opened, and the requests for anything but a file."""
        self.send("browsingContext.getTree")  # Its answer comes after the events so far.
        events, self.events = [event["params"] for event in self.events], []
        return [
            event
            for event in events
            if event.get("level") not in ("info", "debug")
            and not event.get("request", {}).get("url", "").startswith(("file:", "data:", "blob:"))
        ]


def eventually(find):
    """Return the first true thing that `find` gives."""
    deadline = time.monotonic() + PATIENCE
    while not (found := find()):
        assert time.monotonic() < deadline, "the browser took too long"
        time.sleep(0.05)
    return found


@contextmanager
def launched(name, folder):
    """Run a browser, with all its files in an empty folder."""
    command, announcement, options = BROWSERS[name](folder)
    log = folder / "browser.log"
    with log.open("wb") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output)

    def port():
        assert process.poll() is None, log.read_text(errors="replace")
        return re.search(announcement, log.read_text(errors="replace"))

    try:
        address = f"ws://127.0.0.1:{eventually(port)[1]}/session"
        with connect(
            address, proxy=None, max_size=None, ping_interval=None, open_timeout=PATIENCE
        ) as socket:
            browser = Browser(socket, folder)
            browser.send("session.new", capabilities={"alwaysMatch": options})
            try:
                events = [
                    "log.entryAdded",
                    "network.beforeRequestSent",
                    "browsingContext.userPromptOpened",
                ]
                browser.send("session.subscribe", events=events)
                yield browser
            finally:
                browser.send("session.end")
    finally:
        process.terminate()
        process.wait()
