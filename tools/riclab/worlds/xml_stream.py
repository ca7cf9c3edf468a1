"""Walks through an XML file of any size in little memory, and expands no entity."""

import gzip
import zlib
from collections.abc import Mapping
from pathlib import Path
from xml.parsers import expat

from ric_schemas.errors import InputError

MAX_BYTES = 2 * 2**30
"""After decompression."""
MAX_EXPANSION = 200
MAX_DEPTH = 64
MAX_TAG_BYTES = 4 * 2**20
MAX_TEXT = 1000
"""Characters that are kept of an element's text."""
_CHUNK_BYTES = 2**20


class Visitor:
    """`path` holds the names from the root down, without prefixes. A ValueError is reported with its line."""

    done = False
    """Set this to stop reading."""

    def open(self, path: list[str], attributes: Mapping[str, str], line: int) -> None:
        pass

    def close(self, path: list[str], text: str) -> None:
        pass

    def comment(self, text: str) -> None:
        pass


def walk(file: Path, visitor: Visitor) -> bool:
    """Returns whether the file is cut off, as that of a program that was killed is."""
    walker = _Walker(visitor)
    try:
        limit = min(MAX_BYTES, max(MAX_EXPANSION * file.stat().st_size, _CHUNK_BYTES))
        with gzip.open(file) if file.suffix.lower() == ".gz" else file.open("rb") as stream:
            while not visitor.done and (chunk := stream.read1(_CHUNK_BYTES)):
                walker.feed(chunk, limit)
        return not visitor.done and walker.is_unfinished()
    except EOFError:
        return True
    except (OSError, zlib.error) as error:
        raise InputError(f"{file}: {getattr(error, 'strerror', None) or error}") from None
    except expat.ExpatError as error:
        raise InputError(f"{file}, line {error.lineno}: not XML: {expat.ErrorString(error.code)}") from None
    except (ValueError, LookupError) as error:
        raise InputError(f"{file}, line {walker.parser.CurrentLineNumber}: {error}") from None


class _Walker:
    def __init__(self, visitor: Visitor) -> None:
        self._visitor = visitor
        self._path: list[str] = []
        self._text = ""
        self._bytes = 0
        self.parser = parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartDoctypeDeclHandler = self._doctype
        parser.StartElementHandler, parser.EndElementHandler = self._open, self._close
        parser.CharacterDataHandler, parser.CommentHandler = self._characters, visitor.comment

    def feed(self, chunk: bytes, limit: int) -> None:
        self._bytes += len(chunk)
        if self._bytes > limit:
            raise ValueError(f"more than {MAX_BYTES >> 30} GB of XML, or {MAX_EXPANSION} times its compressed size")
        self.parser.Parse(chunk, False)
        if self._bytes - self.parser.CurrentByteIndex > MAX_TAG_BYTES:
            raise ValueError(f"a tag or comment is longer than {MAX_TAG_BYTES >> 20} MB")

    def is_unfinished(self) -> bool:
        try:
            self.parser.Parse(b"", True)
        except expat.ExpatError:
            if not self._path:
                raise
        return bool(self._path)

    def _doctype(self, name: str, system_id: str | None, public_id: str | None, has_declarations: int) -> None:
        if has_declarations:
            raise ValueError("a DOCTYPE that declares entities or defaults is not read; remove it")

    def _open(self, name: str, attributes: dict[str, str]) -> None:
        self._path.append(name.rpartition(":")[2])
        self._text = ""
        if len(self._path) > MAX_DEPTH:
            raise ValueError(f"elements are nested more than {MAX_DEPTH} deep")
        self._visitor.open(self._path, attributes, self.parser.CurrentLineNumber)

    def _characters(self, text: str) -> None:
        self._text = (self._text + text).lstrip()[:MAX_TEXT]

    def _close(self, name: str) -> None:
        self._visitor.close(self._path, self._text.rstrip())
        self._path.pop()
