import pytest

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
    ("darpa", "010.000.000.001,010.000.000.002,01/14/2026-13:05,-\n", {**ENDS, "end": T, "attack": False}),
    ("darpa", "10.0.0.1,10.0.0.2,01/14/2026-13:05,smurf,\n", {**ENDS, "start": T, "attack": True}),
]


@pytest.mark.parametrize(("layout", "content", "flow"), SAMPLES, ids=[sample[0] for sample in SAMPLES])
def test_layout_gives_the_flow(read, layout, content, flow):
    result = read(content)
    assert list(result.tally.bindings) == [layout]
    assert {field: result[field] for field in flow} == {field: [value] for field, value in flow.items()}
    assert result.tally.dropped == {}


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
