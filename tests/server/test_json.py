"""The JSON API gives what DMX gives, and explains what it refuses."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import numpy as np
import pytest
from openapi_spec_validator import validate

import dmxlite
from dmxlite.server.json_api.openapi import describe_api
from dmxlite.server.json_api.routes import Endpoint
from dmxlite.server.json_api.service import JsonService
from dmxlite.server.sessions import Run, Sessions
from dmxlite.server.settings import ServerSettings
from tests.server.asking import JsonClient, predict_path
from tests.server.models import ODD_NAME, trained_catalog
from tests.server.serving import serving


@pytest.fixture(scope="module")
def db():
    return trained_catalog()


@pytest.fixture(scope="module")
def api(db):
    with serving(db) as client:
        yield JsonClient(client)


def singleton(db, model, items, values):
    text = f"SELECT {items} FROM {model} NATURAL PREDICTION JOIN (SELECT {values}) AS t"
    return db.execute(text).fetchone()


def test_several_targets_of_each_type_are_what_a_query_gives(db, api):
    def asked(items):
        return singleton(
            db, "Tree", items, "60 AS Age, 'Ely' AS [Home Town], '2011-01-01' AS Joined"
        )

    (found,) = api.predict(
        "tree", {"AGE": 60, "home_town": "Ely", "Joined": "2011-01-01T00:00:00Z"}
    )
    assert list(found) == ["Member", "Spend", "Band", "Renewal", "Plan"]
    gold, basic = asked("PredictProbability(Plan, 'gold'), PredictProbability(Plan, 'basic')")
    assert found["Plan"] == {"value": "gold", "probabilities": {"basic": basic, "gold": gold}}
    assert tuple(found["Spend"].values()) == asked("Spend, PredictStdev(Spend)")
    assert found["Spend"]["value"] == pytest.approx(60 * 2 + 50, abs=10)
    assert found["Member"]["value"] is True
    assert found["Member"]["probabilities"]["true"] == asked("PredictProbability(Member)")[0]
    assert found["Renewal"]["value"] == "2030-02-01T00:00:00"
    assert found["Renewal"]["probabilities"]["2030-02-01T00:00:00"] > 0.8
    band = found["Band"]
    in_dmx = asked("Band, PredictProbability(Band)")
    assert (band["value"], band["probabilities"][str(band["value"])]) == in_dmx


def test_a_missing_field_is_unmapped_and_null_is_null(db, api):
    cases = {"Age": 45}, {"Age": 45, "Home Town": None}, {"Id": 1, "Plan": "x", "Age": 45}
    left_out, null, with_extras = (each["$CLUSTER"] for each in api.predict("Groups", *cases))
    items = "Cluster(), ClusterProbability('Cluster 1')"
    for found, values in (left_out, "45 AS Age"), (null, "45 AS Age, NULL AS [Home Town]"):
        expected = singleton(db, "Groups", items, values)
        assert (found["value"], found["probabilities"]["Cluster 1"]) == expected
    assert with_extras == left_out
    # In training, only people of Ely had no town.
    unasked, unknown = api.predict("Tree", {}, {"Home Town": None})
    assert (unknown["Spend"]["value"],) == singleton(db, "Tree", "Spend", "NULL AS [Home Town]")
    assert unknown["Spend"]["value"] > unasked["Spend"]["value"] + 10


def test_an_empty_case_gets_the_overall_answer_and_no_case_gets_none(db, api):
    (expected,) = db.execute("SELECT Spend FROM Tree").fetchone()
    assert api.predict("Tree", {})[0]["Spend"]["value"] == expected
    assert api.predict("Tree") == []


def test_a_batch_is_answered_in_order_as_singletons_are(db, api):
    towns = {"Home Town": "Ely"}, {}, {"Home Town": "Leek"}
    cases = [{"Age": 20 + number % 50} | towns[number % 3] for number in range(450)]
    found = api.predict("Groups", *cases)
    for number in 0, 1, 200, 401, 449:
        (alone,) = api.predict("Groups", cases[number])
        chances = alone["$CLUSTER"]["probabilities"]
        assert found[number]["$CLUSTER"]["probabilities"] == pytest.approx(chances, rel=1e-12)


def test_nested_tables_go_in_as_lists(db, api):
    cases = [{"Basket": rows} for rows in ([{"item": "tea", "Size": "big"}], ["tea"], [], None)]
    found = [each["Plan"]["probabilities"]["gold"] for each in api.predict("Shoppers", *cases)]
    for position, row in enumerate(["'tea' AS Item, 'big' AS Size", "'tea' AS Item"]):
        given = f"(SELECT {row}) AS Basket"
        (expected,) = singleton(db, "Shoppers", "PredictProbability(Plan, 'gold')", given)
        assert found[position] == pytest.approx(expected, rel=1e-12)
    assert found[2] == found[3] != found[1]


def test_recommendations_and_next_steps_come_out_as_lists(db, api):
    items = "PredictAssociation(Basket, INCLUDE_STATISTICS, 2)"
    (expected,) = singleton(db, "Offers", items, "(SELECT 'bread' AS Item) AS Basket")
    assert api.predict("Offers", {"Basket": ["bread"]}, top=2) == [{"Basket": expected}]
    assert expected[0]["Item"] == "jam"
    (found,) = api.predict("Paths", {"Path": [{"Step": 1, "Page": "home"}]}, top=2)
    assert [step["Page"] for step in found["Path"]] == ["shop", "pay"]


def test_an_anomaly_has_its_score(db, api):
    usual, odd = api.predict("Odd", {"Age": 40, "Spend": 82}, {"Age": 40, "Spend": 900})
    (expected,) = singleton(db, "Odd", "PredictAnomaly()", "40 AS Age, 900 AS Spend")
    assert odd == {"$ANOMALY": {"value": pytest.approx(expected)}}
    assert usual["$ANOMALY"]["value"] < 0.5 < expected


def test_names_need_only_the_escapes_of_a_url(api):
    assert api.predict(ODD_NAME, {"To]wn'": "Ely"})[0]["Pl]an"]["value"] == "gold"


def test_an_unseen_state_gives_a_notice(api):
    reply = api.ask(predict_path("Tree"), {"cases": [{"Home Town": "Rye"}]})
    assert reply["notices"] == [
        "1 value of [Home Town] read as missing: the model has no such state"
    ]


@pytest.mark.parametrize(
    ("model", "body", "status", "said"),
    [
        (
            "Tree",
            [{}, {"Agge": 1}],
            400,
            "case 2: model [Tree] has no column [Agge] did you mean [Age]?",
        ),
        ("Tree", [{"Age": 1, "age": 2}], 400, "[Age] and [age] are the same field"),
        (
            "Tree",
            [{"Age": 1}, {}, {"Age": "old"}],
            422,
            "case 3, column [Age]: 'old' is not a LONG",
        ),
        ("Tree", [{"Age": 1.5}], 422, "1.5 is not a LONG"),
        ("Tree", [{"Joined": 20200101}], 422, "is not a DATE"),
        ("Tree", [{"Home Town": ["Ely"]}], 422, "[Home Town] must be a single value"),
        ("Tree", [3], 400, "case 1 must map names"),
        (ODD_NAME, [{"Home Town": "Ely"}], 400, "has no column [Home Town]"),
        ("Shoppers", [{"Basket": "tea"}], 422, "must be a list"),
        ("Shoppers", [{"Basket": [{"Itme": "tea"}]}], 400, "did you mean [Item]?"),
        ("Shoppers", [{"Basket": [{"Size": "big"}]}], 422, "without its key, [Item]"),
        ("Paths", [{"Path": ["home"]}], 422, "each step must name its fields"),
        ("Sales", [{}], 422, "forecasts series"),
        ("Untrained", [{}], 400, "is not trained"),
        ("Tre", [{}], 404, "did you mean [Tree]?"),
        ("Tree", b'{"cases": [{"Age": NaN}]}', 400, "has no NaN send null"),
        ("Groups", b'{"cases": [{"Spend": 1e999}]}', 422, "is not a DOUBLE"),
        ("Tree", b'{"cases": [{"Age": 1, "Age": 2}]}', 400, '"Age" twice'),
        ("Tree", b'{"case": []}', 400, 'did you mean "cases"?'),
        ("Tree", b'{"cases": {}}', 400, "as a list"),
        ("Tree", b'{"cases": [], "top": 0}', 400, "from 1 to"),
        ("Tree", b'{"cases": [', 400, "not JSON"),
        ("Tree", b"\xff", 400, "UTF-8"),
        pytest.param("Tree", b"[" * 100_000, 400, "too deeply", id="deep"),
        pytest.param("Tree", [{}] * 250_001, 413, "at most 250,000 cases", id="many"),
        pytest.param("Tree", b"9" * 5000, 400, "huge number", id="huge"),
    ],
)
def test_a_wrong_request_is_explained(api, model, body, status, said):
    found, reply = api.send(
        predict_path(model), body if isinstance(body, bytes) else {"cases": body}
    )
    assert said in f"{reply['error']['message']} {reply['error']['hint']}"
    assert (found, reply["error"]["line"]) == (status, None)


def test_requests_that_are_answered_together_get_their_own_replies(db):
    settings = ServerSettings()
    service = JsonService(Sessions(db, settings), settings)
    plain = [
        {"cases": [{"Age": 30}, {"Age": 60}]},
        {"cases": []},
        {"cases": [{"Home Town": "Ely"}]},
    ]
    odd = [{"cases": [{"Home Town": "Rye"}]}, {"cases": [{"Age": "x"}]}, {"cases": [], "top": 0}]
    for requests in plain, *([*plain, request] for request in odd):
        bodies = [json.dumps(request).encode() for request in requests]
        alone = [service.answer(Endpoint.PREDICT, "Tree", body, Run(60)) for body in bodies]
        assert service.predict_together("Tree", bodies, Run(60)) == alone


def test_clients_at_once_get_their_own_answers(db, api):
    asked = [(model, {"Age": age}) for age in range(20, 70) for model in ("Tree", "Groups")]
    with ThreadPoolExecutor(16) as pool:
        found = list(pool.map(lambda pair: api.predict(*pair)[0], asked))
    for (model, case), answer in zip(asked, found, strict=True):
        (expected,) = db.predict(model, [case]).predictions
        name, part = ("Spend", "value") if model == "Tree" else ("$CLUSTER", "probabilities")
        assert answer[name][part] == pytest.approx(expected[name][part], rel=1e-12)


def test_python_may_give_dates_and_numpy_values(db):
    given = {"Age": np.int64(60), "Joined": date(2011, 1, 1), "Home Town": np.nan}
    plain = {"Age": 60, "Joined": "2011-01-01", "Home Town": None}
    assert db.predict("Tree", [given]) == db.predict("Tree", [plain])
    with pytest.raises(dmxlite.InterfaceError, match="list of dicts"):
        db.predict("Tree", plain)


def test_a_query_takes_parameters_of_each_type(api):
    text = "SELECT @a AS x, @b AS x, Year(@d) AS y, @d AS d, @t AS t, @n AS n"
    reply = api.query(text, a=1.5, b="é\0'", d={"date": "2020-01-01T00:30+01:00"}, t=True, n=None)
    assert [each["type"] for each in reply["columns"]][
        :5
    ] == "DOUBLE TEXT LONG DATE BOOLEAN".split()
    (row,) = reply["rows"]
    assert list(row) == [each["name"] for each in reply["columns"]]
    assert list(row.values()) == [1.5, "é\0'", 2019, "2019-12-31T23:30:00", True, None]


def test_a_query_takes_and_gives_nested_rows(api):
    text = """SELECT t.Id, (SELECT Item FROM Predict(Basket, 1)) AS Next
        FROM Offers NATURAL PREDICTION JOIN @rows AS t"""
    rows = [{"Id": 1, "Basket": [{"Item": "bread"}]}, {"Basket": [{"Item": "tea"}]}]
    assert api.query(text, rows=rows)["rows"] == [
        {"Id": 1, "Next": [{"Item": "jam"}]},
        {"Id": None, "Next": [{"Item": "milk"}]},
    ]
    assert len(api.query(text, rows=[{"Id": 1, "Basket": []}])["rows"]) == 1


def test_a_forecast_is_a_query(api):
    (row,) = api.query("SELECT PredictTimeSeries(Amount, 2) AS f FROM Sales")["rows"]
    assert [step["$TIME"] for step in row["f"]] == [24, 25]


@pytest.mark.parametrize(
    ("statement", "parameters", "status", "said"),
    [
        ("SELECT @r", {"r": [{"a": 1}, {"a": "x"}]}, 422, "column [a] must be all numbers"),
        ("SELECT @r", {"r": [1]}, 422, "list of objects"),
        ("SELECT @r", {"r": []}, 422, "is empty"),
        ("ASSERT 1 = @r, 'no'", {"r": 2}, 422, "the assertion failed: no"),
        ("SELECT @r", {"r": {"date": "soon"}}, 422, "not a date"),
        ("SELECT @r", {"r": 2**63}, 422, "too large"),
        ("SELECT 1", [1], 400, "by name"),
        pytest.param(" " * 250_001, {}, 400, "at most 250,000", id="long"),
        ("DROP MINING MODEL Tree", {}, 403, "read-only"),
        ("COPY (SELECT Plan FROM Tree) TO 'a.csv'", {}, 403, "may not name a file"),
    ],
)
def test_a_wrong_query_is_explained(api, statement, parameters, status, said):
    found, reply = api.send("/v1/query", {"statement": statement, "parameters": parameters})
    assert (found, said in reply["error"]["message"]) == (status, True), reply


def test_an_error_in_a_statement_has_its_place(api):
    assert api.send("/v1/query", {"statement": "SELECT\n Plann FROM Tree"})[1]["error"] == {
        "type": "ProgrammingError",
        "message": "model [Tree] has no column [Plann]",
        "hint": "did you mean [Plan]?",
        "line": 2,
        "column": 2,
    }


def test_a_session_object_ends_with_its_request(api):
    text = "CREATE SESSION MINING STRUCTURE Own (Id LONG KEY, y TEXT DISCRETE)"
    assert api.query(text)["status"] == api.query(text)["status"] != ""


def test_models_are_listed_with_their_columns(api):
    models = {model["name"]: model for model in api.ask("/v1/models")["models"]}
    assert (models["Untrained"]["trained"], models[ODD_NAME]["trained"]) == (False, True)
    *plain, basket = models["Shoppers"]["columns"]
    assert [(each["name"], each["type"], each["predictable"]) for each in plain] == [
        ("Id", "LONG", False),
        ("Home Town", "TEXT", False),
        ("Plan", "TEXT", True),
    ]
    assert [each["name"] for each in basket["columns"]] == ["Item", "Size"]


def test_the_description_is_valid_openapi(api):
    document = api.ask("/v1/openapi.json")
    assert document == describe_api(has_password=False)
    validate(document)
    validate(describe_api(has_password=True))


def test_options_that_are_not_set_may_be_null_or_empty(api):
    path = predict_path("Offers")
    assert api.ask(path, b'{"cases": [{}], "top": null}') == api.ask(path, {"cases": [{}]})
    for unset in b"null", b"[]":
        reply = api.ask("/v1/query", b'{"statement": "SELECT 1 AS a", "parameters": %s}' % unset)
        assert reply["rows"] == [{"a": 1}]


def test_an_unknown_field_has_all_its_near_misses():
    db = dmxlite.connect()
    db.executescript(
        """CREATE MINING MODEL M (Id LONG KEY, DayCalls LONG DISCRETE, EveCalls LONG DISCRETE,
            Plan TEXT DISCRETE PREDICT) USING Microsoft_Naive_Bayes;
        INSERT INTO M BY NAME (SELECT 1 AS Id, 1 AS DayCalls, 1 AS EveCalls, 'a' AS Plan)"""
    )
    with pytest.raises(dmxlite.ProgrammingError) as caught:
        db.predict("M", [{"DCalls": 1}])
    assert caught.value.hint == "did you mean [DayCalls] or [EveCalls]?"
