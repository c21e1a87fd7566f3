"""`nonself distress ratios` and `nonself distress scores`"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from nonself.cli import distress_options as own
from nonself.cli import options, terminal

_SHORT_TITLES = ("Z", "Z'", "Z''", "EM", "Ohlson", "Zmijewski", "Zavgren*")
_ROWS_KEPT = 20
_YEARS_SHOWN = 8


def ratios(
    table: options.Table,
    /,
    *,
    output: options.Output = None,
    mapping: own.Map = (),
    firm: own.Firm = None,
    year: own.Year = None,
    ids: options.Ids = (),
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    json: options.Json = False,
) -> None:
    from nonself.cli.distress_source import mapping_files, read_mapping
    from nonself.distress.scoring.ratio_table import ratio_columns
    from nonself.distress.statements.formulas import RATIOS
    from nonself.workflows.outputs import check_outputs
    from nonself.workflows.source import Source

    check_outputs([table, *mapping_files(mapping)], table=output)
    source = Source(table, ids, decimal, sheet)
    run = _Run(source, read_mapping(mapping, firm, year), RATIOS, ratio_columns, output, _ROWS_KEPT)
    with terminal.aside(run.output == Path("-")):
        if json:
            terminal.print_json(run.as_json())
            return
        run.print_facts()
        _print_ratios(run, [name for name in RATIOS if name in run.head.columns])


def scores(
    table: options.Table,
    /,
    *,
    output: options.Output = None,
    unit: own.Unit = None,
    price_index: own.PriceIndex = None,
    top: own.Top = options.TOP,
    mapping: own.Map = (),
    firm: own.Firm = None,
    year: own.Year = None,
    ids: options.Ids = (),
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    json: options.Json = False,
) -> None:
    from nonself.cli.distress_source import mapping_files, read_mapping
    from nonself.distress.scoring.classic import SCORES, score_columns
    from nonself.distress.statements.formulas import looks_back
    from nonself.workflows.outputs import check_outputs
    from nonself.workflows.source import Source

    check_outputs([table, *mapping_files(mapping)], table=output)
    zones: dict[str, Counter[str]] = {name: Counter() for name in SCORES}

    def compute(statements: Any) -> Any:
        results = score_columns(statements, unit, price_index)
        for name, counts in zones.items():
            counts.update(results[f"{name}_zone"].counts())  # type: ignore[union-attr]
        return results

    variables = [name for score in SCORES.values() for name in score.weights]
    remembered = sorted(set().union(*map(looks_back, variables)))
    source = Source(table, ids, decimal, sheet)
    run = _Run(source, read_mapping(mapping, firm, year), remembered, compute, output, top)
    with terminal.aside(run.output == Path("-")):
        if json:
            terminal.print_json(run.as_json() | {"zones": zones})
            return
        run.print_facts()
        terminal.say()
        terminal.table(
            ["score", "distress", "grey", "safe", "without a zone"],
            [_zone_counts(SCORES[name].title, counts) for name, counts in zones.items()],
        )
        _print_scores(run, dict(zip(SCORES, _SHORT_TITLES, strict=True)))


class _Run:
    """Compute results for every batch, write them, and keep the first `top` rows in `head`."""

    def __init__(
        self,
        source: Any,
        mapping: Mapping[str, str],
        remembered: Iterable[str],
        compute: Callable[[Any], Any],
        output: Path | None,
        top: int,
    ) -> None:
        import polars as pl

        from nonself import io
        from nonself.cli.distress_source import read_linked
        from nonself.distress.statements.items import FIRM, YEAR
        from nonself.distress.statements.results import polars_columns
        from nonself.workflows import tables

        self.output = Path("-") if output is None and source.path == Path("-") else output
        self.n_rows, heads = 0, list[pl.DataFrame]()
        with io.table_writer(self.output) if self.output else nullcontext() as write:
            for batch in read_linked(source, mapping, list(remembered)):
                statements = batch.statements
                if not heads:
                    self.statements = statements
                self.firm, self.year = map(statements.matched.get, (FIRM, YEAR))
                named = [self.firm, self.year, *tables.find_columns(statements.table, source.text)]
                self.carried = list(dict.fromkeys(filter(None, named)))
                results = polars_columns(compute(statements))
                carried = pl.DataFrame([statements.table[name] for name in self.carried])
                rows = tables.with_results(carried, results)
                if write:
                    write(rows)
                if self.n_rows < top or not heads:
                    heads.append(rows.head(top - self.n_rows))
                self.n_rows += statements.n_rows
        self.head = pl.concat(heads, how="vertical_relaxed")

    def print_facts(self) -> None:
        from nonself.cli.findings import written

        files = written(scored_table=self.output)
        terminal.facts([("Rows read", self.n_rows), *self.statements.account(), *files])

    def as_json(self) -> dict[str, Any]:
        from nonself.cli.distress_source import account_json

        rest = {"first_rows": self.head.to_dicts(), "output": self.output}
        return {"rows": self.n_rows, **account_json(self.statements), **rest}


def _print_ratios(run: _Run, names: Sequence[str]) -> None:
    """The first firm's years side by side, as an analyst would lay them out."""
    shown = run.head
    if not shown.height:
        return
    if run.firm:
        shown = shown.filter(shown[run.firm].eq_missing(shown[0, run.firm]))
    shown = shown.head(_YEARS_SHOWN)
    headings = shown[run.year] if run.year else [f"row {at + 1}" for at in range(shown.height)]
    terminal.say()
    terminal.table(
        [shown[0, run.firm] if run.firm else "ratio", *map(str, headings)],
        [[name, *shown[name].round(3)] for name in names],
    )
    for heading, faults in zip(headings, shown["undefined"], strict=True):
        for fault in filter(None, faults.split(" | ")):
            terminal.say(f"Undefined in {heading}: {fault}")
    if run.output is None:
        terminal.say("", "Write every row, with the changes over the year before, with -o.")


def _zone_counts(title: str, counts: Counter[str]) -> Sequence[object]:
    zones = "distress", "grey", "safe"
    rest = Counter({why: count for why, count in counts.items() if why not in zones})
    causes = "; ".join(f"{count:,} {why}" for why, count in rest.most_common(2))
    return [title, *(counts[zone] or None for zone in zones), causes + "; ..." * (len(rest) > 2)]


def _print_scores(run: _Run, titles: dict[str, str]) -> None:
    head = run.head
    titles = {name: title for name, title in titles.items() if head[name].count()}
    if not titles:
        return

    def cell(row: dict[str, Any], name: str) -> str:
        if row[name] is None:
            return ""
        if (chance := row.get(f"{name}_probability")) is not None:
            return f"{chance:6.1%} {row[f'{name}_zone']}"
        remark = row.get(f"{name}_rating") or row[f"{name}_zone"].partition(":")[0]
        return f"{row[name]:6.2f} {remark.replace('withheld', '')}"

    terminal.say()
    terminal.table(
        [*run.carried, *titles.values()],
        [
            [*(str(row[name] or "") for name in run.carried), *(cell(row, one) for one in titles)]
            for row in head.iter_rows(named=True)
        ],
    )
    if "zavgren_unverified" in titles:
        terminal.say("* Its coefficients are not verified against the paper: prefer a refit.")
    if run.n_rows > head.height and run.output is None:
        terminal.say(f"These are the first {head.height:,} rows. Write all of them with -o.")
