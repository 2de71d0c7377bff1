import gzip
import io
import sys
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowprism.stream.errors import FlowprismError
from flowprism.stream.readers import sources
from flowprism.stream.readers.summary import summarise
from flowprism.stream.settings import Reading

CSV = b"start,src_ip,dst_ip,bytes,label\n5,10.0.0.1,10.0.0.2,18446744073709551615,scan\n"
CSV += b"3,::ffff:10.0.0.1,::2,2,\n"


def zipped(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


@pytest.mark.parametrize(
    "content", [CSV, gzip.compress(CSV), zipped(README=b"Hi", a=gzip.compress(CSV))], ids=len
)
def test_containers_as_files_and_on_standard_input(read, monkeypatch, content):
    assert read(content)["bytes"] == [2**64 - 1, 2]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    summary = summarise(["-"], Reading())
    assert (summary["format"], summary["records"], summary["addresses"]) == ("flowprism", 2, 3)
    assert (summary["bytes"], summary["first_start"]) == (2**64 + 1, "1970-01-01T00:00:03Z")
    assert summary["labels"] == {"attack": 1, "benign": 0, "unlabelled": 1}


REFUSED = {
    "is empty": b"\n",
    "cut short": gzip.compress(CSV)[:-12],
    "damaged": zipped(a=CSV)[:-30],
    "no file of records": zipped(README=b"Hi"),
    "longer than the limit": CSV + b"x" * (sources.LONGEST_LINE + 1) + b"\n" + CSV,
    "nested more than": gzip.compress(gzip.compress(gzip.compress(CSV))),
    "not UTF-8": CSV.decode().encode("utf-16"),
    "packet capture": b"\xd4\xc3\xb2\xa1\x02\x00",
    "no column dst_ip": b"src_ip,bytes\n10.0.0.1,1\n",
    "found 'version', 'near'": b"version near far\n2 10.0.0.1 10.0.0.2\n",
    "log of events": b'{"event_type": "dns", "src_ip": "::1", "dst_ip": "::2"}\n',
    "line 2: bad src_ip: 'alice'": b"src_ip,dst_ip\nalice,bob\n",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals_name_the_cause(read, caplog, cause):
    with pytest.raises(FlowprismError, match=cause):
        read(REFUSED[cause])
    assert not caplog.records


def test_an_archive_that_grows_past_the_limit_is_refused(read, monkeypatch):
    bomb = gzip.compress(CSV + b"\n" * (1 << 20))
    assert read(bomb).tally.flows == 2
    monkeypatch.setattr(sources, "FREELY_UNPACKED", 1 << 18)
    for content in (bomb, zipped(a=bomb)):
        with pytest.raises(FlowprismError, match="unpacks to over 200 times"):
            read(content)


SOUND = [
    CSV,
    b'[{"event_type":"flow","flow_id":1,"src_ip":"::1","dest_ip":"::2","flow":{"end":"2026-01-14T13:05:00Z"}}]',
    b"2 1 eni-1 ::1 ::2 1 2 6 1 40 5 6 ACCEPT OK\n" * 2,
    b"ts,sa,da,ipkt\n2026-01-14 13:05:00,::1,::2,1\nSummary\n",
    b"\x0e\x08\x04\x32\x04\x0a\x00\x00\x01\x3a\x04\x0a\x00\x00\x02\n" * 2,
]


@given(st.sampled_from(SOUND), st.data())
def test_a_damaged_file_is_read_or_refused_with_a_cause(read, content, data):
    at, lost = data.draw(st.integers(0, len(content))), data.draw(st.integers(0, 4))
    try:
        result = read(content[:at] + data.draw(st.binary(max_size=3)) + content[at + lost :])
    except FlowprismError as error:
        assert str(error).partition(": ")[2]
    else:
        assert result.tally.flows == result.flows["dst_low"].count() <= 2


def test_a_missing_file(tmp_path):
    with pytest.raises(FlowprismError, match=r"gone\.csv: No such file"):
        summarise([str(tmp_path / "gone.csv")], Reading())


def test_a_header_alone_is_no_flows(read):
    tally = read("src_ip,dst_ip").tally
    assert (tally.flows, list(tally.bindings)) == (0, ["flowprism"])


def test_good_rows_after_very_many_bad_ones(read, caplog):
    result = read("src_ip,dst_ip\n" + "x,y\n" * 150_000 + "::1,::2\n", block=1 << 16)
    assert str(result.tally) == "1 flow (skipped: 150,000 bad src_ip)"
    assert len(caplog.messages) == 10
    assert caplog.messages[0].endswith("line 2: skipped, bad src_ip: 'x'")
