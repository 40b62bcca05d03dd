"""The JSON API as a target. An input is a path, a line end and a body."""

import copy
import json
from contextlib import suppress

import dmxlite
from dmxlite.server.http import HttpError
from dmxlite.server.json_api.replies import json_error
from dmxlite.server.json_api.routes import route
from dmxlite.server.json_api.service import JsonService
from dmxlite.server.sessions import Run, Sessions
from dmxlite.server.settings import ServerSettings
from tests.fuzzing.mutations import AWKWARD, TextMutator
from tests.server.asking import checked_reply, predict_path
from tests.server.models import ODD_NAME, trained_catalog

_BASKET = [{"Item": "tea", "Size": "big"}, {"Item": "jam"}]
_CASES = {
    "Tree": [{"Age": 35, "Home Town": "Ely", "Joined": "2015-01-01", "Member": True}, {}],
    "Groups": [{"Id": 1, "Age": 35, "Spend": 1.5, "Home Town": None}],
    "Shoppers": [{"Home Town": "Leek", "Basket": _BASKET}, {"Basket": []}],
    "Odd": [{"Age": 35, "Spend": 1.5, "Home Town": "Ely"}],
    "Offers": [{"Basket": ["bread"]}],
    "Paths": [{"Path": [{"Step": 1, "Page": "home"}, {"Step": 2, "Page": "shop"}]}],
    ODD_NAME: [{"To]wn'": "Ely"}],
}
_JOIN = "SELECT t.*, PredictHistogram(Plan) FROM Shoppers NATURAL PREDICTION JOIN @v AS t"
_QUERIES = [
    (_JOIN, [{"Home Town": "Ely", "N": 1.5, "Basket": _BASKET}, {"N": 2}]),
    ("SELECT * FROM Tree NATURAL PREDICTION JOIN (SELECT @v AS Age) AS t", 35),
    ("SELECT @v AS v, Year(@v)", {"date": "2020-01-31T10:00"}),
    ("SELECT @v, @v + 1", 2.5),
    ("SELECT PredictTimeSeries(Amount, @v) FROM Sales", 2),
]
_VALUES = [
    *AWKWARD,
    *[None, True, False, 0, -1, 2.5, 1e100, 1e308, -0.0, 5e-324, 2**53 + 1, 2**63, 10**400],
    *["\ud800", "\0", [], {}, [[]], [{}], [None], {"date": "0001-01-01"}, {"date": 1}],
    *[float("nan"), float("inf")],
]


def _parts(value):
    """Each list or object within a value, with each of its places."""
    places = range(len(value)) if isinstance(value, list) else value
    for place in places if isinstance(value, list | dict) else ():
        yield value, place
        yield from _parts(value[place])


class Json:
    watched = ("server", "api")

    def __init__(self, _):
        requests = [
            *((predict_path(name), {"cases": cases, "top": 2}) for name, cases in _CASES.items()),
            *(("/v1/query", {"statement": text, "parameters": {"v": v}}) for text, v in _QUERIES),
        ]
        self.seeds = [f"{path}\n{json.dumps(body)}".encode() for path, body in requests]
        self._as_text = TextMutator(self.seeds)
        parts = [part for _, body in requests for part in _parts(body)]
        self._donors = [owner[place] for owner, place in parts]
        self._names = [place for _, place in parts if isinstance(place, str)]
        settings, confined = ServerSettings(), trained_catalog().clone(dmxlite.Access())
        self._service = JsonService(Sessions(confined, settings), settings)

    def mutate(self, data, random):
        """Mostly keep the body JSON, and change a value or a name within it."""
        path, _, body = data.partition(b"\n")
        with suppress(ValueError, IndexError, RecursionError):
            owner, place = random.choice(list(_parts(value := json.loads(body))))
            if (draw := random.random()) < 0.65:
                given = random.choice(random.choice([_VALUES, _VALUES, self._donors]))
                owner[place] = copy.deepcopy(given)
            elif draw < 0.8:
                taken = owner.pop(place)
                if isinstance(owner, dict):
                    owner[random.choice([*self._names, *AWKWARD, "\ud800"])] = taken
            if draw < 0.8:
                return b"%s\n%s" % (path, json.dumps(value).encode())
        return self._as_text(data, random)

    def run(self, data):
        line, _, body = data.partition(b"\n")
        path = line.decode(errors="replace")
        try:
            reply = self._service.answer(*route("POST", path, False), body, Run(10))
        except HttpError as error:
            reply = json_error(error)
        if error := checked_reply(path, reply.status, reply.body).get("error"):
            assert reply.status < 500, error
            raise dmxlite.Error(error["message"])
