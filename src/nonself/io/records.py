"""JSON Lines, and JSON arrays of records, as blocks of cells."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

from nonself.checks.errors import InputError
from nonself.io.cells import Cells, check_width, typed_block
from nonself.io.layout import column_keys, distinct_names
from nonself.io.request import Request

JSON_START = re.compile(rb'((```|//).*\n)?\s*+((\[\s*+)?\{\s*+("|$)|\[\s*+(\]\s*+)?$)')
MAX_DOCUMENT_BYTES = 256 << 20
_BLOCK_RECORDS = 20_000

Records = list[dict[str, Any]]


def record_blocks(
    chunks: Iterator[bytes], again: Callable[[], Iterator[bytes]] | None, request: Request
) -> Iterator[Cells]:
    """A row for each record. A key may first appear anywhere, if the text can be read `again`."""
    first = next(chunks)
    chunks = chain([first], chunks)
    batches: Iterable[Records]
    if _is_one_record(first.lstrip().partition(b"\n")[0]):
        batches = _lines(chunks, request)
        ahead = next(batches, [])
        batches = chain([ahead], batches)
        known: Iterable[Records] = _lines(again(), request) if again else [ahead]
    else:
        known = batches = _document(chunks)
    keys = dict.fromkeys(key for batch in known for record in batch for key in record)
    check_width(len(keys))
    if not keys:
        raise InputError("the file is empty.")
    names, n_rows = column_keys(distinct_names(list(keys), request)), 0
    for batch in batches:
        if new := set().union(*batch) - keys.keys():
            raise InputError(f"the key {min(new)!r} is not in the first records. Give a file.")
        yield typed_block(([row.get(key) for row in batch] for key in keys), names, n_rows)
        n_rows += len(batch)


def _is_one_record(line: bytes) -> bool:
    try:
        record = json.loads(line)
    except ValueError, RecursionError:
        return False
    return isinstance(record, dict) and _wrapped(record) is None


def _lines(chunks: Iterator[bytes], request: Request) -> Iterator[Records]:
    n_lines = 0
    for chunk in chunks:
        *lines, unended = chunk.split(b"\n")
        records = [
            _flat(_parse(line, at)) for at, line in enumerate(lines, n_lines) if line.strip()
        ]
        n_lines += len(lines)
        if _is_one_record(unended):
            records.append(_flat(_parse(unended, n_lines)))
        elif unended.strip():
            request.note_cut(n_lines + 1)
        yield records


def _document(chunks: Iterator[bytes]) -> list[Records]:
    text = bytearray()
    for chunk in chunks:
        text += chunk
        if len(text) > MAX_DOCUMENT_BYTES:
            raise InputError(
                f"it is past the limit of {MAX_DOCUMENT_BYTES >> 20} MB for one JSON document. "
                "Save it as JSON Lines."
            )
    found = _parse(text, 0)
    found = _wrapped(found) if isinstance(found, dict) else found
    if found is None:
        raise InputError("this JSON holds no table: that is an array of records, or one a line.")
    records = list(map(_flat, found))
    return [records[at : at + _BLOCK_RECORDS] for at in range(0, len(records), _BLOCK_RECORDS)]


def _wrapped(document: dict[str, Any]) -> list[Any] | None:
    """The records in {"data": [...]}, as services give them."""
    lists = [
        value
        for key, value in document.items()
        if isinstance(value, list) and value and isinstance(value[0], dict)
        if len(document) == 1 or key in ("data", "records", "results", "rows", "value")
    ]
    return lists[0] if len(lists) == 1 else None


def _parse(text: bytes | bytearray, n_before: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"line {n_before + error.lineno} is not JSON: {error.msg}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError("its JSON is nested too deeply, or has too long a number.") from error


def _flat(record: Any, prefix: str = "") -> dict[str, Any]:
    """A record inside a record gives the columns "outer.inner". A list stays JSON."""
    if not isinstance(record, dict):
        raise InputError("this JSON holds no table: each entry must be a record, as {...} is.")
    flat: dict[str, Any] = {}
    for key, value in record.items():
        if type(value) is dict and prefix.count(".") < 20:
            flat |= _flat(value, f"{prefix}{key}.")
        elif type(value) in (dict, list):
            flat[prefix + key] = json.dumps(value, ensure_ascii=False)
        else:
            flat[prefix + key] = value
    return flat
