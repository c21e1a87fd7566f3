"""Statements from a user's file, folder or standard input, of any size."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from nonself import io
from nonself.checks.errors import InputError
from nonself.data.columns import as_text, fold
from nonself.distress.scoring.classic import SCORES, PriceIndex, score_columns
from nonself.distress.scoring.ratio_table import identity_columns, ratio_columns
from nonself.distress.scoring.tracing import map_table, trace_table
from nonself.distress.statements.formulas import RATIOS, looks_back
from nonself.distress.statements.items import FIRM, YEAR
from nonself.distress.statements.layouts.wide import Context
from nonself.distress.statements.ledger import Batch, link_batches
from nonself.distress.statements.results import Results, Worded, polars_columns
from nonself.distress.statements.sources.frames import may_be_turned
from nonself.distress.statements.sources.opening import Opener
from nonself.distress.statements.sources.reading import SourceItems
from nonself.distress.statements.statements import Statements
from nonself.distress.statements.wording.naming import OTHER, Glossary, recognise
from nonself.workflows import tables
from nonself.workflows.progress import note
from nonself.workflows.source import STREAM, Source

Wanted = Callable[[Statements], Iterable[str | None]]  # from the header alone

# A table up to this size is checked as a whole: quarters are summed and years compared within it.
_ONE_BATCH_BYTES = 64 << 20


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
    """The first two columns that hold anything. A label with no item is left to the vocabulary."""
    columns = [list(map(as_text, column)) for column in zip(*io.read_cells(path), strict=True)]
    columns = [column for column in columns if any(column)]
    if len(columns) < 2:
        raise InputError(f"{path} must have two columns: a table's names, and their items.")
    pairs = [(label, item) for label, item in zip(*columns[:2], strict=True) if label and item]
    has_header = not any(
        recognise(cell) or fold(cell) == OTHER for pair in pairs[:1] for cell in pair
    )
    return dict(pairs[has_header:])


def mapping_files(pairs: Sequence[str]) -> list[Path]:
    return [Path(pair) for pair in pairs if "=" not in pair]


class _TakenBackError(Exception):
    """The rows so far had the wrong types, and the table starts again."""


class _Opened:
    """A source's batches, and what makes statements of one.

    With `wanted`, which names the columns of use beside those that have a meaning, the others are
    left empty. If `early`, a long table is parsed once, on a guess at its types.
    """

    def __init__(
        self,
        source: Source,
        mapping: Mapping[str, str],
        learned: Mapping[str, str] | None = None,
        wanted: Wanted | None = None,
        *,
        early: bool = False,
        loose: bool = False,
    ) -> None:
        notes: list[str] = []
        glossary = Glossary(mapping, learned)
        self._context = Context(glossary, source.decimal, notes.append, text=source.text)
        self._wanted = wanted
        form = {"sheet": source.sheet, "separator": source.separator, "encoding": source.encoding}
        self._found = found = Opener(self._context, form | {"loose": loose}).open(source.path)
        self.read: Callable[[Any], Statements] = Statements
        if isinstance(found, SourceItems):
            glossary.require_all_seen()
            found.notes[:0] = notes
            return
        for sentence in notes:
            note(sentence)
        self._source = replace(
            source,
            text=[*source.text, *glossary.firm_labels()],
            sheet=found.sheet,
            early=early and source.scheduler is None,
        )
        settings: dict[str, Any] = {
            "decimal": source.decimal,
            "heading": found.heading,
            "learned": learned,
        }
        self.read = partial(Statements, mapping=mapping, loose=loose, **settings)

    def give[Done](self, work: Callable[[Iterator[Any]], Done]) -> Done:
        """What `work` makes of the batches. It starts again if the guess proves wrong."""
        if isinstance(self._found, SourceItems):
            return work(iter([self._found]))
        frames = self._source.batches("Reading")
        with suppress(_TakenBackError):
            return work(self._gathered(frames))
        return work(self._gathered(frames))

    def _gathered(self, frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        first = next(frames)
        unused = self._unused(first.clear())
        used = [name for name in first.columns if name not in unused]

        def join(held: list[pl.DataFrame]) -> pl.DataFrame:
            batch = pl.concat(held, how="vertical_relaxed", rechunk=True)
            blanks = (pl.lit(None).alias(name) for name in unused)
            return batch.with_columns(blanks)[first.columns] if unused else batch

        held, size = list[pl.DataFrame](), 0.0
        for whole in chain([first], frames):
            if not whole.width:
                raise _TakenBackError
            frame = whole[used] if unused else whole
            if held and size + frame.estimated_size() > _ONE_BATCH_BYTES:
                yield join(held)
                held, size = [], 0
            held.append(frame)
            size += frame.estimated_size()
        yield join(held)

    def _unused(self, header: pl.DataFrame) -> set[str]:
        if self._wanted is None or not header.width or may_be_turned(header.columns, self._context):
            return set()
        statements = self.read(header)
        asked = [*self._context.text, *filter(None, self._wanted(statements))]
        used = {*tables.present(header, asked), *self._context.names.meanings(header.columns)}
        return set(header.columns[1:]) - used  # the first may hold dates under no name


def read_whole(
    source: Source,
    mapping: Mapping[str, str],
    without: Sequence[str] = (),
    categories: Sequence[str] = (),
    wanted: Wanted | None = None,
) -> Statements:
    """All of the source, to learn from. The columns `without` may still name the firm or year."""
    opened = _Opened(source, mapping, None, wanted, early=True)
    whole = opened.give(list)
    joined = whole[0] if isinstance(whole[0], SourceItems) else None
    frame = joined.table if joined else pl.concat(whole, how="vertical_relaxed", rechunk=False)
    if not frame.height:
        raise InputError(f"{source.name} has no rows.")
    frame = tables.features(frame, categories=categories)
    statements = opened.read(replace(joined, table=frame) if joined else frame)
    left_out = set((tables.present if joined else tables.find_columns)(frame, without))
    statements.others = [name for name in statements.others if name not in left_out]
    return statements


def with_linked[Done](
    work: Callable[[Iterator[Batch]], Done],
    source: Source,
    mapping: Mapping[str, str],
    remembered: Sequence[str],
    *,
    learned: Mapping[str, str] | None = None,
    wanted: Wanted | None = None,
    output: Path | None = None,
) -> Done:
    """What `work` makes of the source in batches. It may have to start again, if its `output` can.

    A model's `learned` mapping holds for the labels that are present.
    """
    opened = _Opened(source, mapping, learned, wanted, early=output != STREAM)
    return opened.give(lambda frames: work(link_batches(frames, opened.read, remembered)))


def write_draft_map(source: Source, mapping: Mapping[str, str], path: Path) -> pl.DataFrame:
    """Write each label of the source with its item, for the user to complete."""
    opened = _Opened(source, mapping, loose=True)
    draft = map_table(opened.read(opened.give(next)), mapping)
    io.write_table(draft, path)
    return draft


def account_json(statements: Statements) -> dict[str, object]:
    return {
        "matched": statements.matched,
        "derived": statements.derived,
        "not_matched": statements.others,
        "reading_notes": statements.all_notes(),
    }


@dataclass
class Figures:
    """What a run over a source has found.

    Attributes
    ----------
    statements : those of the first batch, whose account stands for all
    head : the first rows of the results
    carried : the columns of `head` that say whose row it is
    checks : the number of rows with each finding
    zones : for each score, the number of rows in each zone or with each reason for having none
    """

    statements: Statements
    head: pl.DataFrame = field(default_factory=pl.DataFrame)
    carried: list[str] = field(default_factory=list)
    n_rows: int = 0
    checks: dict[str, int] = field(default_factory=dict)
    zones: dict[str, dict[str, int]] = field(default_factory=dict)

    def count(self, statements: Statements, results: Results) -> None:
        self.n_rows += statements.n_rows
        for reason, rows in statements.findings.all.items():
            self.checks[reason] = self.checks.get(reason, 0) + int(rows.sum())
        for name in SCORES:
            if isinstance(zones := results.get(f"{name}_zone"), Worded):
                counts = self.zones.setdefault(name, {})
                counts |= {zone: counts.get(zone, 0) + n for zone, n in zones.counts().items()}


def write_ratios(source: Source, mapping: Mapping[str, str], **outputs: Any) -> Figures:
    """The ratios of every row. `outputs` are `output` and `trace`, as files, and the `top` rows."""
    return _work_out(source, mapping, list(RATIOS), ratio_columns, outputs)


def write_scores(
    source: Source,
    mapping: Mapping[str, str],
    unit: float | None = None,
    price_index: PriceIndex = None,
    **outputs: Any,
) -> Figures:
    """The classic scores of every row, with the `outputs` of `write_ratios`."""
    variables = [name for score in SCORES.values() for name in score.weights]
    remembered = sorted({"price_index"}.union(*map(looks_back, variables)))
    compute = partial(score_columns, unit=unit, price_index=price_index)
    return _work_out(source, mapping, remembered, compute, outputs)


def _work_out(
    source: Source,
    mapping: Mapping[str, str],
    remembered: Sequence[str],
    compute: Callable[[Statements], Results],
    outputs: Mapping[str, Any],
) -> Figures:
    work, output = partial(_write, source, compute, **outputs), outputs.get("output")
    return with_linked(work, source, mapping, remembered, wanted=lambda _: (), output=output)


def _write(
    source: Source,
    compute: Callable[[Statements], Results],
    batches: Iterator[Batch],
    *,
    output: Path | None = None,
    trace: Path | None = None,
    top: int = 0,
) -> Figures:
    figures, heads = None, list[pl.DataFrame]()
    with ExitStack() as stack:
        write, write_trace = (
            path and stack.enter_context(io.table_writer(path, like=source.path))
            for path in (output, trace)
        )
        for statements in (batch.statements for batch in batches):
            figures = figures or Figures(statements)
            named, years = identity_columns(statements)
            ids = tables.find_columns(statements.table, source.text)
            carried = pl.DataFrame(
                [statements.table[name] for name in dict.fromkeys([*named, *ids])]
            )
            results = compute(statements)
            rows = tables.with_results(carried, polars_columns(years | results))
            figures.carried = rows.columns[: carried.width + len(years)]
            if write:
                write(rows)
            if write_trace:
                write_trace(trace_table(statements))
            if figures.n_rows < top or not heads:
                heads.append(rows.head(top - figures.n_rows))
            figures.count(statements, results)
    assert figures is not None
    figures.head = pl.concat(heads, how="vertical_relaxed")
    return figures
