import pytest

T, WRAP = 1_768_395_900, 4_294_967


def seconds(result):
    return [result[field][0] / 1e6 for field in ("start", "end")]


@pytest.mark.parametrize(
    ("start", "end", "expected"),
    [(T, 0, T), (0, T, T), (T + 5, T, T), (T, T + WRAP, T), (T + WRAP, T, T), ("", T, T), (T, "", T)],
)
def test_the_plausible_time_stands(read, start, end, expected):
    result = read(f"start,end,src_ip,dst_ip\n{start},{end},10.0.0.1,10.0.0.2\n")
    assert seconds(result) == [expected, expected]
    assert result["duration"] == [None]


@pytest.mark.parametrize(
    ("start", "end", "expected"),
    [
        (0, 0, T + 9),
        (T + WRAP, T + WRAP + 1, T + 9),
        (T - WRAP, T, T),
        (T, 0, T),
        (T - 2 * WRAP, T - 2 * WRAP + 1, T - 2 * WRAP + 1),  # an old capture, exported now
    ],
)
def test_the_received_time_settles_impossible_ones(read, start, end, expected):
    times = {"time_flow_start_ns": start, "time_flow_end_ns": end, "time_received_ns": T + 9}
    record = {name: time * 10**9 for name, time in times.items()}
    assert read([{**record, "src_addr": "10.0.0.1", "dst_addr": "10.0.0.2"}])["end"] == [expected * 10**6]


def test_a_long_download_keeps_its_duration(read):
    result = read(f"start,duration,src_ip,dst_ip\n{T},79200,10.0.0.1,10.0.0.2\n{T},-1,10.0.0.1,10.0.0.2\n")
    assert seconds(result) == [T, T + 79_200]
    assert result["duration"] == [79_200, None]


def test_totals_are_split_without_changing_their_sum(read):
    rows = [(10, 1000, 200), (1, 60, 60), (2, 1000, 1), (2**64 - 1, 2**64 - 1, 5)]
    header = "SrcAddr,DstAddr,TotPkts,TotBytes,SrcBytes\n"
    result = read(header + "".join(f"10.0.0.1,10.0.0.2,{p},{b},{s}\n" for p, b, s in rows), as_written=True)
    assert result["packets"][:3] == [2, 1, 1]
    assert result["reverse_bytes"] == [total - sent for _, total, sent in rows]
    assert list(map(sum, zip(result["packets"], result["reverse_packets"], strict=True))) == [
        r[0] for r in rows
    ]


def test_unset_flag_counts_are_not_zero_flags(read):
    header = "Src IP,Dst IP,Flow Duration,SYN Flag Cnt,ACK Flag Cnt\n"
    assert read(header + "10.0.0.1,10.0.0.2,1,3,0\n10.0.0.1,10.0.0.2,1,,\n")["tcp_flags"] == [2, None]
