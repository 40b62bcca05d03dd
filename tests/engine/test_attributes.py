import pandas as pd

import dmxlite


def test_a2_aliases_of_a_target_do_not_give_it_away():
    rows = pd.DataFrame(
        {
            "Id": range(200),
            "Y": [0, 1] * 100,
            "T": [[{"K": "a", "N": 1}, {"K": "b", "N": 2}], [{"K": "a", "N": 3}]] * 100,
        }
    )
    db = dmxlite.connect()
    db.executescript(
        """CREATE MINING STRUCTURE S (Id LONG KEY, Y LONG DISCRETE, T TABLE (K TEXT KEY, N LONG CONTINUOUS));
        ALTER MINING STRUCTURE S ADD MINING MODEL Scalar (Id, Y AS Copy, Y PREDICT) USING Microsoft_Decision_Trees;
        ALTER MINING STRUCTURE S ADD MINING MODEL Nested
          (Id, T AS Copy (K, N) WITH FILTER(K = 'b'), T PREDICT_ONLY (K)) USING Microsoft_Decision_Trees;
        INSERT INTO S (Id, Y, T (K, N)) @rows""",
        {"rows": rows},
    )
    for model in "Scalar", "Nested":
        assert (
            db.execute(f"SELECT NODE_CAPTION FROM {model}.CONTENT WHERE NODE_TYPE = 4").fetchall()
            == []
        )
