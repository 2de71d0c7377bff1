"""Words that stand for numbers: protocols, TCP flags and labels. Each function reads one distinct value."""

import re
from collections.abc import Callable, Mapping
from unicodedata import normalize

from ..flows import ACK, FIN, ICMP, ICMP6, PSH, RST, SCTP, SYN, TCP, UDP

LABEL_MEANINGS = {"attack": True, "benign": False, "unlabelled": None}
OTHER_PROTOCOL = 255
NOT_IP = ("arp", "rarp", "llc", "man", "lldp", "stp", "ipx/spx", "decnet", "loop", "eapol")
PROTOCOLS = {
    **{"tcp": TCP, "udp": UDP, "icmp": ICMP, "sctp": SCTP, "igmp": 2, "ipv6": 41, "gre": 47, "esp": 50},
    **{"ah": 51, "eigrp": 88, "ospf": 89, "ospfigp": 89, "pim": 103, "vrrp": 112, "l2tp": 115},
    **dict.fromkeys(("ipv6-icmp", "icmp6", "icmpv6"), ICMP6),
    **dict.fromkeys(("rtp", "rtcp", "udt"), UDP),  # Argus names some UDP by its content
}

_BITS = {"F": FIN, "S": SYN, "R": RST, "P": PSH, "A": ACK, "U": 32, "E": 64, "C": 128}
_FLAG_WORDS = re.compile("FIN|SYN|RST|PSH|ACK|URG|ECE|CWR")
_ZEEK_HISTORY = {"s": SYN, "h": SYN | ACK, "a": ACK, "d": PSH | ACK, "f": FIN, "r": RST}
_OPEN = SYN | ACK | PSH
_ZEEK_STATES = {
    **{"S0": SYN, "REJ": SYN | RST | ACK, "S1": _OPEN},
    **dict.fromkeys(("SF", "S2", "S3"), _OPEN | FIN),
    **{"RSTO": _OPEN | RST, "RSTR": _OPEN | RST, "RSTOS0": SYN | RST, "RSTRH": SYN | ACK | RST},
    **{"SH": SYN | FIN, "SHR": SYN | ACK | FIN, "OTH": ACK},
}
_ARGUS_STATES = {
    **{"REQ": SYN, "ACC": SYN | ACK, "CON": ACK | PSH, "EST": _OPEN, "FIN": _OPEN | FIN, "CLO": _OPEN | FIN},
    "RST": SYN | RST | ACK,
}

# Matched against a label's words, joined by single spaces.
_BENIGN = re.compile(
    r"(benign|normal|legitimate|clean|false|good)\b|(0( 0+)?|no|ok|no[nt]? attack|no[nt] malicious)$"
)
_UNLABELLED = re.compile(
    r"(background|unknown|unlabell?ed|empty|null|none|nan|na|to)\b|(no label|needmanuallabel|n a)$"
)


def _union(letters: str, bits: dict[str, int]) -> int:
    return sum({bit for letter in set(letters) for bit in _BITS.values() if bit & bits.get(letter, 0)})


def flags_from_text(text: str) -> int:
    """Letters (`.A..S.`) or words (`SYN|ACK`)."""
    letters = re.sub(r"[\W_]", "", _FLAG_WORDS.sub(lambda word: word[0][0], text.upper()))
    if not set(letters) <= set(_BITS):
        raise ValueError(text)
    return _union(letters, _BITS)


def flags_from_hex(text: str) -> int:
    """Two digits with no prefix: `1b`."""
    if not re.fullmatch(r"[0-9a-fA-F]{1,2}", text):
        raise ValueError(text)
    return int(text, 16)


def flags_from_zeek(text: str) -> int:
    """A `history` such as `ShADadFf`, or a `conn_state` such as `S0`."""
    return _ZEEK_STATES.get(text) or _union(text.lower(), _ZEEK_HISTORY)


def flags_from_argus(text: str) -> int | None:
    """Both sides' letters (`S_RA`), or a state (`REQ`) as the flags that usually lead to it."""
    return _union(text.upper(), _BITS) if "_" in text else _ARGUS_STATES.get(text.upper())


def label_reader(meanings: Mapping[str, str]) -> Callable[[str], bool | None]:
    """Like `label_from_text`, but the given labels mean what they are said to."""
    known = {label.casefold(): LABEL_MEANINGS[meaning] for label, meaning in meanings.items()}
    return lambda text: known.get(text.casefold(), label_from_text(text))


def label_from_text(text: str) -> bool | None:
    """True for an attack, False for benign, and None for unlabelled. Any other name is an attack's."""
    text = normalize("NFKC", text)
    words = " ".join(re.findall(r"[^\W_]+", text.casefold().removeprefix("flow="))).removeprefix("from ")
    if text == "-" or _BENIGN.match(words):
        return False
    if not words or _UNLABELLED.match(words) or text in ("-1", "-1.0"):
        return None
    return True
