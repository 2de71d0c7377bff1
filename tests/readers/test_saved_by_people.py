"""Readings, topologies, verdicts and tables, as people type them or a spreadsheet saves them."""

import pytest
from making import kdd_rows

from flowprism.stream.errors import FlowprismError
from flowprism.stream.feedback.typed import read_verdicts
from flowprism.stream.feedback.verdicts import Verdict, from_message
from flowprism.stream.readers.telemetry import read_topology
from flowprism.stream.settings import Reading

READINGS = "time,device,in_power,osnr,ber,q,label\n2026-01-15 08:00:00,amp,-20,29.5,1e-12,11,benign\n"
ID = "0123456789abcdef"


def full_width(text):
    return "".join(chr(ord(letter) + 0xFEE0) for letter in text)


@pytest.mark.parametrize(
    "saved",
    [
        "Time (UTC),Device name,Input Power (dBm),OSNR [dB],Pre-FEC BER,Q (dB),Label\n"
        + READINGS.split("\n")[1],
        READINGS.replace("in_power", "Rx power (mW)").replace("-20", "0.01"),
        "Date;Device;Rx power;OSNR;BER;Q;Label\n15.01.2026 08:00;amp;\u221220 dBm;29,5;<1E-12;11;Benign\n",
        READINGS.replace("-20", full_width("-20")).replace("benign", full_width("benign")),
        f"```csv\n{READINGS}```\n",
    ],
    ids=["units in the header", "milliwatts", "spreadsheet", "full width", "pasted"],
)
def test_readings(read, saved):
    result = read(saved)

    assert result.flows.equals(read(READINGS).flows)
    assert (result["in_power"], result["attack"], result.tally.dropped) == ([-20], [False], {})


def test_no_milliwatts_are_no_light(read):
    assert read("time,device,rx_power_mw\n1768464000,a,0\n1768464000,b,\n")["in_power"] == [-40, None]


def test_readings_without_a_known_time_column_are_refused_by_name(read):
    with pytest.raises(FlowprismError, match=r"lack a time.*'polled'.*--columns"):
        read(READINGS.replace("time", "polled"))


@pytest.mark.parametrize("above", ["Exported records,,,\n\n", "sep=,\n", "```\n"])
def test_a_title_does_not_renumber_records_that_have_no_header(read, above):
    result = read(above + "".join(",".join(row) + "\n" for row in kdd_rows(3)), tables=True)

    assert (result["record"], result.tally.dropped) == (["1", "2", "3"], {})


def test_a_table_of_one_column_and_a_typeset_minus(read):
    assert read("hot,label\n\u22121,normal\n", extras=("hot",))["extra:hot"] == [-1]


@pytest.mark.parametrize(
    "saved",
    [
        "```csv\nfrom,to\na,b\nb,c\n```\n",
        "from,to\na,b\n\ufefffrom,to\nb,c\n",
        "From node|To node\n# the first span\na|b\0\nb\u00a0|c|# buried",
    ],
    ids=["pasted", "two files joined", "typed"],
)
def test_a_topology(tmp_path, saved):
    (tmp_path / "fibres").write_text(saved, "utf-8")

    assert read_topology(tmp_path / "fibres") == (("a", "b"), ("b", "c"))


def verdicts(path):
    return read_verdicts(path, Reading())


def test_a_note_that_begins_like_a_comment_does_not_hide_its_verdict(tmp_path):
    (tmp_path / "sheet").write_text(f"note,id,verdict\n#4711,{ID},attack\n")

    assert [from_message(message) for _, message in verdicts(tmp_path / "sheet")] == [Verdict(True, 0, ID)]


@pytest.mark.parametrize(
    ("reader", "saved", "cause"),
    [
        (read_topology, b"from,to\na,b,c\n", "line 2: more cells"),
        (read_topology, b'from,to\na,"b\nb,c\n', "line 2: a quotation mark is never closed"),
        (read_topology, "from,to\na,b\n".encode("utf-16"), "save it as CSV UTF-8"),
        (read_topology, b"PK\x03\x04\x14\0\0\0", "save the sheet as CSV"),
        (verdicts, f'id,verdict,note\n{ID},attack,"see\n{ID},benign,\n'.encode(), "line 2: a quotation mark"),
        (verdicts, f"id,verdict\n{ID},\n".encode(), "no row with a verdict"),
        (
            verdicts,
            b"verdict;node;start;end\nattack;a;2026-01-15;2026-01-16\nattack;a;46038,375;46038,5\n",
            "line 3: the start 46038,375 looks like a spreadsheet's count of days",
        ),
    ],
)
def test_what_would_be_misread_is_refused_with_its_cause(tmp_path, reader, saved, cause):
    (tmp_path / "sheet").write_bytes(saved)

    with pytest.raises(FlowprismError, match=cause):
        reader(tmp_path / "sheet")
