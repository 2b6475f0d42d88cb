import json
from collections.abc import Mapping
from dataclasses import dataclass, field

import pytest

from stacktool.model.decoding import decoded


@dataclass(frozen=True)
class Run:
    name: str
    seconds: float = 0
    tries: tuple[int, ...] = ()
    outputs: Mapping[str, str] = field(default_factory=dict)


def test_a_record_keeps_undecodable_text_and_ignores_unknown_fields():
    data = {"name": "caf\udce9", "tries": [1, 2], "outputs": {"a": "\udce9"}, "later": True}

    assert decoded(Run, data) == Run("caf\udce9", 0, (1, 2), {"a": "\udce9"})


@pytest.mark.parametrize(
    "text",
    [
        "[]",
        "{}",
        '{"name": 1}',
        '{"name": "a", "tries": [true]}',
        '{"name": "a", "tries": [-1]}',
        '{"name": "a", "seconds": NaN}',
        '{"name": "a", "seconds": 1e300}',
        '{"name": "a", "outputs": {"a": null}}',
    ],
)
def test_a_record_with_a_wrong_type_or_an_impossible_number_is_refused(text):
    with pytest.raises(ValueError):
        decoded(Run, json.loads(text))
