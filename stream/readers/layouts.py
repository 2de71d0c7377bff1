"""The layouts that are recognised without settings. To add one, declare it here and test it."""

from dataclasses import replace

from . import collectors
from .codes import flags_from_argus, flags_from_zeek
from .layout import Layout

FLOWPRISM = Layout(
    "flowprism",
    {
        "start": "start|start_time|timestamp|ts|time|datetime",
        "end": "end|end_time",
        "received": "received",
        "duration": "duration",
        "src_ip": "src_ip|source_ip|src|source",
        "dst_ip": "dst_ip|destination_ip|dest_ip|dst|destination",
        "src_port": "src_port|source_port|sport",
        "dst_port": "dst_port|destination_port|dest_port|dport",
        "protocol": "protocol|proto",
        "packets": "packets",
        "bytes": "bytes",
        "reverse_packets": "reverse_packets",
        "reverse_bytes": "reverse_bytes",
        "tcp_flags": "tcp_flags",
        "label": "label",
        "exporter": "exporter",
    },
    lacks="event_type",  # Suricata names its addresses as we do, but most of its events are not flows
    guards_times=True,
)

ZEEK = Layout(
    "zeek",
    {
        "start": "ts",
        "duration": "duration",
        "src_ip": "id.orig_h",
        "dst_ip": "id.resp_h",
        "src_port": "id.orig_p",
        "dst_port": "id.resp_p",
        "protocol": "proto",
        "packets": "orig_pkts",
        "bytes": "orig_ip_bytes",
        "reverse_packets": "resp_pkts",
        "reverse_bytes": "resp_ip_bytes",
        "tcp_flags": "history|conn_state",
        "label": "label",
    },
    signature="conn_state|history|orig_pkts|orig_bytes",  # Zeek's other logs have the addresses too
    flags=flags_from_zeek,
    labels={"-": "unlabelled"},
    attack_name="detailed-label",
)

TON_IOT = Layout(
    "ton-iot",
    {
        **ZEEK.columns,
        **{name: name for name in ("src_ip", "dst_ip", "src_port", "dst_port")},
        "packets": "src_pkts",
        "bytes": "src_ip_bytes",
        "reverse_packets": "dst_pkts",
        "reverse_bytes": "dst_ip_bytes",
    },
    signature="src_ip_bytes",
    attack_name="type",
    flags=flags_from_zeek,
)

ARGUS = Layout(
    "argus",
    {
        "start": "StartTime",
        "end": "LastTime",
        "duration": "Dur",
        "src_ip": "SrcAddr",
        "dst_ip": "DstAddr",
        "src_port": "Sport",
        "dst_port": "Dport",
        "protocol": "Proto",
        "packets": "SrcPkts",
        "bytes": "SrcBytes",
        "reverse_packets": "DstPkts",
        "reverse_bytes": "DstBytes",
        "total_packets": "TotPkts",
        "total_bytes": "TotBytes",
        "state": "State",
        "tcp_flags": "State",
        "label": "Label",
    },
    signature="StartTime|TotPkts|SrcPkts",
    flags=flags_from_argus,
    layer="frame",
)

UNSW_NB15 = Layout(
    "unsw-nb15",
    {
        "start": "Stime",
        "end": "Ltime",
        "duration": "dur",
        "src_ip": "srcip",
        "dst_ip": "dstip",
        "src_port": "sport",
        "dst_port": "dsport",
        "protocol": "proto",
        "packets": "Spkts",
        "bytes": "sbytes",
        "reverse_packets": "Dpkts",
        "reverse_bytes": "dbytes",
        "tcp_flags": "state",
        "label": "Label",
    },
    signature="dsport|sbytes",
    flags=flags_from_argus,
    headerless="srcip,sport,dstip,dsport,proto,state,dur,sbytes,dbytes,,,,,,,,Spkts,Dpkts"
    + "," * 11
    + "Stime,Ltime"
    + "," * 18
    + "attack_cat,Label",
    attack_name="attack_cat|category",
)

BOT_IOT = replace(
    UNSW_NB15,
    name="bot-iot",
    columns={
        **UNSW_NB15.columns,
        "src_ip": "saddr",
        "dst_ip": "daddr",
        "dst_port": "dport",
        "label": "attack",
    },
    signature="",
    headerless="pkSeqID,stime,flgs,proto,saddr,sport,daddr,dport,pkts,bytes,state,ltime,seq,dur"
    + "," * 12
    + "spkts,dpkts,sbytes,dbytes,,,,attack,category,subcategory",
)

CICFLOWMETER = Layout(
    "cicflowmeter",
    {
        "start": "Timestamp",
        "duration": "Flow Duration",
        "src_ip": "Src IP",
        "dst_ip": "Dst IP",
        "src_port": "Src Port",
        "dst_port": "Dst Port",
        "protocol": "Protocol",
        "packets": "Total Fwd Packet|Tot Fwd Pkts|Total Fwd Packets",
        "bytes": "Total Length of Fwd Packet|TotLen Fwd Pkts|Total Length of Fwd Packets",
        "reverse_packets": "Total Bwd packets|Tot Bwd Pkts|Total Backward Packets",
        "reverse_bytes": "Total Length of Bwd Packet|TotLen Bwd Pkts|Total Length of Bwd Packets",
        **{
            f"{flag}_count": f"{flag} Flag Count|{flag} Flag Cnt"
            for flag in ("fin", "syn", "rst", "psh", "ack")
        },
        "label": "Label|Stage",
    },
    signature="Flow Duration",
    units={"duration": "us"},
    date_order="day-first",
    layer="payload",
)

# The Python port writes its names in lower case and its durations in seconds, and counts whole frames.
CICFLOWMETER_PYTHON = replace(
    CICFLOWMETER,
    name="cicflowmeter-python",
    units={},
    spelling="flow_duration",
    lacks="Flow ID",
    layer="frame",
)

CICIDS2017 = replace(
    CICFLOWMETER,
    name="cicids2017",
    columns={
        **CICFLOWMETER.columns,
        "src_ip": "Source IP",
        "dst_ip": "Destination IP",
        "src_port": "Source Port",
        "dst_port": "Destination Port",
    },
    afternoon_until=7,
)

NETFLOW = Layout(
    "nf",
    {
        "start": "FLOW_START_MILLISECONDS",
        "end": "FLOW_END_MILLISECONDS",
        "duration": "FLOW_DURATION_MILLISECONDS",
        "src_ip": "IPV4_SRC_ADDR",
        "dst_ip": "IPV4_DST_ADDR",
        "src_ip6": "IPV6_SRC_ADDR",
        "dst_ip6": "IPV6_DST_ADDR",
        "src_port": "L4_SRC_PORT",
        "dst_port": "L4_DST_PORT",
        "protocol": "PROTOCOL",
        "packets": "IN_PKTS",
        "bytes": "IN_BYTES",
        "reverse_packets": "OUT_PKTS",
        "reverse_bytes": "OUT_BYTES",
        "tcp_flags": "TCP_FLAGS",
        "sampling_rate": "SAMPLING_INTERVAL",
        "exporter": "EXPORTER_IPV4_ADDRESS",
        "label": "Label",
    },
    units={"start": "ms", "end": "ms", "duration": "ms"},
    duration_wrap=4294.967,
    attack_name="Attack",
)

NPROBE = replace(
    NETFLOW,
    name="nprobe",
    columns={**NETFLOW.columns, "start": "FIRST_SWITCHED", "end": "LAST_SWITCHED"},
    signature="FIRST_SWITCHED|LAST_SWITCHED",
    units={"duration": "ms"},
)

# Unless it is told to write names, nProbe's JSON has the numbers of the information elements as keys.
NPROBE_NUMBERED = Layout(
    "nprobe",
    {
        **{
            "start": "152|22",
            "end": "153|21",
            "src_ip": "8",
            "dst_ip": "12",
            "src_ip6": "27",
            "dst_ip6": "28",
        },
        **{"src_port": "7", "dst_port": "11", "protocol": "4", "tcp_flags": "6"},
        **{"packets": "2", "bytes": "1", "reverse_packets": "24", "reverse_bytes": "23"},
        **{"sampling_rate": "34", "exporter": "130"},
    },
    signature="8|27,12|28",
    json_only=True,
)

DARPA = Layout(
    "darpa",
    {"src_ip": "source", "dst_ip": "destination", "start": "time", "label": "attack"},
    signature="attack",
    date_order="month-first",
    headerless="source,destination,time,attack",
    headerless_row=r"\d[-/. ]\w+[-/. ]\d+\D+\d+:\d\d",
)

# Of those that fit, the one with the most columns present wins, and then the earliest.
LAYOUTS = (
    FLOWPRISM,
    ZEEK,
    TON_IOT,
    ARGUS,
    UNSW_NB15,
    BOT_IOT,
    CICFLOWMETER_PYTHON,
    CICFLOWMETER,
    CICIDS2017,
    NETFLOW,
    NPROBE,
    NPROBE_NUMBERED,
    collectors.GOFLOW2,
    DARPA,
    collectors.PMACCT,
    collectors.NFDUMP_OLD_CSV,
    collectors.NFDUMP_CSV,
    collectors.NFDUMP_JSON,
    collectors.SURICATA,
    collectors.AWS_FIREWALL,
    collectors.AWS_VPC,
)
