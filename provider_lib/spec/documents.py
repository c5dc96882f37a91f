"""The one reader of the YAML and JSON that people write.

It builds plain data from libyaml's events, and so can stop at a limit before the harm is done,
keep each value's line, and leave as text whatever YAML 1.1 would reinterpret.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import yaml
from yaml import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent

from provider_lib.errors import FieldPath, SpecError, quoted
from provider_lib.files import MOST_FILE_BYTES, merge_marker_line, read_text
from provider_lib.garbage import making_no_garbage
from provider_lib.spec.form import Form, field_name, is_blank

MOST_ENTRIES = 10_000
MOST_DEPTH = 40
MOST_VALUES = 500_000
MOST_ANCHORS = 20_000
# An alias costs nothing to read, but whoever uses the document walks all that it stands for.
MOST_VALUES_WITH_ALIASES = 2_000_000
_CHARACTERS_PER_VALUE = 128

_WORDS = {
    spelling: value
    for word, value in (("null", None), ("~", None), ("true", True), ("false", False))
    for spelling in (word, word.title(), word.upper())
}
_NUMBER = re.compile(r"-?[0-9]{1,18}(\.[0-9]{1,18})?")
_TOO_DEEP = f"nested past the limit of {MOST_DEPTH} levels. Flatten it."
_ESCAPED_PAIR = re.compile(r"\\u(?i:d[89ab][0-9a-f]{2})\\u(?i:d[c-f][0-9a-f]{2})")
_TEXT_TAG = "tag:yaml.org,2002:str"

_Model = TypeVar("_Model", bound=Form)
# The line of each entry, by the `id` of the mapping or list that holds it.
_Lines = dict[int, Any]


@dataclass(frozen=True)
class Document:
    """Keys are always text. A value left empty is `""`; only `null` and `~` are None."""

    source: str
    data: Any
    _lines: _Lines
    _first_line: int = 1

    def lines_along(self, path: FieldPath) -> list[int]:
        """The line of each field on the way to this one, as far as the file has them."""
        lines, holder = [self._first_line], self.data
        keys: list[Any]
        for step in path:
            if isinstance(holder, list) and isinstance(step, int):
                keys = [index for index, entry in enumerate(holder) if not is_blank(entry)][step:]
            elif isinstance(step, int):
                continue  # One value stood for a list of one.
            elif isinstance(holder, dict):
                keys = [key for key in (step, *holder) if key in holder and _alike(key, step)]
            else:
                break
            if not keys:
                break
            lines.append(self._lines[id(holder)][keys[0]])
            holder = holder[keys[0]]
        return lines

    def locate(self, error: SpecError) -> SpecError:
        """The same error, led by this file's name and the line of the field at fault."""
        return SpecError(f"{self.source}:{self.lines_along(error.path)[-1]}: {error}")


def read_document(path: Path) -> Document:
    return parse_document(read_text(path), str(path))


def load_form(path: Path, model: type[_Model]) -> _Model:
    """A file that holds one model. An empty file gives the model's defaults."""
    document = read_document(path)
    try:
        return model.parse({} if is_blank(document.data) else document.data)
    except SpecError as error:
        raise document.locate(error) from None


def parse_document(text: str, source: str) -> Document:
    first, *others = parse_documents(text, source) or [Document(source, None, {})]
    if others:
        problem = "a second document starts here. Remove the --- to join it to the first."
        raise others[0].locate(SpecError(problem))
    return first


def parse_documents(text: str, source: str) -> list[Document]:
    """Every document of a stream that is not empty."""
    content = text.encode(errors="surrogatepass")
    if len(content) > MOST_FILE_BYTES:
        raise SpecError(f"{source} is over the limit of {MOST_FILE_BYTES / 1e6:g} MB. Split it.")
    if line := merge_marker_line(text):
        raise SpecError(f"{source}:{line}: this is a merge conflict marker. Resolve the conflict.")
    if _ESCAPED_PAIR.search(text) and _is_json(text):
        content = _with_pairs_joined(text).encode(errors="surrogatepass")
    reader = _Reader(content)
    try:
        with making_no_garbage():
            found = [(data, line) for data, line in reader.documents() if not is_blank(data)]
    except SpecError as error:
        raise SpecError(f"{source}:{reader.line}: {error}") from None
    except yaml.MarkedYAMLError as error:
        raise SpecError(f"{source}:{_syntax_problem(error, text)}") from None
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise SpecError(f"{source}:{line}: {error.reason}. Remove that character.") from None
    except UnicodeDecodeError:
        raise SpecError(f"{source}:{reader.line}: a tag is not UTF-8. Remove it.") from None
    return [Document(source, data, reader.lines, line) for data, line in found]


def to_yaml(data: object) -> str:
    """YAML that this module and any other reader take to mean the same."""
    return yaml.dump(data, Dumper=_Writer, sort_keys=False, allow_unicode=True, width=200)


class _Writer(yaml.SafeDumper):
    """Writes as people do: no aliases, a list of words on one line, or else an entry a line."""

    def ignore_aliases(self, data: object) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def represent_sequence(self, tag: str, sequence: Any, flow_style: Any = None) -> Any:
        node = super().represent_sequence(tag, sequence, flow_style=True)
        for entry in node.value:
            if isinstance(entry, yaml.CollectionNode):
                node.flow_style, entry.flow_style = False, True
        return node


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _with_pairs_joined(text: str) -> str:
    """JSON escapes an emoji as two surrogates (RFC 8259, section 7), which libyaml refuses."""

    def joined(pair: re.Match[str]) -> str:
        character = json.loads(f'"{pair[0]}"')
        return f"\\U{ord(character):08x}"

    backslash = 2 * "\\"  # What follows an escaped one is no escape.
    return backslash.join(_ESCAPED_PAIR.sub(joined, part) for part in text.split(backslash))


def _alike(key: str, step: str) -> bool:
    return field_name(key) == field_name(step)


def _syntax_problem(error: yaml.MarkedYAMLError, text: str) -> str:
    mark = error.problem_mark
    index = mark.line if mark else 0
    # A missing space after a colon shows only on the next line.
    *_, before, line = "", "", *text.split("\n", index + 1)[: index + 1]
    start = error.context_mark
    began = f" ({error.context}, from line {start.line + 1})" if start else ""
    if "nesting depth" in str(error.problem):  # Some builds of libyaml look ahead and stop first.
        return f"{index + 1}: {_TOO_DEEP}"
    if "\t" in line:
        way_out = "Indent with spaces, not tabs."
    elif space := re.search(r"[^\S \t\r]", before + line):
        way_out = f"Replace the odd space {space[0]!r}, on this line or the last, with a plain one."
    elif line.startswith("```"):
        way_out = "Remove the Markdown fence."
    elif re.search(r"[\s\[,][!*]", line):
        way_out = "Put quotes around a value that starts with ! or *."
    else:
        way_out = "Check the indentation, brackets and quotes."
    return f"{index + 1}: not valid YAML or JSON: {error.problem}{began}. {way_out}"


@lru_cache(maxsize=1024)
def _scalar(text: str) -> object:
    """A number only where it would be written back the same, so `010` and `1.10` stay text."""
    if text in _WORDS:
        return _WORDS[text]
    if match := _NUMBER.fullmatch(text):
        number = float(text) if match[1] else int(text)
        if str(number) == text:
            return number
    return text


class _Reader:
    def __init__(self, content: bytes) -> None:
        self._next: Any = yaml.CSafeLoader(content).get_event
        self._event: Any = None
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._written = self._aliased = self._deepest = 0
        self.lines: _Lines = {}

    @property
    def line(self) -> int:
        return self._event.start_mark.line + 1 if self._event else 1

    def documents(self) -> Iterator[tuple[Any, int]]:
        self._next()
        while type(start := self._next()) is yaml.DocumentStartEvent:
            yield self._value(self._next(), 0), start.start_mark.line + 1
            self._next()

    def _value(self, event: Any, depth: int, is_key: bool = False) -> Any:
        self._event = event
        self._written += 1
        if self._written > MOST_VALUES:
            raise SpecError(f"over the limit of {MOST_VALUES:,} values in a file. Split it.")
        kind = type(event)
        if kind is AliasEvent:
            return self._alias(event.anchor, depth)
        if event.tag and event.tag != _TEXT_TAG:
            raise SpecError(
                f"YAML reads {quoted(event.tag)} as a tag, and tags are not used here. "
                'Put quotes around a value that starts with !, as in "!us-east-1".'
            )
        if kind is not ScalarEvent:
            return self._collection(event, depth + 1)
        text = event.value
        value = text if is_key or event.style or event.tag else _scalar(text)
        if event.anchor:
            self._remember(event.anchor, value, 1, 0)
        return value

    def _collection(self, event: Any, depth: int) -> Any:
        outer_deepest, before = self._deepest, self._written + self._aliased
        self._written += 1  # A collection takes twice as long to read, so it counts twice.
        if depth > MOST_DEPTH:
            raise SpecError(_TOO_DEEP)
        self._deepest = depth
        if anchor := event.anchor:
            self._anchors.pop(anchor, None)
        read = self._mapping if type(event) is MappingStartEvent else self._list
        value = read(depth)
        if anchor:
            size = self._written + self._aliased - before + 1
            self._remember(anchor, value, size, self._deepest - depth + 1)
        if outer_deepest > self._deepest:
            self._deepest = outer_deepest
        return value

    def _remember(self, anchor: str, value: object, size: int, height: int) -> None:
        self._anchors[anchor] = value, size, height
        if len(self._anchors) > MOST_ANCHORS:
            raise SpecError(f"over the limit of {MOST_ANCHORS:,} anchors. Use fewer.")

    def _alias(self, name: str, depth: int) -> Any:
        if name not in self._anchors:
            raise SpecError(
                f"no finished anchor &{name[:80]} comes before *{name[:80]}. Add one, or put "
                "quotes around a value that starts with *."
            )
        value, size, height = self._anchors[name]
        self._aliased += size + (len(value) // _CHARACTERS_PER_VALUE if type(value) is str else 0)
        if self._written + self._aliased > MOST_VALUES_WITH_ALIASES:
            raise SpecError(
                f"its aliases expand past the limit of {MOST_VALUES_WITH_ALIASES:,} values. "
                "Use fewer aliases inside anchors."
            )
        if depth + height > MOST_DEPTH:
            raise SpecError(_TOO_DEEP)
        self._deepest = max(self._deepest, depth + height)
        return value

    def _list(self, depth: int) -> list[Any]:
        entries, lines = [], []
        while type(event := self._next()) is not SequenceEndEvent:
            lines.append(event.start_mark.line + 1)
            entries.append(self._value(event, depth))
            if len(entries) > MOST_ENTRIES:
                raise too_many_entries()
        if entries:
            self.lines[id(entries)] = lines
        return entries

    def _mapping(self, depth: int) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        lines: dict[str, int] = {}
        while type(event := self._next()) is not MappingEndEvent:
            key = self._value(event, depth, is_key=True)
            if type(key) is not str:
                raise SpecError(f"{quoted(key)} cannot be a key. Use a name.")
            if key in lines:
                raise SpecError(
                    f"{quoted(key)} is given twice, first on line {lines[key]}. Keep one."
                )
            lines[key] = event.start_mark.line + 1
            entries[key] = self._value(self._next(), depth)
            if len(entries) > MOST_ENTRIES:
                raise too_many_entries()
        if "<<" in entries:
            self._merge(entries, lines)
        if entries:
            self.lines[id(entries)] = lines
        return entries

    def _merge(self, entries: dict[str, Any], lines: dict[str, int]) -> None:
        """YAML's merge key: a mapping's own entries win, and then the earlier source."""
        sources = entries.pop("<<")
        for source in sources if isinstance(sources, list) else [sources]:
            if not isinstance(source, dict):
                raise SpecError(f"<< merges mappings, not {quoted(source)}. Write <<: *anchor.")
            for key in source:
                if key not in entries:
                    entries[key], lines[key] = source[key], self.lines[id(source)][key]


def too_many_entries() -> SpecError:
    return SpecError(f"over the limit of {MOST_ENTRIES:,} entries. Split the file.")
