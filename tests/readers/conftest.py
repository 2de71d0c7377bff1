import itertools
import json
from dataclasses import dataclass
from types import SimpleNamespace

import polars as pl
import pytest

from flowprism.stream.flows import SCHEMA
from flowprism.stream.readers import sources
from flowprism.stream.readers.convert import Converter
from flowprism.stream.readers.files import read_files
from flowprism.stream.readers.messages import read_messages
from flowprism.stream.readers.tally import Tally
from flowprism.stream.records import address_texts
from flowprism.stream.settings import Reading


class PlacedTally(Tally):
    """Also keeps the line and reason of each dropped row."""

    def __init__(self):
        super().__init__()
        self.lines = []

    def add(self, source, parsed):
        super().add(source, parsed)
        self.lines += parsed.dropped.select("row", "reason").rows()


@dataclass
class Result:
    flows: pl.DataFrame
    tally: PlacedTally

    def __getitem__(self, field):
        if field in ("src_ip", "dst_ip"):
            return address_texts(
                self.flows.select(f"{field[:3]}_high", f"{field[:3]}_low").to_numpy()
            ).to_list()
        return self.flows[field].to_list()

    def same_as(self, other):
        return self.flows.equals(other.flows) and self.tally.lines == other.tally.lines


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Reads text, bytes or a list of JSON records as a file, in blocks of `block` bytes."""
    folder, numbers = tmp_path_factory.mktemp("inputs"), itertools.count()

    def read(content, block=sources.BLOCK, **settings):
        if isinstance(content, list):
            content = "".join(json.dumps(record) + "\n" for record in content)
        path = folder / str(next(numbers))
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        tally = PlacedTally()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sources, "BLOCK", block)
            frames = list(read_files([str(path)], Reading(**settings), tally))
        return Result(pl.concat(frames) if frames else pl.DataFrame(schema=SCHEMA), tally)

    return read


@pytest.fixture(scope="session")
def poll():
    """Reads Kafka messages, as a newly started intake would."""
    return lambda values, **settings: read_messages(values, Converter(Reading(**settings)))


@pytest.fixture(scope="session")
def column(read):
    """Reads cells as one field of our own layout. Gives the values of the good rows, and the bad cells."""

    def column(field, cells, separator=",", **settings):
        rows = [["src_ip", "dst_ip", field], ["10.0.0.1", "10.0.0.2", ""]]
        rows += [["10.0.0.1", "10.0.0.2", f'"{cell}"'] for cell in cells]
        result = read("".join(separator.join(row) + "\n" for row in rows), **settings)
        values = result["attack" if field == "label" else field][1:]
        return SimpleNamespace(values=values, bad=[cells[line - 3] for line, _ in result.tally.lines])

    return column
