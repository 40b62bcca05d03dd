"""The server's peer: a FastAPI service around a pickled scikit-learn pipeline.

It has the quickest ordinary settings: uvloop, httptools, no access log, and an `async` handler, so
that no thread stands between the web server and the pipeline. Like dmxlite, it is one process, it
checks the fields, and it gives the likeliest state with each state's probability.
"""

import pickle
import socket
import sys
from pathlib import Path
from typing import Any

import pandas as pd
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel, ConfigDict, create_model
from sklearn import set_config


class Answer(BaseModel):
    value: int
    probabilities: dict[int, float]


class Answers(BaseModel):
    predictions: list[dict[str, Answer]]


def service(pipeline: Any, example: dict[str, Any]) -> FastAPI:
    fields: dict[str, Any] = {name: (type(value), ...) for name, value in example.items()}
    case = create_model("Case", __config__=ConfigDict(extra="forbid"), **fields)
    request_type = create_model("Cases", cases=(list[case], ...))
    as_input = list if "dictvectorizer" in pipeline.named_steps else pd.DataFrame
    states, app = pipeline.classes_.tolist(), FastAPI()

    @app.post("/v1/models/M/predict", response_model=Answers)
    async def predict(request: request_type) -> Any:
        rows = pipeline.predict_proba(as_input([vars(case) for case in request.cases])).tolist()
        chances = [dict(zip(states, row, strict=True)) for row in rows]
        answers = [{"value": max(own, key=own.get), "probabilities": own} for own in chances]
        return {"predictions": [{"y": answer} for answer in answers]}

    return app


if __name__ == "__main__":
    set_config(assume_finite=True, skip_parameter_validation=True)
    app = service(*pickle.loads(Path(sys.argv[1]).read_bytes()))
    with socket.create_server(("127.0.0.1", 0)) as listening:
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        print(f"http://127.0.0.1:{listening.getsockname()[1]}/", file=sys.stderr, flush=True)
        # The clients keep their connections while dmxlite is being timed.
        config = uvicorn.Config(app, log_level="error", access_log=False, timeout_keep_alive=600)
        uvicorn.Server(config).run([listening])
