import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowprism.stream.errors import FlowprismError
from flowprism.stream.feedback.store import Entry
from flowprism.stream.feedback.typed import read_verdicts
from flowprism.stream.feedback.verdicts import Verdict, from_message, standing, to_message
from flowprism.stream.settings import Reading

ID = "0123456789abcdef"
START = 1_768_465_800_000_000  # 2026-01-15 08:30 UTC
EXPECTED = [Verdict(False, 0, ID), Verdict(True, 0, "", "10.0.0.7", "default", START, START + 600_000_000)]
VALUES = (
    st.none() | st.booleans() | st.floats() | st.integers(-(2**63), 2**63) | st.text() | st.lists(st.none())
)
SOUND = st.sampled_from([ID, "attack", "10.0.0.1", "2026-01-05T08:00Z", "0001-01-01T00:00+14:00"])


@given(
    st.binary()
    | st.dictionaries(
        st.sampled_from(["id", "verdict", "node", "start", "end", "time", "site"]), VALUES | SOUND
    ).map(orjson.dumps)
)
def test_any_message_is_a_verdict_or_is_reported(value):
    verdicts, faults = standing([Entry(7, 0, value)])

    assert len(verdicts) + len(faults) == 1
    assert all(fault.startswith("verdict 7 is malformed: ") for fault in faults)


def test_the_latest_verdict_wins_by_its_own_time_where_it_has_one():
    sent = [{"verdict": "attack"}, {"verdict": "Benign"}, {"verdict": "attack", "time": 0.5}]

    verdicts, _ = standing(
        Entry(n, 1000 * (n + 1), to_message(id=ID, **fields)) for n, fields in enumerate(sent)
    )

    assert [verdict.attack for verdict in verdicts] == [False]


@pytest.mark.parametrize(
    "text",
    [
        f"id,verdict,node,start,end\n{ID},benign,,,\n,attack,10.0.0.7,2026-01-15T08:30Z,1768466400\n",
        f"\ufeffMy verdicts\r\n\r\nNote;Host;From;To;Incident;VERDICT\r\n"
        f'"a;\nb";;;;{ID.upper()}; Benign\r\n;;;;;\r\n'
        f";;;;{ID};\r\n;010.0.0.7;15.01.2026 08:30;15.01.2026 08:40;;ATTACK\r\n",
        f"verdict\tid\tnode\tstart\tend\nbenign\t{ID}\n"
        "attack\t\t10.0.0.7\t1/15/2026 8:30 AM\t1/15/2026 8:40 AM",
    ],
    ids=["clean", "spreadsheet", "typed"],
)
def test_a_table_of_verdicts(tmp_path, text):
    (tmp_path / "v").write_text(text)

    assert [from_message(message) for _, message in read_verdicts(tmp_path / "v", Reading())] == EXPECTED


def test_an_ambiguous_date_names_the_option(tmp_path):
    (tmp_path / "v").write_text("verdict,node,start,end\nattack,10.0.0.7,01/02/2026 08:00,01/02/2026 09:00\n")

    with pytest.raises(FlowprismError, match="--date-order"):
        read_verdicts(tmp_path / "v", Reading())
