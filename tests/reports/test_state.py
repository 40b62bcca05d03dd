"""The reader's place and choices last, in each browser, and numbers are shown and read one way."""

import pytest

from tests.reports.bidi import eventually
from tests.reports.browser import PHONE, Report, in_one_browser


def view(report):
    """All that is on screen, with what the controls hold and which node is chosen."""
    return report.run("""[
        all("main :is(h1, .answer, td, .node, .twig-row, [aria-selected=true], [aria-pressed=true])").map(own => own.textContent),
        all("main :is(input, select)").map(own => own.type === "checkbox" ? own.checked : own.value),
    ]""")


def test_choices_last_through_other_tabs_a_reload_and_a_link(browser, mailing):
    choices = {
        ("Accuracy", "Profit"): lambda r: r.choose("State", "No").type("Cost per case", "7.5"),
        ("Importance",): lambda r: r.choose("Model", "Bayes"),
        ("Cross-validation",): lambda r: r.choose("Measure", "Lift"),
        ("Tree", "Tree"): lambda r: (
            r.fill("Levels", 2).click("[aria-expanded=false] .toggle").press("Down")
        ),
        ("Tree", "Leaves"): lambda r: r.type("Filter: Leaves", "cases>30").click(
            "th button", "Cases"
        ),
        ("Tree", "Content"): lambda r: r.fill("Search the content", "age"),
        ("Tree", "Dependency network"): lambda r: r.click("button.node", "Age"),
        ("Network", "Influences"): lambda r: r.choose("Region", "Pacific"),
        ("Segments", "Characteristics"): lambda r: r.choose("Cluster", "Cluster 2").click(
            "button", "Next"
        ),
    }
    views = {}
    for place, choose in choices.items():
        untouched = view(mailing.go(*place))
        views[place] = view(choose(mailing))
        assert views[place] != untouched, place
    sent = Report(browser, mailing.address)
    assert view(sent.reload()) == views["Segments", "Characteristics"]
    assert {place: view(sent.go(*place)) for place in choices} == views
    sent.close()


def test_back_and_forward_walk_the_pages_and_tabs_and_forget_nothing(mailing):
    lift = view(mailing.go("Accuracy"))
    profit = view(mailing.go("Accuracy", "Profit").type("Fixed cost", "12"))
    tree = view(mailing.go("Tree"))
    assert [view(mailing.travel(step)) for step in (-1, -1, 1, 1, -2)] == [
        profit,
        lift,
        profit,
        tree,
        lift,
    ]
    assert view(mailing.go("Accuracy", "Profit")) == profit


@pytest.mark.parametrize("page", ["9-of-x", "1.5-of-{}"])
def test_a_link_with_unknown_names_falls_back_to_the_usual_view(mailing, page):
    usual = view(mailing.go("Tree", "Leaves"))
    page = page.format(len(mailing.copied("Leaves")))
    mailing.go("Overview").do(
        "location.hash = $[0]",
        f"page=model.Tree&Tree.tab=Leaves&Tree.state=Gone&Tree.leaves.sort=-Gone&Tree.leaves.page={page}&%",
    )
    eventually(lambda: mailing.texts("h1") == ["Tree"])
    assert view(mailing) == usual


@in_one_browser
def test_a_link_hides_nothing_that_no_control_can_bring_back(mailing):
    mailing.do("location.hash = $[0]", "page=model.Network&Network.inputs.find=age")
    eventually(lambda: mailing.texts("h1") == ["Network"])
    assert mailing.value("Find") == "age"


def test_hundreds_of_quick_changes_end_up_in_the_address(mailing):
    mailing.go("Tree", "Leaves").do("""range(300).forEach(count => {
        fieldOf("Least cases").value = 1000 + count;
        fieldOf("Least cases").dispatchEvent(new Event("input"));
    })""")
    assert "Tree.least-cases=1299" in mailing.address


def test_another_page_starts_at_its_top(mailing):
    mailing.go("Tree", "Leaves").do("scrollTo(0, 300)")
    assert mailing.run("scrollY") > 0 == mailing.go("Network").run("scrollY")


def test_item_names_keep_the_filters_and_the_order(orders):
    orders.go("Baskets", "Rules").choose("It also has", "Water Bottle").fill(
        "Filter: Rules", "road"
    )
    short = orders.click("th button", "Cases").rows("Rules")
    long = orders.choose("Item names", "Long").rows("Rules")
    assert [row[2:] for row in long] == [row[2:] for row in short]
    assert {row[1] for row in long} == {"Products(Water Bottle) = Existing"}


def test_pages_and_tabs_are_reached_by_keyboard(mailing):
    mailing.click("nav [role=tab]", "Overview").press("End", "Up", "Tab", "End")
    assert mailing.texts("h1, main [role=tab][aria-selected=true]") == ["Income Line", "Content"]
    rows = mailing.press("Tab", "Tab", "Down").rows("Distribution")
    assert ["Age", "Coefficient"] in [[row[0], row[-1]] for row in rows]


def test_the_first_column_stays_while_a_table_scrolls(mailing):
    mailing.resize(PHONE).go("Segments", "Profiles")
    lefts = 'all("tbody td").slice(0, 2).map(cell => cell.getBoundingClientRect().x)'
    first, second = mailing.run(lefts)
    assert mailing.do('all(".scroller")[0].scrollLeft = 200').run(lefts) == pytest.approx(
        [first, second - 200], abs=1
    )


SHOWN = {
    "number(123198852.64)": "123,198,853",
    "number(80)": "80",
    "number(-0.000012345678)": "\N{MINUS SIGN}0.00001235",
    "number(1.5e-9)": "1.5E\N{MINUS SIGN}9",
    "plusMinus(1013.18, 0.1)": "1,013.18 ± 0.10",
    "plusMinus(18262, 3.5, true)": "2020-01-01 ± 3.5 days",
    "[0.51231, 0.51239].map(apart(decimal, [0.51231, 0.51239])).join(' ')": "0.5123 0.5124",
    "[1e-5, 0, 0.99999, 1].map(percent).join(' ')": "<0.1% 0.0% >99.9% 100.0%",
    "decimal(0.00002)": "0.00002",
    "cutOff(0.71229)": "0.7122",
    "cutOff(0.71229, 0.71222)": "0.71229",
    "cutOff(0.000034567)": "0.00003456",
    "number(null)": "\N{EN DASH}",
    "String(new Set(range(60).map(colorAt)).size)": "60",
}
READ = {
    "0,75": 0.75,
    "0.75": 0.75,
    "50k": 50000,
    "1 200,5": 1200.5,
    "1.234.567": 1234567,
    "30%": 0.3,
}
NOT_READ = ["", "1-2", "abc", "1,2,3", "5kg", "0x10"]


@pytest.mark.parametrize(
    ("locale", "signs", "ambiguous"),
    [("en-US", ".,", [1500, 1.5]), ("de-DE", ",\u202f", [1.5, 1500])],
)
def test_numbers_are_shown_and_read_in_the_readers_language(
    db, open_report, locale, signs, ambiguous
):
    report = open_report(db, "Paths", locale=locale)
    expected = [text.translate(str.maketrans(".,", signs)) for text in SHOWN.values()]
    assert report.run(f"[{', '.join(SHOWN)}]") == expected
    read = report.run("$.map(parseNumber)", *READ, "1,500", "1.500", *NOT_READ)
    assert read == [*READ.values(), *ambiguous, *[None] * len(NOT_READ)]


def test_a_cost_typed_with_a_comma_means_the_same_in_another_language(db, open_report, orders):
    german = open_report(db, "Orders", locale="de-DE").go("Accuracy", "Profit")
    german.type("Cost per case", "0,75").type("Population", "50k")
    assert german.texts(".pairs .value") == ["= 50000", "", "", ""]
    link, rows = german.address, german.rows("At the peak")
    orders.activate().do("location.href = $[0]", link)
    eventually(lambda: orders.texts("h1") == ["Accuracy"])
    assert (orders.value("Cost per case"), orders.value("Population")) == ("0.75", "50000")
    in_english = str.maketrans(",\u202f", ".,")
    assert orders.rows("At the peak") == [
        [cell.translate(in_english) for cell in row] for row in rows
    ]
