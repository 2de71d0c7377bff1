import pytest
from making import kdd_rows

from flowprism.stream.errors import FlowprismError
from flowprism.stream.flows import extras_of
from flowprism.stream.readers.tables import KDD
from flowprism.stream.records import as_records

ROWS = kdd_rows(6)
HEADER = KDD.headerless.split(",")
CIC = " Dst Port, Flow Duration,Flow Bytes/s, Flow IAT Mean, Fwd Header Length,Fwd Header Length, Label\n"


def text(rows, separator=","):
    return "".join(separator.join(row) + "\n" for row in rows)


def test_kdd_rows_keep_their_columns_and_are_numbered_with_the_bad_ones(read):
    result = read(text([ROWS[0], ["1", "tcp", "cut short"], *ROWS[1:]]), tables=True)

    assert extras_of(result.flows) == HEADER[:-1]
    assert result["record"] == ["1", "3", "4", "5", "6", "7"]
    assert result["extra:src_bytes"] == [float(row[4]) for row in ROWS]
    assert result["attack"] == [row[-1] != "normal." for row in ROWS]


@pytest.mark.parametrize(
    "saved",
    [
        text([*row, "21"] for row in ROWS),
        "Exported records\n\n" + text([[name.upper() for name in HEADER], *ROWS], "\t"),
        text([["", *HEADER, "difficulty"], *([str(n), *row, "3"] for n, row in enumerate(ROWS))]),
        text(([cell.replace(".", ",").upper() for cell in row] for row in ROWS), ";"),
    ],
    ids=["difficulty", "title and header", "row numbers", "decimal commas"],
)
def test_other_ways_to_save_them_give_the_same_records(read, saved):
    assert read(saved, tables=True).flows.equals(read(text(ROWS), tables=True).flows)


def test_what_replay_sends_reads_back_the_same(read):
    flows = read(text(ROWS), tables=True).flows

    assert read(as_records(flows).write_ndjson(), extras=tuple(extras_of(flows))).flows.equals(flows)


def test_infinity_is_unknown_and_a_repeated_column_is_read_once(read):
    result = read(
        CIC + "80,5,Infinity,1.5,40,40,BENIGN\n22,7,NaN,-1,20,20,SSH-Patator\n22,x,1,1,1,1,DoS\n", tables=True
    )

    assert result["extra:flow_bytes_s"] == [None, None]
    assert result["extra:flow_iat_mean"] == [1.5, -1]
    assert len(extras_of(result.flows)) == 5
    assert result.tally.lines == [(4, "bad flow_duration")]


def test_shortcuts_are_never_kept(read):
    result = read(
        "id,dur,sttl,ct_state_ttl,ct_srv_src,attack_cat,label\n1,0.5,254,2,3,Worms,1\n", tables=True
    )

    assert extras_of(result.flows) == ["dur", "ct_srv_src"]


def test_input_that_lacks_a_models_columns_is_refused_by_name(read):
    for content in (text(ROWS), "src_ip,dst_ip,hot\n10.0.0.1,10.0.0.2,1\n", [{"hot": 1}]):
        with pytest.raises(FlowprismError, match=r"lacks .* of them: .*'flow_iat_mean'"):
            read(content, extras=("hot", "flow_iat_mean"))


def test_flows_whose_addresses_have_unknown_names_are_not_taken_for_a_table(read):
    with pytest.raises(FlowprismError, match="--columns"):
        read("Client IP,Server IP," + CIC + "10.0.0.1,10.0.0.2,80,5,1,1,40,40,BENIGN\n", tables=True)
