import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

HEADER = "start,src_ip,dst_ip,bytes,note,label\n"
ROWS = "1768395900.5,10.0.0.1,10.0.0.2,1200,x,scan\n1768395901,::1,::2,7,,\n"
CLEAN = HEADER + ROWS
FILLER = "1,::1,::2,1,,\n" * 200  # the first block always holds the lines that a header is sought in

SAVED = {
    "semicolons": CLEAN.replace(",", ";").replace("900.5", "900,5"),
    "tabs": CLEAN.replace(",", "\t"),
    "bom-crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "capitals": CLEAN.upper().replace("_", " "),
    "padded": CLEAN.replace(",", " , "),
    "title": "Flows from source to destination\n,,\n\n" + CLEAN,
    "empty-rows": CLEAN.replace("\n", "\n,,,,,\n \n"),
    "trailing-separator": CLEAN.replace("\n", ",\n"),
    "cells-left-off": CLEAN.replace(",,\n", "\n"),
    "no-final-break": CLEAN.rstrip(),
    "nul": CLEAN.replace(",x,", ",x\0,"),
    "stray-quote": CLEAN.replace(",x,", ',5" disk,'),
    "break-in-cell": CLEAN.replace(",x,", ',"x\ny",'),
    "not-utf-8": CLEAN.encode().replace(b",x,", b",\x96,"),
    "joined": HEADER + ROWS.split()[0] + "\nbytes,dst_ip,src_ip,start\n7,::2,::1,1768395901\n",
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it(read, name):
    result = read(SAVED[name])
    assert result["bytes"] == [1200, 7]
    assert result.same_as(read(CLEAN))


@pytest.mark.parametrize("block", [1, 40, 1 << 20])
def test_bad_rows_are_reported_with_their_lines(read, block):
    rows = ['1,::1,::2,2,5" disk,', '1,::1,::2,3,"a\nb",', "1,::1", "", "#N/A,::1,::2,4,,", "# a comment"]
    rows += ["1,::1,::2,1,,,9", "1,host,::2,1,,", "#REF!,::1,::2,1,,", "1,::1,,1,,", "1,::1,::2,12"]
    result = read(HEADER + FILLER + "\n".join(rows), block=block)
    assert result["bytes"][200:] == [2, 3, 4]
    assert result.tally.lines == [
        (205, "too few fields"),
        (209, "too many fields"),
        (210, "bad src_ip"),
        (211, "bad start"),
        (212, "no dst_ip"),
        (213, "too few fields"),  # the file may have been cut inside the number
    ]


def test_a_title_longer_than_a_block(read):
    assert read("A title\n" * 20 + CLEAN, block=10)["bytes"] == [1200, 7]


def test_a_collectors_short_row_is_not_padded(read):
    result = read("SrcAddr,DstAddr,TotPkts,sTos,Label\n::1,::2,12,0\n::1,::2,1\n")
    assert (result.tally.flows, result.tally.lines) == (1, [(3, "too few fields")])


def test_bad_first_rows_without_a_header_are_counted(read):
    assert read("10.0.0.1\n10.0.0.1,10.0.0.2,06/01/1998-07:55,-\n").tally.lines == [(1, "too few fields")]


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(
    st.lists(st.tuples(st.text('ab ,;\t"\n\u00e9', max_size=6), st.integers(0, 2**64 - 1)), max_size=6),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from([30, 1 << 20]),
)
def test_what_a_csv_writer_writes_is_read_back(read, rows, separator, quoting, block):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerow(["src_ip", "note", "dst_ip", "bytes"])
    rows = [("", 0)] * 200 + rows
    writer.writerows(("::1", note, "::2", size) for note, size in rows)
    result = read(text.getvalue(), block=block)
    assert (result["bytes"], result.tally.lines) == ([size for _, size in rows], [])
