import pytest

from flowprism.stream.errors import FlowprismError


def test_mapped_columns_and_units(read):
    result = read(
        "When;From;To;Took;bytes\n5000;::1;::2;250;7\n",
        columns={"start": "when", "src_ip": "From", "dst_ip": "To", "duration": "Took", "packets": "bytes"},
        units={"start": "ms", "duration": "ms"},
    )
    assert (result["start"], result["end"]) == ([5_000_000], [5_250_000])
    assert (result["packets"], result["bytes"]) == ([7], [None])


def test_columns_by_number(read):
    assert read("a ::1 ::2\n", columns={"src_ip": "3", "dst_ip": "2"})["src_ip"] == ["::2"]


def test_a_mapping_overrules_the_guard_against_event_logs(read):
    record = {"event_type": "flow", "from": "::1", "to": "::2"}
    assert read([record], columns={"src_ip": "from", "dst_ip": "to"})["dst_ip"] == ["::2"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"columns": {"size": "x"}}, "'size' is not one of"),
        ({"units": {"start": "days"}}, "'days' is not one of"),
        ({"labels": {"x": "bad"}}, "'bad' is not one of"),
        ({"columns": {"bytes": "size"}}, "no column 'size' for bytes"),
        ({"site_field": "pop"}, "no column 'pop' for site"),
    ],
)
def test_settings_that_cannot_apply(read, settings, cause):
    with pytest.raises(FlowprismError, match=cause):
        read("src_ip,dst_ip\n::1,::2\n", **settings)


@pytest.mark.parametrize("name", ["first_seen", "eventTime", "Date"])
def test_an_unrecognised_time_column_is_not_passed_over(read, name):
    text = f"{name},src_ip,dst_ip\n1768395900,::1,::2\n"
    for content in (text, [{name: 1768395900, "src_ip": "::1", "dst_ip": "::2"}]):
        with pytest.raises(FlowprismError, match=f"column '{name}'"):
            read(content)
        assert read(content, columns={"start": name})["start"] == [1_768_395_900_000_000]
        assert read(content, columns={"start": "-"})["start"] == [None]


def test_other_names_are_not_taken_for_times(read):
    assert read("src_ip,dst_ip,update,uptime\n::1,::2,1,2\n")["end"] == [None]
