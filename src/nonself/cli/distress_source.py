"""Statements from a user's file, folder or standard input."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from nonself import io
from nonself.checks.errors import InputError
from nonself.cli import terminal
from nonself.data.columns import as_text, fold
from nonself.distress.statements.items import FIRM, YEAR
from nonself.distress.statements.layouts import identity_names, read_across
from nonself.distress.statements.ledger import Batch, link_batches
from nonself.distress.statements.naming import OTHER, recognise
from nonself.distress.statements.statements import Statements
from nonself.workflows import tables
from nonself.workflows.source import Source


def read_mapping(
    pairs: Sequence[str], firm: str | None, year: str | None, unused: Sequence[str] = ()
) -> dict[str, str]:
    """What `--map`, `--firm` and `--year` say. The `unused` columns stand for no item."""
    mapping = {name: role for name, role in ((firm, FIRM), (year, YEAR)) if name is not None}
    for pair in pairs:
        column, is_pair, item = pair.rpartition("=")
        if is_pair:
            mapping[column.strip()] = item.strip()
        elif Path(pair).is_file():
            mapping |= _read_pairs(Path(pair))
        else:
            raise InputError(f"--map takes COL=ITEM or a file, and {pair!r} is neither.")
    return mapping | dict.fromkeys(unused, OTHER)


def _read_pairs(path: Path) -> dict[str, str]:
    rows = [[text for cell in row if (text := as_text(cell))] for row in io.read_cells(path)]
    pairs = [(row[0], row[1]) for row in rows if len(row) > 1]
    if not pairs:
        raise InputError(f"{path} must have two columns: a table's names, and their items.")
    has_header = not any(map(recognise, pairs[0]))
    return dict(pairs[has_header:])


def mapping_files(pairs: Sequence[str]) -> list[Path]:
    return [Path(pair) for pair in pairs if "=" not in pair]


def frames(source: Source, mapping: Mapping[str, str]) -> Iterator[pl.DataFrame]:
    """The table in batches, with a row for each firm and year."""
    turned = read_across(source.path, mapping, source.decimal, source.sheet, terminal.note)
    if turned is not None:
        return iter([turned])
    return replace(source, text=[*source.text, *identity_names(mapping)]).batches("Reading")


def read_whole(
    source: Source, mapping: Mapping[str, str], without: Sequence[str], categories: Sequence[str]
) -> Statements:
    """All of the table, to learn from. The columns `without` may still name the firm or year."""
    frame = pl.concat(frames(source, mapping), how="vertical_relaxed", rechunk=True)
    if not frame.height:
        raise InputError(f"{source.name} has no rows.")
    statements = Statements(
        tables.features(frame, categories=categories), mapping, decimal=source.decimal
    )
    left_out = set(tables.find_columns(frame, without))
    statements.others = [name for name in statements.others if name not in left_out]
    return statements


def read_linked(
    source: Source,
    mapping: Mapping[str, str],
    remembered: Sequence[str],
    learned: Mapping[str, str] | None = None,
) -> Iterator[Batch]:
    """The table in batches. A model's `learned` mapping holds for the columns that are present."""

    def read(frame: pl.DataFrame) -> Statements:
        names = set(map(fold, frame.columns)) - set(map(fold, mapping))
        kept = {
            one: other for one, other in (learned or {}).items() if {fold(one), fold(other)} & names
        }
        return Statements(frame, {**mapping, **kept}, decimal=source.decimal)

    return link_batches(frames(source, {**(learned or {}), **mapping}), read, remembered)


def account_json(statements: Statements) -> dict[str, object]:
    return {
        "matched": statements.matched,
        "derived": statements.derived,
        "not_matched": statements.others,
    }
