"""A report in a browser's tab, and finding things in it as a reader would."""

import json

import pytest

from tests.reports.bidi import eventually

LAPTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 800}
# For a test of the scripts' own logic, with a report that a second browser would have to load.
in_one_browser = pytest.mark.parametrize("browser", ["chromium"], indirect=True)
# WebDriver's codes.
KEYS = {
    "Backspace": "\ue003", "Tab": "\ue004", "Enter": "\ue006", "Control": "\ue009",
    "End": "\ue010", "Home": "\ue011", "Left": "\ue012", "Up": "\ue013", "Right": "\ue014",
    "Down": "\ue015",
}  # fmt: skip
# What the tests' scripts may use. Charts and drawings are finished a frame after they appear.
PRELUDE = """
    const all = (selector, within = document) => [...within.querySelectorAll(selector)];
    const frames = () => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
    const settled = () => all(".chart, .stage").length > 0 && frames();
    const labelOf = (element) => element.ariaLabel ?? (element.matches(".model *, :has(.model)")
        ? element.querySelector("span + span").firstChild.data : element.textContent);
    const named = (selector, name, within) => {
        const found = all(selector, within).find(element => name === null || labelOf(element) === name);
        if (!found) throw Error(`no ${selector} ${name}, only ${all(selector, within).map(labelOf)}`);
        return found;
    };
    const fieldOf = (label) => all("label").find(own => own.textContent === label
        || own.firstChild.firstChild?.data === label)?.control ?? named("input", label);
    const tableOf = (title) => named("table", title).closest(".table");
"""


class Report:
    """One tab. Its actions return it, so that they can be chained."""

    def __init__(self, browser, address, locale="en-US"):
        self.browser, self.size = browser, None
        self.context = browser.send("browsingContext.create", type="tab")["context"]
        browser.send("emulation.setLocaleOverride", locale=locale, contexts=[self.context])
        self.send("browsingContext.navigate", url=address, wait="complete")
        self.resize(LAPTOP)

    def send(self, method, **parameters):
        return self.browser.send(method, context=self.context, **parameters)

    def run(self, script, *arguments):
        """Return the value of a JavaScript expression, in which `$` lists the arguments."""
        source = f"(async $ => {{ {PRELUDE} return JSON.stringify(await ({script}) ?? null); }})({json.dumps(arguments)})"
        reply = self.browser.send(
            "script.evaluate",
            expression=source,
            target={"context": self.context},
            awaitPromise=True,
        )
        assert reply["type"] == "success", reply["exceptionDetails"]["text"]
        return json.loads(reply["result"]["value"])

    def do(self, script="0", *arguments):
        self.run(f"({script}, settled())", *arguments)
        return self

    def activate(self):
        """Bring it to the front, since a hidden tab draws no frames."""
        self.send("browsingContext.activate")
        return self

    def resize(self, size):
        if self.activate().size != size:
            self.send("browsingContext.setViewport", viewport=size)
            self.run("frames()")
            self.size = size
        return self

    def afresh(self):
        """Forget every choice, which is quicker than loading the file again."""
        self.resize(LAPTOP)
        return self.do(
            'place.settings = null, history.replaceState(null, "", "#"), dispatchEvent(new Event("popstate"))'
        )

    def reload(self):
        self.send("browsingContext.reload", wait="complete")
        return self.do()

    def travel(self, steps):
        """Go Back, or Forward."""
        self.run(
            'new Promise(done => { addEventListener("popstate", () => done(), {once: true}); history.go($[0]); })',
            steps,
        )
        return self.do()

    def close(self):
        self.send("browsingContext.close")

    @property
    def address(self):
        """The address, once it has caught up with choices that were made very fast."""
        return eventually(
            lambda: self.run("location.hash.slice(1) === String(place.settings) && location.href")
        )

    def click(self, selector, name=None, table=None):
        """Click with the mouse, which hits whatever lies on top there."""
        x, y = self.run(
            """(element => {
                element.scrollIntoView({block: "center", inline: "center"});
                const {x, y, width, height} = element.getBoundingClientRect();
                return [x + width / 2, y + height / 2].map(Math.round);
            })(named($[0], $[1], $[2] ? tableOf($[2]) : document))""",
            selector, name, table,
        )  # fmt: skip
        moves = [{"type": "pointerMove", "x": x, "y": y}]
        moves += [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self.send(
            "input.performActions", actions=[{"type": "pointer", "id": "mouse", "actions": moves}]
        )
        return self.do()

    def press(self, *chords):
        """Press keys, each one a character, a name in KEYS, or a tuple of those held together."""
        strokes = []
        for chord in chords:
            keys = [KEYS.get(key, key) for key in (chord if isinstance(chord, tuple) else [chord])]
            strokes += [{"type": "keyDown", "value": key} for key in keys]
            strokes += [{"type": "keyUp", "value": key} for key in reversed(keys)]
        self.send(
            "input.performActions", actions=[{"type": "key", "id": "keys", "actions": strokes}]
        )
        return self.do()

    def go(self, page, tab=None):
        script = (
            'named("nav [role=tab]", $[0]).click(), $[1] && named("main [role=tab]", $[1]).click()'
        )
        return self.do(script, page, tab)

    def every_tab(self):
        """Open each in turn, and give its page's name and its own."""
        for page in self.run('all("nav [role=tab]").map(labelOf)'):
            for tab in self.go(page).texts("main [role=tab]") or [None]:
                self.go(page, tab)
                yield page, tab

    def focus(self, label):
        return self.do("fieldOf($[0]).focus()", label)

    def type(self, label, text):
        """Replace a box's text, key by key."""
        return self.focus(label).press(("Control", "a"), "Backspace", *text)

    def fill(self, label, value):
        """Set a box or a slider at once, as pasting or dragging does."""
        return self.do(
            'fieldOf($[0]).value = $[1], fieldOf($[0]).dispatchEvent(new Event("input"))',
            label,
            str(value),
        )

    def choose(self, label, option):
        return self.do(
            'named("option", $[1], fieldOf($[0])).selected = true, fieldOf($[0]).dispatchEvent(new Event("change"))',
            label,
            option,
        )

    def tick(self, label):
        return self.do("fieldOf($[0]).click()", label)

    def value(self, label):
        return self.run("fieldOf($[0]).value", label)

    def options(self, label):
        return self.run("[...fieldOf($[0]).options].map(option => option.textContent)", label)

    def texts(self, selector):
        return self.run("all($[0]).map(element => element.textContent)", selector)

    @property
    def answer(self):
        return self.texts(".answer")[0]

    def rows(self, title):
        """A table's cells, as they are on screen."""
        return self.run(
            'all("tbody tr", tableOf($[0])).map(row => [...row.cells].map(cell => cell.textContent.trim()))',
            title,
        )

    def pasted(self):
        """The clipboard's plain text and HTML."""
        self.do("""document.onpaste = (event) => {
            window.pasted = ["plain", "html"].map(kind => event.clipboardData.getData(`text/${kind}`));
        }, window.pasted = null""")
        return eventually(lambda: self.press(("Control", "v")).run("window.pasted"))

    def copied(self, title):
        """Press a table's Copy, and return the pasted rows as dicts by heading."""
        text, _ = self.click("button", "Copy", title).pasted()
        headings, *rows = (line.split("\t") for line in text.splitlines())
        return [dict(zip(headings, row, strict=True)) for row in rows]

    def slips(self):
        """What no view may have: a lapse in its text, no answer, a blank chart or a page too wide."""
        return self.run("""Object.entries({
            lapse: /NaN|undefined|null|\\[object|Infinity/.test(all("main")[0].textContent),
            unanswered: !all(".answer").length,
            blank: all(".chart:not(:has(.trace))").length,
            wide: document.documentElement.scrollWidth > innerWidth,
        }).filter(([, isSo]) => isSo).map(([name]) => name)""")

    def tooltip(self, trace, point):
        self.do(
            'Plotly.Fx.hover(all(".chart")[0], [{curveNumber: $[0], pointNumber: $[1]}])',
            trace,
            point,
        )
        return eventually(lambda: self.texts(".hovertext"))[0]

    def traces(self, name=None):
        """The first chart's traces, or those of one name."""
        traces = self.run('all(".chart")[0].data')
        return [trace for trace in traces if name in (None, trace.get("meta"))]
