"""Opening reports in Chromium, and finding things in them as a reader would."""

import shutil

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
# Without these Chromium calls home, which has nothing to do with the page.
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
LAPTOP, PHONE = {"width": 1366, "height": 800}, {"width": 390, "height": 800}


class Report:
    """A page, which keeps every error that it logs and every request but the one for itself."""

    def __init__(self, page, path):
        self.page, self.faults = page, []
        page.on(
            "console",
            lambda message: (
                message.type in ("error", "warning") and self.faults.append(message.text)
            ),
        )
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on("dialog", lambda dialog: (self.faults.append(dialog.message), dialog.dismiss()))
        page.on(
            "request",
            lambda request: request.url != path.as_uri() and self.faults.append(request.url),
        )
        page.goto(path.as_uri())

    def go(self, page, tab=None):
        pages = self.page.locator("nav [role=tab]")
        names = [text.partition("\n")[0] for text in pages.all_inner_texts()]
        pages.nth(names.index(page)).click()
        if tab:
            self.page.locator("main").get_by_role("tab", name=tab, exact=True).click()
        return self.settle()

    def settle(self):
        """Charts are drawn, and stages fitted, in the frame after they appear."""
        self.page.evaluate(
            "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
        )
        return self

    def every_tab(self):
        """Opens each in turn, and gives its page's name and its own."""
        for page in self.page.locator("nav [role=tab]").all():
            page.dispatch_event("click")
            name = self.page.locator("h1").text_content()
            for tab in self.page.locator("main [role=tab]").all() or [None]:
                if tab:
                    tab.dispatch_event("click")
                self.settle()
                yield name, tab and tab.text_content()

    def field(self, label):
        return (
            self.page.locator("label.field")
            .filter(has=self.page.locator("span", has_text=label))
            .locator("select, input")
            .first
        )

    def choose(self, label, option):
        self.field(label).select_option(label=option)
        return self.settle()

    def table(self, title):
        return (
            self.page.locator(".table").filter(has=self.page.get_by_role("table", name=title)).first
        )

    def rows(self, title):
        return (
            self.table(title)
            .locator("tbody tr")
            .evaluate_all(
                "rows => rows.map(row => [...row.cells].map(cell => cell.textContent.trim()))"
            )
        )

    def copied(self, title):
        self.table(title).get_by_role("button", name="Copy").click()
        self.table(title).get_by_text("Copied").wait_for()
        return [
            line.split("\t")
            for line in self.page.evaluate("navigator.clipboard.readText()").splitlines()
        ]

    def traces(self):
        return self.page.locator(".chart").evaluate("chart => chart.data")
