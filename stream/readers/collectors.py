"""The layouts of the collectors that take routers' exports, and of cloud and IDS flow logs."""

from dataclasses import replace

from .codes import flags_from_hex
from .layout import Layout

# Version 2's names, then version 1's. An upgrade leaves both in one topic.
GOFLOW2 = Layout(
    "goflow2",
    {
        "start": "time_flow_start_ns|TimeFlowStartMs|TimeFlowStart",
        "end": "time_flow_end_ns|TimeFlowEndMs|TimeFlowEnd",
        "received": "time_received_ns|TimeReceived",
        "src_ip": "src_addr|SrcAddr",
        "dst_ip": "dst_addr|DstAddr",
        "src_port": "src_port|SrcPort",
        "dst_port": "dst_port|DstPort",
        "protocol": "proto|Proto",
        "packets": "packets|Packets",
        "bytes": "bytes|Bytes",
        "tcp_flags": "tcp_flags|TcpFlags|TCPFlags",
        "exporter": "sampler_address|SamplerAddress",
        "sampling_rate": "sampling_rate|SamplingRate",
        "kind": "type|Type",
    },
    signature="time_flow_start_ns|time_received_ns|TimeFlowStart|TimeReceived",
    units=dict.fromkeys(("time_flow_start_ns", "time_flow_end_ns", "time_received_ns"), "ns"),
    zero_is_unset=("TimeFlowStartMs", "TimeFlowEndMs"),
    # A kind is written by name, or by its number in the protobuf's enumeration.
    frame_kinds=("SFLOW_5", "1"),
    rated_kinds=("SFLOW_5", "1", "NETFLOW_V5", "2"),
)

# Version 2's FlowMessage, by field number. Those that the layout does not read can be mapped, or name a site.
GOFLOW2_ADDRESSES = {"src_addr": 6, "dst_addr": 7, "sampler_address": 11, "next_hop": 12}
GOFLOW2_NUMBERS = {
    **{"type": 1, "sampling_rate": 3, "bytes": 9, "packets": 10, "proto": 20, "tcp_flags": 26},
    **{"time_received_ns": 110, "time_flow_start_ns": 111, "time_flow_end_ns": 112},
    **{"src_port": 21, "dst_port": 22, "src_as": 14, "dst_as": 15, "in_if": 18, "out_if": 19},
    **{"vlan_id": 29, "src_vlan": 33, "dst_vlan": 34},
    **{"observation_domain_id": 70, "observation_point_id": 71},
}

PMACCT = Layout(
    "pmacct",
    {
        "start": "timestamp_start|timestamp_min|stamp_inserted",
        "end": "timestamp_end|timestamp_max",
        "received": "timestamp_arrival|timestamp_export|stamp_updated",
        "src_ip": "ip_src",
        "dst_ip": "ip_dst",
        "src_port": "port_src",
        "dst_port": "port_dst",
        "protocol": "ip_proto",
        "packets": "packets",
        "bytes": "bytes",
        "tcp_flags": "tcp_flags",
        "exporter": "peer_ip_src",
        "sampling_rate": "sampling_rate",
        "kind": "event_type",
    },
    signature="ip_src|writer_id,packets|bytes|writer_id",
    not_flows={"purge_(init|close)": "marker"},
    guards_times=True,
)

# nfdump's collector has multiplied the counters already, so none of its layouts reads a sampling rate.
_WORDS_AT_THE_END = r"^\W*(Summary|No matching flows|flows\W+bytes\W)"
_DATE_FIRST = r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d"

NFDUMP_OLD_CSV = Layout(  # up to 1.7.4
    "nfdump",
    {
        "start": "ts",
        "end": "te",
        "duration": "td",
        "src_ip": "sa",
        "dst_ip": "da",
        "src_port": "sp",
        "dst_port": "dp",
        "protocol": "pr",
        "packets": "ipkt",
        "bytes": "ibyt",
        "reverse_packets": "opkt",
        "reverse_bytes": "obyt",
        "tcp_flags": "flg",
        "exporter": "ra",
        "label": "label",
    },
    signature="sa|da,ts|te|ipkt|ibyt",
    trailer=_WORDS_AT_THE_END + r'|^[\d.,;|"\sE+]+$',
    headerless="ts,te,td,sa,da,sp,dp,pr,flg,fwd,stos,ipkt,ibyt,opkt,obyt" + "," * 30 + "ra,eng,exid,tr",
    headerless_row=_DATE_FIRST + r"[, ]\d{4}-",
    separator=",",
    guards_times=True,
)

NFDUMP_CSV = Layout(
    "nfdump",
    {
        "start": "firstSeen",
        "end": "lastSeen",
        "duration": "duration",
        "src_ip": "srcAddr",
        "dst_ip": "dstAddr",
        "src_port": "srcPort",
        "dst_port": "dstPort",
        "protocol": "proto",
        "packets": "packets|inPackets",
        "bytes": "bytes|inBytes",
        "reverse_packets": "outPackets",
        "reverse_bytes": "outBytes",
        "tcp_flags": "flags",
        "exporter": "routerIP",
        "label": "label",
    },
    signature="firstSeen|lastSeen,srcAddr|dstAddr",
    trailer=_WORDS_AT_THE_END,
    headerless="firstSeen,duration,proto,srcAddr,srcPort,dstAddr,dstPort,packets,bytes,flows",
    headerless_row=_DATE_FIRST + r"\.\d{3}[, ]+\d+\.\d{3}[, ]+\d+[, ]",
    separator=",",
)

NFDUMP_JSON = Layout(
    "nfdump",
    {
        "start": "first|t_first",
        "end": "last|t_last",
        "received": "received|t_received",
        "src_ip": "src4_addr",
        "dst_ip": "dst4_addr",
        "src_ip6": "src6_addr",
        "dst_ip6": "dst6_addr",
        "src_port": "src_port",
        "dst_port": "dst_port",
        "protocol": "proto",
        "packets": "in_packets",
        "bytes": "in_bytes",
        "reverse_packets": "out_packets",
        "reverse_bytes": "out_bytes",
        "tcp_flags": "tcp_flags",
        "exporter": "ip4_router|ip6_router",
    },
    signature="src4_addr|src6_addr",
    guards_times=True,
)

SURICATA = Layout(
    "suricata",
    {
        "start": "flow.start|netflow.start",
        "end": "flow.end|netflow.end",
        "src_ip": "src_ip",
        "dst_ip": "dest_ip",
        "src_port": "src_port",
        "dst_port": "dest_port",
        "protocol": "proto",
        "packets": "flow.pkts_toserver|netflow.pkts",
        "bytes": "flow.bytes_toserver|netflow.bytes",
        "reverse_packets": "flow.pkts_toclient",
        "reverse_bytes": "flow.bytes_toclient",
        "tcp_flags": "tcp.tcp_flags",
        "exporter": "host",
        "kind": "event_type",
    },
    signature="flow_id|flow.start|netflow.start|stats|alert",
    spelling="event_type",
    nested=("flow", "netflow", "tcp"),
    flags=flags_from_hex,
    layer="frame",
    not_flows={"(?!(net)?flow$).+": "other_event"},
    twin_kinds=("flow", "netflow"),
    guards_times=True,
)

AWS_FIREWALL = replace(
    SURICATA,
    columns={field: "event." + names.replace("|", "|event.") for field, names in SURICATA.columns.items()}
    | {"exporter": "firewall_name"},
    signature="event.event_type",
    spelling="firewall_name",
    nested=("event", *(f"event.{key}" for key in SURICATA.nested)),
    twin_kinds=(),  # it logs traffic as netflow events only
)

AWS_VPC = Layout(
    "aws-vpc",
    {
        "start": "start",
        "end": "end",
        # Behind a gateway or on a pod, the packet's addresses are the true ends. The others stand in.
        "src_ip": "pkt-srcaddr",
        "dst_ip": "pkt-dstaddr",
        "src_ip6": "srcaddr",
        "dst_ip6": "dstaddr",
        "src_port": "srcport",
        "dst_port": "dstport",
        "protocol": "protocol",
        "packets": "packets",
        "bytes": "bytes",
        "tcp_flags": "tcp-flags",
        "label": "label",
        "kind": "log-status",
    },
    signature="srcaddr|pkt-srcaddr,start|log-status|interface-id",
    not_flows={"NODATA": "NODATA", "SKIPDATA": "SKIPDATA"},
    omits_ack=True,
    headerless="version,account-id,interface-id,srcaddr,dstaddr,srcport,dstport,protocol,packets,bytes,start,end,"
    "action,log-status",
    headerless_row=r"^2.{1,40} eni-\S+( +\S+){9} +(ACCEPT|REJECT|-) +(OK|NODATA|SKIPDATA)\s*$",
    separator=" ",
    guards_times=True,
)
