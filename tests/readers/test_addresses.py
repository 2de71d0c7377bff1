from ipaddress import ip_network

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowprism.stream.addresses import is_host, pack, sortable, to_text, within

quick = settings(derandomize=True, deadline=None, max_examples=30, database=None)


def array(texts):
    return np.frombuffer(b"".join(pack(str(text)) for text in texts), ">u8").astype(np.uint64).reshape(-1, 2)


def test_spellings_of_one_host(read):
    texts = [
        "10.0.0.1",
        "010.000.000.001",
        "::ffff:10.0.0.1",
        "::FFFF:a00:1",
        " 10.0.0.1 ",
        "[::ffff:010.0.0.1]",
    ]
    assert read([{"src_ip": text, "dst_ip": "fe80::1%eth0"} for text in texts])["src_ip"] == ["10.0.0.1"] * 6


@pytest.mark.parametrize("text", ["", "10.0.0", "10.0.0.256", "1.2.3.4.5", "10.0.0.1:80", "0:1:2:3:4:5", "7"])
def test_not_addresses(read, text):
    assert pack(text) is None
    assert read([{"src_ip": source, "dst_ip": "::1"} for source in (text, "::2")])["src_ip"] == ["::2"]


@quick
@given(st.lists(st.ip_addresses(), min_size=1))
def test_addresses_come_back_in_their_shortest_form(read, addresses):
    expected = [str(getattr(address, "ipv4_mapped", None) or address) for address in addresses]
    assert [to_text(address) for address in array(addresses)] == expected
    assert (
        read([{"src_ip": address.exploded, "dst_ip": "::1"} for address in addresses])["src_ip"] == expected
    )


@quick
@given(st.lists(st.ip_addresses(v=6), min_size=1), st.integers(0, 128))
def test_order_and_membership_agree_with_the_standard_library(addresses, prefix):
    network = ip_network((addresses[0], prefix), strict=False)
    assert within(array(addresses), [network]).tolist() == [address in network for address in addresses]
    assert [addresses[index] for index in sortable(array(addresses)).argsort()] == sorted(addresses)


def test_hosts():
    texts = ["10.0.0.1", "2001:db8::1", "0.0.0.0", "255.255.255.255", "224.0.0.251", "ff02::1", "::"]
    assert is_host(array(texts)).tolist() == [True, True] + [False] * 5
