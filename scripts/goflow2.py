"""Writes flows as GoFlow2 2.x would, for the Kafka benchmark and the tests. It uses the protobuf library."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import polars as pl
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, proto

from flowprism.stream.addresses import pack
from flowprism.stream.records import address_texts

# The fields that are filled in here. They are stated apart from the reader's, so that tests check those.
NUMBERS = {
    **{
        "type": 1,
        "sampling_rate": 3,
        "sequence_num": 4,
        "bytes": 9,
        "packets": 10,
        "src_as": 14,
        "dst_as": 15,
    },
    **{"in_if": 18, "out_if": 19, "proto": 20, "src_port": 21, "dst_port": 22, "forwarding_status": 24},
    **{"ip_ttl": 25, "tcp_flags": 26, "src_mac": 27, "dst_mac": 28, "etype": 30, "observation_domain_id": 70},
    **{"time_received_ns": 110, "time_flow_start_ns": 111, "time_flow_end_ns": 112},
}
ADDRESSES = {"src_addr": 6, "dst_addr": 7, "sampler_address": 11, "next_hop": 12}
_IN_JSON = {  # what its JSON spells out, or writes although it is unset
    **{"type": "IPFIX", "src_mac": "02:00:5e:10:00:01", "dst_mac": "02:00:5e:10:00:02"},
    **dict.fromkeys(("src_vlan", "dst_vlan", "vlan_id", "ip_tos", "ip_flags", "icmp_type", "icmp_code"), 0),
    **dict.fromkeys(("ipv6_flow_label", "fragment_id", "fragment_offset", "next_hop_as"), 0),
    **{"src_net": "0.0.0.0/0", "dst_net": "0.0.0.0/0", "bgp_next_hop": "", "observation_point_id": 0},
    **{name: [] for name in ("bgp_communities", "as_path", "mpls_ttl", "mpls_label", "mpls_ip")},
    **{name: [] for name in ("layer_stack", "layer_size", "ipv6_routing_header_addresses")},
    "ipv6_routing_header_seg_left": 0,
}


def message_class(**further: tuple[int, str, bool]) -> Any:
    """FlowMessage. Further fields are given by number, type, and whether they repeat."""
    fields = {name: (number, "uint64", False) for name, number in NUMBERS.items()}
    fields |= {name: (number, "bytes", False) for name, number in ADDRESSES.items()} | further
    file = descriptor_pb2.FileDescriptorProto(name="flow.proto", syntax="proto3")
    message = file.message_type.add(name="FlowMessage")
    for name, (number, kind, repeats) in fields.items():
        label = "LABEL_REPEATED" if repeats else "LABEL_OPTIONAL"
        message.field.add(name=name, number=number, type=f"TYPE_{kind.upper()}", label=label)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("FlowMessage"))


FlowMessage = message_class()


def one_way(flows: pl.DataFrame) -> pl.DataFrame:
    """A record for each direction in which a flow has packets, by rising end time."""
    flows = flows.with_columns(
        address_texts(flows.select(f"{end}_high", f"{end}_low").to_numpy()).alias(f"{end}_addr")
        for end in ("src", "dst")
    )
    both = pl.concat(
        flows.select(
            type=4,
            time_received_ns=pl.col("end") * 1000 + 5 * 10**9,
            sequence_num=pl.int_range(pl.len()),
            sampling_rate=0,
            sampler_address=pl.lit("192.0.2.1"),
            time_flow_start_ns=(pl.col("start") + delay) * 1000,
            time_flow_end_ns=(pl.col("end") + delay) * 1000,
            bytes=f"{way}bytes",
            packets=f"{way}packets",
            src_addr=f"{src}_addr",
            dst_addr=f"{dst}_addr",
            etype=pl.when(pl.col("src_high") == 0).then(0x0800).otherwise(0x86DD),
            proto="protocol",
            src_port=f"{src}_port",
            dst_port=f"{dst}_port",
            tcp_flags="tcp_flags",
            **{"in_if": 11, "out_if": 12, "src_mac": 0x02005E100001, "dst_mac": 0x02005E100002, "ip_ttl": 63},
            **{"forwarding_status": 64, "src_as": 64500, "dst_as": 64501, "observation_domain_id": 256},
            next_hop=pl.lit("192.0.2.254"),
        )
        # A reply follows its request; the delay is in microseconds.
        for way, src, dst, delay in (("", "src", "dst", 0), ("reverse_", "dst", "src", 100))
    )
    return both.fill_null(0).filter(pl.col("packets") > 0).sort("time_flow_end_ns", maintain_order=True)


def as_json(records: pl.DataFrame) -> pl.DataFrame:
    names = {
        "etype": {0x0800: "IPv4", 0x86DD: "IPv6"},
        "proto": {1: "ICMP", 6: "TCP", 17: "UDP", 58: "IPv6-ICMP"},
    }
    return records.with_columns(
        *(pl.col(key).replace_strict(words, default="unassigned") for key, words in names.items()),
        **{key: pl.lit(value) for key, value in _IN_JSON.items()},
    )


def as_message(record: dict[str, Any], kind: Any = FlowMessage) -> Any:
    packed = {name: pack(record[name]) for name in ADDRESSES if name in record}
    return kind(
        **record | {name: full.removeprefix(bytes(10) + b"\xff\xff") for name, full in packed.items()}
    )


def prefixed(body: bytes) -> bytes:
    """The bytes after their length, which is a field of bytes without its tag."""
    return FlowMessage(src_addr=body).SerializeToString()[1:]


def write(frames: Iterable[pl.DataFrame], path: Path, binary: bool) -> Path:
    with path.open("wb") as file:
        for records in map(one_way, frames):
            if binary:
                for record in records.iter_rows(named=True):
                    proto.serialize_length_prefixed(as_message(record), file)
            else:
                file.write(as_json(records).write_ndjson().encode())
    return path


def binary_messages(path: Path) -> Iterator[bytes]:
    """A file's records with their lengths, as GoFlow2 sends them to Kafka."""
    with path.open("rb") as file:
        while prefix := file.read(1):
            prefix += file.read(prefix[0] >> 7)  # none of these is as long as 16 KB
            yield prefix + file.read(prefix[0] & 127 | sum(prefix[1:]) << 7)


def decoded(message: bytes) -> Any:
    return FlowMessage.FromString(message[1 + (message[0] >> 7) :])
