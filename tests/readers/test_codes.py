import pytest

from flowprism.stream.readers.codes import flags_from_argus, flags_from_zeek, label_from_text


@pytest.mark.parametrize(
    ("meaning", "labels"),
    [
        (False, ["BENIGN", "normal.", "0", "0.0", "-", "no", "Not malicious", "flow=From-Normal-V42"]),
        (
            True,
            ["1", "true", "DDoS", "Web Attack \ufffd XSS", "nmap", "tor", "flow=From-Botnet-V42", "no-ip"],
        ),
        (None, ["", "Unknown", "flow=Background-UDP", "flow=To-Normal", "No Label", "n/a", "-1", "(empty)"]),
    ],
)
def test_labels(meaning, labels):
    assert {label: label_from_text(label) for label in labels} == dict.fromkeys(labels, meaning)


def test_labels_can_be_given_a_meaning(column):
    found = column("label", ["Backup", "normal", "x"], labels={"backup": "benign", "Normal": "unlabelled"})
    assert found.values == [False, None, True]


def test_flags(column):
    found = column("tcp_flags", ["18", "0x12", "...A..S.", "syn|ack", "274", "maybe"])
    assert (found.values, found.bad) == ([18] * 5, ["maybe"])
    assert [flags_from_zeek(text) for text in ("S", "S0", "Sr", "REJ", "^hA")] == [2, 2, 6, 22, 18]
    assert [flags_from_argus(text) for text in ("S_", "S_RA", "REQ", "URP")] == [2, 22, 2, None]
