"""Layouts without addresses. Their rows are records, and a model reads their own columns."""

from dataclasses import replace

from .layout import Layout, plain

WORDS = ("protocoltype", "service", "flag", "proto", "state")  # the columns that are not numbers

RECORDS = Layout(
    "records",
    {
        "label": "label|labels|class|attack|attack_type|outcome|target",
        "record": "record",
        "received": "received",
    },
)

_KDD = (
    "duration,protocol_type,service,flag,src_bytes,dst_bytes,land,wrong_fragment,urgent,hot,num_failed_logins,"
    "logged_in,num_compromised,root_shell,su_attempted,num_root,num_file_creations,num_shells,num_access_files,"
    "num_outbound_cmds,is_host_login,is_guest_login,count,srv_count,serror_rate,srv_serror_rate,rerror_rate,"
    "srv_rerror_rate,same_srv_rate,diff_srv_rate,srv_diff_host_rate,dst_host_count,dst_host_srv_count,"
    "dst_host_same_srv_rate,dst_host_diff_srv_rate,dst_host_same_src_port_rate,dst_host_srv_diff_host_rate,"
    "dst_host_serror_rate,dst_host_srv_serror_rate,dst_host_rerror_rate,dst_host_srv_rerror_rate"
)
KDD = replace(
    RECORDS,
    name="kddcup99",
    signature="dst_host_srv_count",
    measures="|".join(map(plain, _KDD.split(","))),
    headerless=f"{_KDD},label",
    headerless_row=r"(?i)^\s*[\d.,]+\s+(tcp|udp|icmp)\s",
)

# No TTL, which nearly gives the label; no row number; and no TCP sequence numbers, which are random.
UNSW_NB15 = replace(
    RECORDS,
    name="unsw-nb15-records",
    signature="ct_srv_src",
    measures=r"dur|proto|service|state|rate|[sd](pkts|bytes|load|loss|inpkt|jit|win|mean)|tcprtt|synack|ackdat"
    r"|transdepth|responsebodylen|ct(?!statettl)\w+|isftplogin|issmipsports",
)

# The header has `Fwd Header Length` twice, and some copies number the second.
CICIDS2017 = replace(
    RECORDS,
    name="cicids2017-records",
    signature="Flow IAT Mean",
    measures=r"(destination|dst)port|protocol|flowduration"
    r"|\D*(fwd|bwd|forward|backward|packet|pkt|byte|byts|iat|flag|ratio|active|idle)\D*",
)

TABLES = (
    KDD,
    replace(KDD, name="nsl-kdd", headerless=f"{_KDD},label,difficulty"),
    replace(KDD, headerless=_KDD),  # published without labels too
    UNSW_NB15,
    CICIDS2017,
)
