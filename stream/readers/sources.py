"""Opens a path as one or more byte streams: plain, gzip, zip or standard input."""

import gzip
import io
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, AnyStr, cast

from .. import compiled
from ..errors import FlowprismError

STDIN = "-"
BLOCK = 24 << 20
LONGEST_LINE = 1 << 20
FREELY_UNPACKED = 256 << 20
MOST_GROWTH = 200  # flow records shrink by some tens of times
_LARGE_RECORD = 300  # bytes
_DEEPEST = 2  # gzip files in a zip
_NOTES = (".md", ".pdf", ".html", ".png", ".jpg", ".docx")
_NOT_READ = {
    b"\xd4\xc3\xb2\xa1": "a packet capture; turn it into flows first, for example with Zeek",
    b"\x0a\x0d\x0d\x0a": "a packet capture; turn it into flows first, for example with Zeek",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; decompress it into standard input",
    b"\xfd7zXZ": "compressed with xz; decompress it into standard input",
    b"BZh": "compressed with bzip2; decompress it into standard input",
}


class _Filled(io.RawIOBase):
    """Reads from a pipe as from a file: a short read means the end."""

    def __init__(self, pipe: io.BufferedIOBase, count: Callable[[int], None]) -> None:
        self._pipe = pipe
        self._count = count

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: object) -> int:
        size = self._pipe.readinto(cast(bytearray, buffer))
        self._count(size)
        return size


class _Sizes:
    """Of one file, in bytes: as it came, and all that has been unpacked from it."""

    def __init__(self) -> None:
        self._packed = self._unpacked = 0

    def add_packed(self, size: int) -> None:
        self._packed += size

    def add_unpacked(self, size: int) -> None:
        self._unpacked += size
        if self._unpacked > max(FREELY_UNPACKED, MOST_GROWTH * self._packed):
            raise FlowprismError(
                f"the archive unpacks to over {MOST_GROWTH} times its size, which is the limit past "
                f"{FREELY_UNPACKED >> 20} MiB; if it is sound, decompress it into standard input"
            )


def _peekable(stream: object, count: Callable[[int], None]) -> io.BufferedReader:
    return io.BufferedReader(_Filled(cast(io.BufferedIOBase, stream), count), 1 << 16)


def open_sources(path: str) -> Iterator[tuple[str, io.BufferedReader]]:
    """Each stream in the file, with a name for messages."""
    sizes = _Sizes()
    if path == STDIN:
        yield from _unpack("standard input", _peekable(sys.stdin.buffer, sizes.add_packed), 0, sizes)
        return
    with Path(path).open("rb", buffering=1 << 16) as file:
        sizes.add_packed(size := Path(path).stat().st_size)
        compiled.expect(size // _LARGE_RECORD)
        stream = file if file.seekable() else _peekable(file, sizes.add_packed)
        yield from _unpack(path, cast(io.BufferedReader, stream), 0, sizes)


def _unpack(
    name: str, stream: io.BufferedReader, depth: int, sizes: _Sizes
) -> Iterator[tuple[str, io.BufferedReader]]:
    head = stream.peek()
    for magic, what in _NOT_READ.items():
        if head.startswith(magic):
            raise FlowprismError(f"this is {what}")
    if not head.startswith((b"\x1f\x8b", b"PK\x03\x04")):
        yield name, stream
    elif depth == _DEEPEST:
        raise FlowprismError(f"archives are nested more than {_DEEPEST} deep")
    elif head.startswith(b"\x1f\x8b"):
        yield from _unpack(
            name, _peekable(gzip.GzipFile(fileobj=stream), sizes.add_unpacked), depth + 1, sizes
        )
    else:
        with seekable(stream) as file, zipfile.ZipFile(file) as archive:
            if "[Content_Types].xml" in archive.namelist():
                raise FlowprismError("this is an Office document; save the sheet as CSV")
            members = list(filter(_holds_records, archive.infolist()))
            if not members:
                raise FlowprismError("the archive holds no file of records")
            for member in members:
                if member.flag_bits & 1:
                    raise FlowprismError("the archive is encrypted; unpack it first")
                with archive.open(member) as packed:
                    yield from _unpack(
                        f"{name}:{member.filename}", _peekable(packed, sizes.add_unpacked), depth + 1, sizes
                    )


def _holds_records(member: zipfile.ZipInfo) -> bool:
    path = PurePosixPath(member.filename.lower())
    hidden = any(part.startswith((".", "__macosx")) for part in path.parts)
    return not (member.is_dir() or hidden or path.suffix in _NOTES or path.stem in ("readme", "license"))


@contextmanager
def seekable(stream: io.BufferedReader) -> Iterator[IO[bytes]]:
    """Zip and Parquet are read from the end, so a pipe is copied to disk first."""
    if stream.seekable():
        yield stream
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        yield copy


def _whole_lines(stream: IO[AnyStr]) -> AnyStr:
    if isinstance(stream, io.TextIOBase) or not stream.seekable():
        return stream.read(BLOCK) + stream.readline(LONGEST_LINE + 1)
    start = stream.tell()  # looking ahead for the line's end spares a copy of the block
    stream.seek(start + BLOCK)
    rest = len(stream.readline(LONGEST_LINE + 1))
    stream.seek(start)
    return stream.read(BLOCK + rest)


def blocks(stream: IO[AnyStr]) -> Iterator[AnyStr]:
    """The stream in pieces of whole lines."""
    while block := _whole_lines(stream):
        at, newline = 0, "\n" if isinstance(block, str) else b"\n"
        while len(block) - at > LONGEST_LINE:
            if not (at := block.rfind(newline, at, at + LONGEST_LINE + 1) + 1):
                raise FlowprismError(f"a line is longer than the limit of {LONGEST_LINE >> 20} MiB")
        yield block
