from hypothesis import given, settings
from hypothesis import strategies as st

from flowprism.stream.records import as_records

TIMES = (
    st.integers(0, 10**7).map(lambda time: time / 1e6) | st.floats(1.7e9, 1.7e9 + 100) | st.floats(1e9, 4e9)
)
RECORDS = st.fixed_dictionaries(
    {"src_ip": st.ip_addresses().map(str), "dst_ip": st.ip_addresses().map(str)},
    optional={
        **dict.fromkeys(("start", "end", "received"), TIMES),
        "duration": st.floats(0, 80_000),
        "protocol": st.sampled_from([1, 6, 17, "other"]),
        "dst_port": st.integers(0, 65_535),
        "tcp_flags": st.integers(0, 255),
        **dict.fromkeys(("packets", "reverse_bytes"), st.integers(0, 2**64 - 1)),
        "label": st.sampled_from(["benign", "scan", "unknown"]),
        "exporter": st.sampled_from(["10.9.9.9", 'edge, "1"']),
    },
)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.lists(RECORDS, min_size=1, max_size=8))
def test_reading_the_records_gives_the_same_flows(read, records):
    flows = read(records).flows
    assert len(flows) == len(records)
    assert read(as_records(flows).write_ndjson()).flows.rows() == flows.rows()
    assert read(as_records(flows).write_csv()).flows.rows() == flows.rows()


def test_empty_columns_are_left_out(read):
    record = {"src_ip": "10.0.0.1", "dst_ip": "::2", "site": "ams"}
    assert as_records(read([record], site_field="site").flows).to_dicts() == [record]
