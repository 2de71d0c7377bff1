import gzip
import io
import sys
import zipfile

import pytest

from flowprism.stream.errors import FlowprismError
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
    "not UTF-8": CSV.decode().encode("utf-16"),
    "packet capture": b"\xd4\xc3\xb2\xa1\x02\x00",
    "no column dst_ip": b"src_ip,bytes\n10.0.0.1,1\n",
    "found 'version', 'srcaddr'": b"version srcaddr dstaddr\n2 10.0.0.1 10.0.0.2\n",
    "log of events": b'{"event_type": "dns", "src_ip": "::1", "dest_ip": "::2"}\n',
    "line 2: bad src_ip: 'alice'": b"src_ip,dst_ip\nalice,bob\n",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals_name_the_cause(read, caplog, cause):
    with pytest.raises(FlowprismError, match=cause):
        read(REFUSED[cause])
    assert not caplog.records


def test_a_missing_file(tmp_path):
    with pytest.raises(FlowprismError, match=r"gone\.csv: No such file"):
        summarise([str(tmp_path / "gone.csv")], Reading())


def test_a_header_alone_is_no_flows(read):
    tally = read("src_ip,dst_ip").tally
    assert (tally.flows, list(tally.bindings)) == (0, ["flowprism"])


def test_good_rows_after_very_many_bad_ones(read, caplog):
    result = read("src_ip,dst_ip\n" + "x,y\n" * 150_000 + "::1,::2\n", block=1 << 16)
    assert str(result.tally) == "1 flows (skipped: 150,000 bad src_ip)"
    assert len(caplog.messages) == 10
    assert caplog.messages[0].endswith("line 2: skipped, bad src_ip: 'x'")
