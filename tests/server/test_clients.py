"""The real command, and a client that others wrote."""

import sys
import warnings
from importlib.resources import files

import pytest

from benchmarks.server import faults_while_retraining
from dmxlite.cli import main
from tests.server.serving import PREDICT, session_header


@pytest.fixture(scope="module")
def netas(client):
    with warnings.catch_warnings(action="ignore"):
        from olap.xmla.xmla import XMLAProvider

    wsdl = (files("olap.xmla") / "vs.wsdl").as_uri()  # The client's default fails on Windows.
    return XMLAProvider().connect(wsdl, location=client.url)


def test_netas_discovers_and_predicts(netas):
    assert netas.getDatasources()[0]["ProviderType"] == "DMP"
    assert [each.CATALOG_NAME for each in netas.getCatalogs()] == ["dmxlite"]
    (model,) = netas.Discover("DMSCHEMA_MINING_MODELS", {"MODEL_NAME": "Buyers"})
    assert model["TRAINING_SET_SIZE"] == "400"
    result = netas.Execute(PREDICT.replace("Bought", "NULL AS n, Bought, PredictSupport(Bought)"))
    assert [each["type"] for each in result.description][1:] == ["xsd:long", "xsd:double"]
    assert result.rows[0][1:] == ("1", "150.0")


def test_netas_reads_nested_tables_and_faults(netas):
    from olap.xmla.interfaces import XMLAException

    (row,) = netas.Execute(PREDICT.replace("Bought", "PredictHistogram(Bought) AS h")).rows
    assert [each["_x0024_SUPPORT"] for each in row.h] == ["150.0", "50.0", "0.0"]
    with pytest.raises(XMLAException, match="did you mean"):
        netas.Execute("SELECT Bougth FROM Buyers")


def test_netas_keeps_a_session(netas, client):
    netas.BeginSession()
    header = session_header(netas.sessionId)
    client.execute("CREATE SESSION MINING STRUCTURE Mine (Id LONG KEY, y TEXT DISCRETE)", header)
    assert len(netas.Discover("DMSCHEMA_MINING_STRUCTURES")) == 2
    netas.EndSession()
    assert "no such session" in client.execute("", header).fault


def test_sixteen_clients_predict_while_the_model_is_replaced():
    assert faults_while_retraining(seconds=2) == []


def test_a_missing_extra_is_named(tmp_path, monkeypatch, capsys):
    monkeypatch.delitem(sys.modules, "dmxlite.server.listening")
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert main(["serve", "--catalog", str(tmp_path)]) == 2
    assert "dmxlite[server]" in capsys.readouterr().err
