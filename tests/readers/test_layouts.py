import json

import pytest

from flowprism.stream.errors import FlowprismError
from flowprism.stream.readers.layouts import LAYOUTS

T = 1_768_395_900_000_000  # 2026-01-14 13:05:00 UTC
ENDS = {"src_ip": "10.0.0.1", "dst_ip": "10.0.0.2"}
ONE_WAY = {**ENDS, "start": T, "end": T + 2_000_000, "duration": 2.0, "protocol": 6, "src_port": 5000}
ONE_WAY |= {"dst_port": 443, "packets": 7, "bytes": 900, "tcp_flags": 27}
FLOW = {**ONE_WAY, "reverse_packets": 5, "reverse_bytes": 4000, "attack": True}

ZEEK = (
    "ts uid id.orig_h id.orig_p id.resp_h id.resp_p proto duration orig_bytes conn_state history orig_pkts "
)
ZEEK += "orig_ip_bytes resp_pkts resp_ip_bytes label"
CONN = "1768395900.000000 C1 10.0.0.1 5000 10.0.0.2 443 tcp 2.0 1 SF ShADadFf 7 900 5 4000 Malicious"
UNSW = "10.0.0.1,5000,10.0.0.2,0x01bb,tcp,FIN,2.0,900,4000"
BOT = "1,1768395900,e,tcp,10.0.0.1,5000,10.0.0.2,443,12,4900,FIN,1768395902,9,2.0"
CIC = "10.0.0.1,5000,10.0.0.2,443,6,{},7,5,900.0,4000.0,1,1,0,1,2,DDoS\n"
SHORT_CIC = "Src IP,Src Port,Dst IP,Dst Port,Protocol,Timestamp,Flow Duration,Tot Fwd Pkts,Tot Bwd Pkts,"
SHORT_CIC += (
    "TotLen Fwd Pkts,TotLen Bwd Pkts,FIN Flag Cnt,SYN Flag Cnt,RST Flag Cnt,PSH Flag Cnt,ACK Flag Cnt,"
)
SHORT_CIC += "Label\n"
NF = "IPV4_SRC_ADDR,L4_SRC_PORT,IPV4_DST_ADDR,L4_DST_PORT,PROTOCOL,IN_BYTES,IN_PKTS,OUT_BYTES,OUT_PKTS,"
NF += "TCP_FLAGS,Label,{}\n10.0.0.1,5000,10.0.0.2,443,6,900,7,4000,5,27,1,{}\n"
GOFLOW = {"time_received_ns": T * 1000 + 9 * 10**9, "sampling_rate": 0, "sampler_address": "10.9.9.9"}
GOFLOW |= {"time_flow_start_ns": T * 1000 + 999, "time_flow_end_ns": T * 1000 + 2 * 10**9, "proto": "TCP"}
GOFLOW |= {"src_addr": "10.0.0.1", "dst_addr": "10.0.0.2", "src_port": 5000, "dst_port": 443}
GOFLOW |= {"packets": 7, "bytes": 900, "tcp_flags": 27, "as_path": []}
GOFLOW_1 = {"Type": "IPFIX", "TimeReceived": 1768395909, "SamplerAddress": "10.9.9.9", "Proto": 6}
GOFLOW_1 |= {"TimeFlowStart": 1768395900, "TimeFlowEnd": 1768395902, "TimeFlowStartMs": 0, "TimeFlowEndMs": 0}
GOFLOW_1 |= {"SrcAddr": "10.0.0.1", "DstAddr": "10.0.0.2", "SrcPort": 5000, "DstPort": 443}
GOFLOW_1 |= {"Packets": 7, "Bytes": 900, "TCPFlags": 27}
PMACCT = {
    "event_type": "purge",
    "ip_src": "10.0.0.1",
    "ip_dst": "10.0.0.2",
    "port_src": 5000,
    "port_dst": 443,
}
PMACCT |= {"timestamp_start": "2026-01-14 13:05:00.000000", "timestamp_end": "1768395902.000000"}
PMACCT |= {"ip_proto": "tcp", "tcp_flags": "27", "packets": 7, "bytes": 900, "label": "a tag"}
NFDUMP_NAMES = "ts,te,td,sa,da,sp,dp,pr,flg,fwd,stos,ipkt,ibyt,opkt,obyt"
NFDUMP_ROW = (
    "2026-01-14 13:05:00,2026-01-14 13:05:02,2.000,10.0.0.1,10.0.0.2,5000,443,TCP,...AP.SF,0,0,7,900,5,4000"
)
NFDUMP_NEW = "2026-01-14 13:05:00.000,2.000,6,10.0.0.1,5000,10.0.0.2,443,7,900,1\n"
NFDUMP = {"first": "2026-01-14T13:05:00.000", "last": "2026-01-14T13:05:02.000", "proto": 6, "label": "web"}
NFDUMP |= {"src4_addr": "10.0.0.1", "dst4_addr": "10.0.0.2", "src_port": 5000, "dst_port": 443}
NFDUMP |= {"in_packets": 7, "in_bytes": 900, "tcp_flags": "...AP.SF"}
SPAN = {"start": "2026-01-14T14:05:00.000000+0100", "end": "2026-01-14T14:05:02.000000+0100"}
EVENT = {
    "timestamp": "2026-01-16T00:00:00.000000+0100",
    "flow_id": 1,
    "src_ip": "10.0.0.1",
    "dest_ip": "10.0.0.2",
}
EVENT |= {"src_port": 5000, "dest_port": 443, "proto": "TCP", "tcp": {"tcp_flags": "1b"}}
COUNTS = {"pkts_toserver": 7, "bytes_toserver": 900, "pkts_toclient": 5, "bytes_toclient": 4000}
EVE_FLOW = {**EVENT, "event_type": "flow", "flow": SPAN | COUNTS}
EVE_NETFLOW = {**EVENT, "event_type": "netflow", "netflow": {**SPAN, "pkts": 7, "bytes": 900}}
AWS = "2 111122223333 eni-0a1b 10.0.0.1 10.0.0.2 5000 443 6 7 900 1768395900 1768395902 ACCEPT OK\n"
AWS_NODATA = "2 111122223333 eni-0a1b - - - - - - - 1768395900 1768395902 - NODATA\n"
NPROBE = {"22": 1768395900, "21": 1768395902, "8": "10.0.0.1", "12": "10.0.0.2", "7": 5000, "11": 443}
NPROBE |= {"4": 6, "6": 27, "2": 7, "1": 900, "24": 5, "23": 4000}
TWO_WAY, NO_FLAGS = {**FLOW, "attack": None}, {**ONE_WAY, "tcp_flags": None}

SAMPLES = [
    (
        "flowprism",
        "start,end,src_ip,dst_ip,src_port,dst_port,protocol,packets,bytes,reverse_packets,reverse_bytes,"
        "tcp_flags,label\n2026-01-14T13:05:00Z,1768395902,10.0.0.1,10.0.0.2,5000,443,tcp,7,900,5,4000,27,scan\n",
        FLOW,
    ),
    ("zeek", f"#separator \\x09\n#fields {ZEEK}\n#types time\n{CONN}\n#close 1\n".replace(" ", "\t"), FLOW),
    (
        "zeek",
        f"#fields {ZEEK}\n{CONN}\n".replace(" ", "\t")
        .replace("\tlabel", "   label")
        .replace("\tMal", "   Mal"),
        FLOW,
    ),
    ("zeek", f"{ZEEK}\n{CONN}\n".replace(" ", ",").replace("id.", "id_"), FLOW),
    ("zeek", [dict(zip(ZEEK.split(), CONN.split(), strict=True))], FLOW),
    (
        "ton-iot",
        "ts,src_ip,src_port,dst_ip,dst_port,proto,duration,src_bytes,conn_state,src_pkts,src_ip_bytes,dst_pkts,"
        "dst_ip_bytes,label\n1768395900,10.0.0.1,5000,10.0.0.2,443,tcp,2,1,SF,7,900,5,4000,1\n",
        FLOW,
    ),
    (
        "argus",
        "StartTime,Dur,Proto,SrcAddr,Sport,Dir,DstAddr,Dport,State,TotPkts,TotBytes,SrcBytes,SrcPkts,Label\n"
        "2026/01/14 13:05:00.000000,2.0,tcp,10.0.0.1,5000,  ->,10.0.0.2,443,FSPA_FSPA,12,4900,900,7,"
        "flow=From-Botnet-V1\n",
        FLOW,
    ),
    (
        "unsw-nb15",
        "srcip,sport,dstip,dsport,proto,state,dur,sbytes,dbytes,Spkts,Dpkts,Stime,Ltime,Label\n"
        f"{UNSW},7,5,1768395900,1768395902,1\n",
        FLOW,
    ),
    ("unsw-nb15", f"\ufeff{UNSW}{',0' * 7},7,5{',0' * 10},1768395900,1768395902{',0' * 18},1\n", FLOW),
    (
        "bot-iot",
        "pkSeqID,stime,flgs,proto,saddr,sport,daddr,dport,pkts,bytes,state,ltime,seq,dur,spkts,dpkts,sbytes,"
        f"dbytes,attack\n{BOT},7,5,900,4000,1\n",
        FLOW,
    ),
    ("bot-iot", f"{BOT}{',0' * 11},7,5,900,4000,0,0,0,1,DoS,TCP\n", FLOW),
    ("cicflowmeter", SHORT_CIC + CIC.format("14/01/2026 01:05:00 PM,2000000"), FLOW),
    (
        "cicflowmeter-python",
        SHORT_CIC.lower().replace(" ", "_") + CIC.format("2026-01-14 13:05:00,2.0"),
        FLOW,
    ),
    (
        "cicids2017",
        SHORT_CIC.replace("Src", " Source").replace("Dst", " Destination")
        + CIC.format("14/1/2026 1:05,2000000"),
        FLOW,
    ),
    ("nf", NF.format("FLOW_START_MILLISECONDS,FLOW_END_MILLISECONDS", "1768395900000,1768395902000"), FLOW),
    ("nf", NF.format("FLOW_DURATION_MILLISECONDS", "2000"), {**FLOW, "start": None, "end": None}),
    ("goflow2", [GOFLOW], {**ONE_WAY, "exporter": "10.9.9.9", "reverse_bytes": None}),
    ("goflow2", [GOFLOW_1], {**ONE_WAY, "exporter": "10.9.9.9"}),
    ("goflow2", [{**GOFLOW_1, "TimeFlowStartMs": 1768395900250}], {"start": T + 250_000}),
    ("pmacct", [PMACCT], {**ONE_WAY, "attack": None}),
    ("pmacct", [{**PMACCT, "tcp_flags": ["ACK", "PSH", "SYN", "FIN"]}], ONE_WAY),
    ("nfdump", f"{NFDUMP_NAMES}\n{NFDUMP_ROW}\n", TWO_WAY),
    ("nfdump", f"{NFDUMP_ROW}{',0' * 29},10.9.9.9,0/0,1,0\n", {**TWO_WAY, "exporter": "10.9.9.9"}),
    (
        "nfdump",
        "firstSeen,duration,proto,srcAddr,srcPort,dstAddr,dstPort,packets,bytes,flows\n" + NFDUMP_NEW,
        NO_FLAGS,
    ),
    ("nfdump", NFDUMP_NEW, NO_FLAGS),
    (
        "nfdump",
        "cnt,af,firstSeen,lastSeen,proto,srcAddr,srcPort,dstAddr,dstPort,flags,packets,bytes\n"
        "1,4,1768395900000,1768395902000,6,10.0.0.1,5000,10.0.0.2,443,...AP.SF,7,900\n",
        ONE_WAY,
    ),
    ("nfdump", json.dumps([NFDUMP], indent=1), {**ONE_WAY, "attack": None}),
    ("nfdump", json.dumps(NFDUMP).replace('"first', '"t_first').replace('"last', '"t_last'), ONE_WAY),
    ("suricata", [EVE_FLOW], TWO_WAY),
    ("suricata", [{"firewall_name": "edge", "event": EVE_NETFLOW}], {**ONE_WAY, "exporter": "edge"}),
    ("aws-vpc", AWS, NO_FLAGS),
    (
        "aws-vpc",
        "end start srcaddr dstaddr pkt-srcaddr pkt-dstaddr srcport dstport protocol bytes packets tcp-flags\n"
        "1768395902 1768395900 10.7.7.7 10.0.0.2 10.0.0.1 - 5000 443 6 900 7 3\n",
        ONE_WAY,
    ),
    ("nprobe", NF.format("FIRST_SWITCHED,LAST_SWITCHED", "1768395900,1768395902").replace(",", "|"), FLOW),
    ("nprobe", [NPROBE], TWO_WAY),
    ("darpa", "010.000.000.001,010.000.000.002,01/14/2026-13:05,-\n", {**ENDS, "end": T, "attack": False}),
    ("darpa", "10.0.0.1,10.0.0.2,01/14/2026-13:05,smurf,\n", {**ENDS, "start": T, "attack": True}),
]


@pytest.mark.parametrize(("layout", "content", "flow"), SAMPLES, ids=[sample[0] for sample in SAMPLES])
def test_layout_gives_the_flow(read, layout, content, flow):
    result = read(content, as_written=True)
    assert list(result.tally.bindings) == [layout]
    assert {field: result[field] for field in flow} == {field: [value] for field, value in flow.items()}
    assert result.tally.dropped == {}


ON_KAFKA = [sample for sample in SAMPLES if sample[0] not in ("unsw-nb15", "bot-iot", "darpa")]


@pytest.mark.parametrize(
    "content", [sample[1] for sample in ON_KAFKA], ids=[sample[0] for sample in ON_KAFKA]
)
def test_a_message_gives_the_same_flow_as_a_file(read, poll, content):
    parsed = poll([(content if isinstance(content, str) else json.dumps(content[0])).encode()] * 2)
    assert parsed.flows.drop("row", "index").rows() == read(content).flows.rows() * 2
    assert parsed.dropped.is_empty()


def test_collectors_may_share_a_topic(poll):
    records = [GOFLOW_1, GOFLOW, PMACCT, EVE_FLOW, NFDUMP, NPROBE, {**ENDS, "start": T, "packets": 7}]
    for first in range(len(records)):
        values = [json.dumps(record).encode() for record in [records[first]] * 40 + records]
        assert poll(values).flows.select("start", "packets").rows() == [(T, 7)] * len(values)


@pytest.mark.parametrize(
    ("content", "flows", "skipped"),
    [
        ([{"event_type": "purge_init", "writer_id": "a/1"}, PMACCT], 1, {"marker": 1}),
        ([{"event_type": "purge_close", "writer_id": "a/1"}], 0, {"marker": 1}),
        ([{"event_type": "stats", "stats": {"uptime": 8}}], 0, {"other_event": 1}),
        ([{**EVE_FLOW, "event_type": "alert"}, EVE_FLOW], 1, {"other_event": 1}),
        ([EVE_NETFLOW, EVE_FLOW], 1, {"netflow_copy_of_a_flow": 1}),
        (AWS_NODATA + AWS, 1, {"NODATA": 1}),
        (AWS_NODATA.replace("NO", "SKIP"), 0, {"SKIPDATA": 1}),
        (f"{NFDUMP_NAMES}\n{NFDUMP_ROW}\nSummary\nflows,bytes,packets\n1,4900,12\n", 1, {"trailer": 3}),
        (f"{NFDUMP_NAMES}\nNo matching flows\n", 0, {"trailer": 1}),
    ],
)
def test_what_is_not_a_flow_is_skipped_and_not_rejected(read, poll, content, flows, skipped):
    tally = read(content).tally
    assert (tally.flows, tally.skipped, tally.rejected) == (flows, skipped, {})
    parsed = poll(
        [text.encode() for text in ([content] if isinstance(content, str) else map(json.dumps, content))]
    )
    assert len(parsed.flows) == flows
    assert parsed.dropped.group_by("reason", "rejected").len().rows() == [
        (why, False, n) for why, n in skipped.items()
    ]


def test_nfdumps_csv_from_a_spreadsheet(read):
    def saved(date):
        rows = f"{NFDUMP_NAMES}\n{NFDUMP_ROW}\nSummary{',' * 14}\n1,4900,12{',' * 12}\n".replace(",", ";")
        return "\ufeffFlows of the week\r\n\r\n" + rows.replace("2026-01-14", date).replace("2.000", "2,000")

    result = read(saved("14.01.2026"))
    assert result.flows.equals(read(f"{NFDUMP_NAMES}\n{NFDUMP_ROW}\n").flows)
    assert result.tally.dropped == {"trailer": 2}
    with pytest.raises(FlowprismError, match="--date-order"):
        read(saved("01/02/2026"))


def test_nfdumps_empty_array(read):
    assert str(read("[\nNo matching flows\n]\n").tally) == "0 flows"


def test_suricatas_netflow_events_count_where_there_are_no_others_or_on_request(read, poll):
    assert read([EVE_NETFLOW], as_written=True)["bytes"] == [900]
    values = [json.dumps(record).encode() for record in (EVE_FLOW, EVE_NETFLOW)]
    assert poll(values, suricata_events="netflow").flows["row"].to_list() == [1]


def test_a_mapped_key_with_a_point_is_not_taken_for_a_nested_one(read):
    assert read([{**ENDS, "tcp.port": 80}], columns={"dst_port": "tcp.port"})["dst_port"] == [80]


def test_an_upgrade_that_reorders_columns_changes_nothing(read):
    turned = [",".join(reversed(line.split(","))) for line in (NFDUMP_NAMES, NFDUMP_ROW)]
    first, second = read("\n".join([NFDUMP_NAMES, NFDUMP_ROW, *turned, ""])).flows.rows()
    assert first == second


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("ip_dst", "peer", "no column ip_dst"), ("timestamp_", "flow_time_", "column 'flow_time_start'")],
)
def test_an_upgrade_that_renames_columns_is_refused_by_name(read, old, new, cause):
    with pytest.raises(FlowprismError, match=cause):
        read(json.dumps(PMACCT).replace(old, new))


def test_every_layout_has_a_sample():
    assert {layout.name for layout in LAYOUTS} == {sample[0] for sample in SAMPLES}


@pytest.mark.parametrize(("written", "seconds"), [(4_294_967, 0), (4_293_467, 1.5), (60_000, 60)])
def test_wrapped_nf_durations(read, written, seconds):
    assert read(NF.format("FLOW_DURATION_MILLISECONDS", written))["duration"] == [seconds]


def test_nf_uses_the_address_family_that_is_filled_in(read):
    result = read(
        "IPV4_SRC_ADDR,IPV4_DST_ADDR,IPV6_SRC_ADDR,IPV6_DST_ADDR\n10.0.0.1,10.0.0.2,::,::\n"
        "0.0.0.0,0.0.0.0,2001:db8::1,2001:db8::2\n"
    )
    assert result["dst_ip"] == ["10.0.0.2", "2001:db8::2"]


def test_argus_rows_that_are_not_ip_are_skipped_not_rejected(read):
    result = read(
        "StartTime,Proto,SrcAddr,DstAddr\n1,man,0,0\n2,arp,10.0.0.1,10.0.0.2\n3,udp,10.0.0.1,10.0.0.2\n"
    )
    assert (result.tally.flows, result.tally.skipped, result.tally.rejected) == (1, {"man": 1, "arp": 1}, {})
