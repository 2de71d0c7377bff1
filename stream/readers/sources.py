"""Opens a path as one or more byte streams: plain, gzip, zip or standard input."""

import gzip
import io
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, AnyStr, cast

from ..errors import FlowprismError

STDIN = "-"
BLOCK = 24 << 20
LONGEST_LINE = 1 << 20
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

    def __init__(self, pipe: io.BufferedIOBase) -> None:
        self._pipe = pipe

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: object) -> int:
        return self._pipe.readinto(cast(bytearray, buffer))


def _peekable(stream: object) -> io.BufferedReader:
    return io.BufferedReader(_Filled(cast(io.BufferedIOBase, stream)), 1 << 16)


def open_sources(path: str) -> Iterator[tuple[str, io.BufferedReader]]:
    """Each stream in the file, with a name for messages."""
    if path == STDIN:
        yield from _unpack("standard input", _peekable(sys.stdin.buffer), 0)
        return
    with Path(path).open("rb", buffering=1 << 16) as file:
        yield from _unpack(path, cast(io.BufferedReader, file if file.seekable() else _peekable(file)), 0)


def _unpack(name: str, stream: io.BufferedReader, depth: int) -> Iterator[tuple[str, io.BufferedReader]]:
    head = stream.peek()
    for magic, what in _NOT_READ.items():
        if head.startswith(magic):
            raise FlowprismError(f"this is {what}")
    if not head.startswith((b"\x1f\x8b", b"PK\x03\x04")):
        yield name, stream
    elif depth == _DEEPEST:
        raise FlowprismError(f"archives are nested more than {_DEEPEST} deep")
    elif head.startswith(b"\x1f\x8b"):
        yield from _unpack(name, _peekable(gzip.GzipFile(fileobj=stream)), depth + 1)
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
                    yield from _unpack(f"{name}:{member.filename}", _peekable(packed), depth + 1)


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


def blocks(stream: IO[AnyStr]) -> Iterator[AnyStr]:
    """The stream in pieces of whole lines."""
    while block := stream.read(BLOCK):
        rest = stream.readline(LONGEST_LINE)
        if len(rest) == LONGEST_LINE:
            raise FlowprismError(f"a line is longer than the limit of {LONGEST_LINE >> 20} MiB")
        yield block + rest
