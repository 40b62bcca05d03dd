"""`dmxlite serve` as its own process: singleton throughput, and answers during retraining."""

import json
import pickle
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from functools import partial
from itertools import cycle
from multiprocessing.util import Finalize
from pathlib import Path
from threading import Event
from typing import Any
from xml.sax.saxutils import escape

import pandas as pd

import dmxlite
from benchmarks.races import Entry, Race, Reading, job
from benchmarks.singletons import from_dicts
from benchmarks.supervised import TREE, leaf_count
from benchmarks.synthetic import DISCRETE, mixed_cases

CLIENTS = 16
_CALLS = 1600
_ROOT = Path(__file__).resolve().parents[1]
_PREDICT = "/v1/models/M/predict"
_ANSWERS = re.compile(rb"<p>(.*?)</p>")
# A race is run after it is prepared, so its servers last until the job's process ends.
_RUNNING = ExitStack()


@contextmanager
def _process(*words: str) -> Iterator[int]:
    """Yields the port that it announces. Its log goes to a file, as a service's would."""
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w+") as log:
        with subprocess.Popen([sys.executable, "-m", *words], stderr=log, cwd=_ROOT) as run:
            try:
                while not (port := re.search(r":(\d+)/", said := Path(log.name).read_text())):
                    if run.poll() is not None:
                        raise RuntimeError(f"the server did not start: {said}")
                    time.sleep(0.05)
                yield int(port[1])
            finally:
                run.terminate()
        log.seek(0)
        sys.stderr.writelines(line for line in log.readlines()[1:] if " 200 " not in line)


def command_serving(*options: str) -> AbstractContextManager[int]:
    return _process("dmxlite", "serve", "--port", "0", *options)


class _Client:
    """Keeps its connection, and does little, so that the server is what is measured."""

    def __init__(self, port: int) -> None:
        self._socket = socket.create_connection(("127.0.0.1", port))
        self._replies = self._socket.makefile("rb")

    def send(self, body: str) -> None:
        is_xml = body.startswith("<")
        path, media_type = ("/xmla", "text/xml") if is_xml else (_PREDICT, "application/json")
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {media_type}\r\n"
        self._socket.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode("ascii"))

    def receive(self) -> bytes:
        head = b""
        while (line := self._replies.readline()).strip():
            head += line
        return self._replies.read(int(re.findall(rb"content-length: (\d+)", head)[0]))

    def ask(self, body: str) -> bytes:
        self.send(body)
        return self.receive()

    def close(self) -> None:
        self._replies.close()
        self._socket.close()


def _execution(statement: str, parameters: str = "") -> str:
    return (
        '<Envelope xmlns="http://schemas.xmlsoap.org/soap/envelope/"><Body>'
        '<Execute xmlns="urn:schemas-microsoft-com:xml-analysis">'
        f"<Command><Statement>{escape(statement)}</Statement></Command><Properties><PropertyList>"
        "<Catalog>Shop</Catalog><Format>Tabular</Format></PropertyList></Properties>"
        f"{parameters}</Execute></Body></Envelope>"
    )


def _singleton(item: str, case: dict[Any, Any]) -> str:
    values = ", ".join(f"{value!r} AS {name}" for name, value in case.items())
    return f"SELECT {item} AS p FROM M NATURAL PREDICTION JOIN (SELECT {values}) AS t"


def _answers(reply: bytes) -> tuple[float, ...]:
    """The numbers that a reply of either kind gives for its cases; none for an error."""
    if reply.startswith(b"<"):
        return tuple(map(float, _ANSWERS.findall(reply)))
    return _chances(json.loads(reply).get("predictions", ()))


def _chances(predictions: list[dict[str, Any]]) -> tuple[float, ...]:
    return tuple(prediction["y"]["probabilities"]["1"] for prediction in predictions)


def faults_while_retraining(seconds: float) -> list[bytes]:
    """Replies that are not wholly one version's, while the cases swap between two tables.

    The server and another process take turns to retrain. Half of the clients ask in JSON.
    """
    cases = mixed_cases(8, 9, False)[["d0", "c0", "c1"]]
    chance = "PredictProbability(y, 1) + PredictSupport(y)"
    singleton = _singleton(chance, cases.to_dict("records")[0])
    batch = f"SELECT {chance} AS p FROM M NATURAL PREDICTION JOIN @rows AS t"
    rows = cases.to_xml(index=False, root_name="Value", parser="etree").partition("?>")[2]
    parameter = f"<Parameters><Parameter><Name>rows</Name>{rows}</Parameter></Parameters>"
    requests = [_execution(singleton), _execution(batch, parameter)]
    records = cases.to_dict("records")
    json_cases = records[:1], records
    requests += [json.dumps({"cases": own}) for own in json_cases]
    inserts = [
        f"INSERT OR REPLACE INTO M (id, d0, c0, c1, y) OPENQUERY(Shop, 'SELECT * FROM v{number}')"
        for number in (0, 1)
    ]
    with tempfile.TemporaryDirectory() as folder:
        db = dmxlite.connect(Path(folder, "catalog"), sources={"Shop": folder})
        db.execute(
            """CREATE MINING MODEL M (id LONG KEY, d0 TEXT DISCRETE, c0 DOUBLE CONTINUOUS,
            c1 DOUBLE CONTINUOUS, y LONG DISCRETE PREDICT) USING Microsoft_Decision_Trees"""
        )
        versions: list[dict[tuple[float, ...], int]] = [{} for _ in requests]
        for number, insert in enumerate(inserts):
            table = mixed_cases(5000, number, False)[["id", *cases.columns, "y"]]
            table.to_parquet(Path(folder, f"v{number}.parquet"))
            db.execute(insert)
            for known, query in zip(versions[:2], (singleton, batch), strict=True):
                known[tuple(p for (p,) in db.execute(query, {"rows": cases}))] = number
            for known, own in zip(versions[2:], json_cases, strict=True):
                known[_chances(db.predict("M", own).predictions)] = number
        options = "--catalog", f"{folder}/catalog", "--source", f"Shop={folder}", "--allow-writes"
        with command_serving(*options) as port:
            return _faults(port, list(zip(requests, versions, strict=True)), db, inserts, seconds)


def _faults(
    port: int,
    questions: list[tuple[str, dict[tuple[float, ...], int]]],
    db: dmxlite.Connection,
    inserts: list[str],
    seconds: float,
) -> list[bytes]:
    faults: list[bytes] = []
    answers = [0, 0]
    done = Event()

    def predict(request: str, versions: dict[tuple[float, ...], int]) -> None:
        with closing(_Client(port)) as client:
            while not done.is_set():
                reply = client.ask(request)
                if (found := _answers(reply)) in versions:
                    answers[versions[found]] += 1
                else:
                    faults.append(reply)

    with ThreadPoolExecutor(CLIENTS) as pool, closing(_Client(port)) as writer:
        clients = [pool.submit(predict, *questions[at % len(questions)]) for at in range(CLIENTS)]
        end, swaps = time.monotonic() + seconds, 0
        try:
            while time.monotonic() < end or swaps < 6:
                if swaps % 3 == 0:
                    db.execute(inserts[swaps % 2])
                elif b"Fault" in (reply := writer.ask(_execution(inserts[swaps % 2]))):
                    faults.append(reply)
                swaps += 1
        finally:
            done.set()
    for client in clients:
        client.result()
    print(f"{swaps} retrainings; answers by version: {answers}", file=sys.stderr)
    return faults if all(answers) else [*faults, b"a version never answered"]


@job("Server: errors and mixed answers, 16 clients for a minute of retraining", on_request=True)
def _retraining() -> Reading:
    return Reading(len(faults_while_retraining(60)), 0, "")


def _asking(port: int, bodies: list[str]) -> Callable[[], list[bytes]]:
    """Each client has one request under way."""
    clients = [_RUNNING.enter_context(closing(_Client(port))) for _ in range(CLIENTS)]

    def run() -> list[bytes]:
        replies = []
        for at, (client, body) in enumerate(zip(cycle(clients), bodies)):
            if at >= CLIENTS:
                replies.append(client.receive())
            client.send(body)
        return replies + [client.receive() for client in clients]

    return run


def _from_frames(estimator: Any, inputs: pd.DataFrame, target: pd.Series) -> Any:
    from sklearn.compose import make_column_transformer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    encoder = OneHotEncoder(sparse_output=False, handle_unknown="ignore")
    columns = make_column_transformer((encoder, DISCRETE), remainder="passthrough")
    return make_pipeline(columns, estimator).fit(inputs, target)


def _throughput(fit: Callable[..., Any], in_xmla: bool = False) -> Race:
    from sklearn.tree import DecisionTreeClassifier

    Finalize(None, _RUNNING.close, exitpriority=0)  # A pool's process skips atexit.
    frame, test = mixed_cases(20_000, 0, False), mixed_cases(_CALLS, 1, False)
    db, cases = TREE.train(TREE.cases(frame)), TREE.inputs(test).to_dict("records")
    folder = _RUNNING.enter_context(tempfile.TemporaryDirectory())
    file = {"file": f"{folder}/m.dmb"}
    db.execute("EXPORT MINING MODEL M TO @file", file)
    dmxlite.connect(f"{folder}/catalog").execute("IMPORT FROM @file", file)
    tree = DecisionTreeClassifier(max_leaf_nodes=leaf_count(db), random_state=0)
    pipeline = fit(tree, TREE.inputs(frame), frame["y"])
    Path(folder, "peer").write_bytes(pickle.dumps((pipeline, cases[0])))
    in_json = [json.dumps({"cases": [case]}) for case in cases]
    ours = _asking(
        _RUNNING.enter_context(command_serving("--catalog", f"{folder}/catalog")),
        [_execution(_singleton(TREE.item, case)) for case in cases] if in_xmla else in_json,
    )
    peer_port = _RUNNING.enter_context(_process("benchmarks.service", f"{folder}/peer"))

    def loss(replies: list[bytes]) -> float:
        return TREE.loss(test, pd.Series([_answers(reply)[0] for reply in replies]))

    peers = {"FastAPI and scikit-learn": Entry(_asking(peer_port, in_json), loss)}
    return Race(Entry(ours, loss), peers, TREE.measure, _CALLS)


for _fit, _step in (from_dicts, "DictVectorizer"), (_from_frames, "ColumnTransformer"):
    _against = f"singletons from 16 clients, against a {_step}"
    job(f"Server: JSON {_against}")(partial(_throughput, _fit))
    job(f"Server: XMLA {_against}")(partial(_throughput, _fit, in_xmla=True))
