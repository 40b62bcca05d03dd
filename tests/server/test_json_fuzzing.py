"""Seeded fuzzing: whatever a JSON request holds, the reply is as described and is no fault."""

from collections import Counter
from random import Random

from tests.fuzzing.json_requests import Json
from tests.fuzzing.verdicts import is_accepted


def test_damaged_requests_are_answered_or_refused(caplog):
    target, random, verdicts = Json(None), Random(0), Counter()
    for _ in range(1500):
        request = random.choice(target.seeds)
        for _ in range(random.choice([1, 1, 2, 3])):
            request = target.mutate(request, random)
        verdicts[is_accepted(target, request)] += 1
    assert min(verdicts[True], verdicts[False]) > 150
    assert not caplog.records
