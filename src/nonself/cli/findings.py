"""What a run of `score` or `scan` found: counts, the oddest rows and the report."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nonself.base.detector import NORMAL
from nonself.cli import facts, terminal
from nonself.stats.chance import most_by_chance
from nonself.stats.pool import Pool
from nonself.workflows import models, tables
from nonself.workflows.streaming import Assessed, Batch

_DRIFT_CELLS = 200_000


class Findings:
    """A summary of scored batches, in memory that does not grow with them. `gather` comes first."""

    def __init__(self, model: Any, ids: Sequence[str], top: int, report: Path | None) -> None:
        self.model, self.top, self.report = model, top, report
        self.is_detector = models.is_detector(model)
        self.n_rows = 0
        self.verdicts: Counter[Any] = Counter()
        self.oddest: list[dict[str, Any]] = []
        self._asked_ids = ids
        self._ids: list[str] | None = None
        self._page: Any = None
        self._some = Pool(0, lambda width: max(1_000, _DRIFT_CELLS // width), rare=False)

    def gather(self, batches: Iterable[Batch]) -> None:
        """Take in every batch."""
        for frame, assessed in batches:
            if self._ids is None:
                self._start(frame)
            if self.is_detector:
                self._add_alarms(frame, assessed)
            elif "verdict" in assessed and assessed["verdict"].dtype.kind != "f":
                self.verdicts.update(assessed["verdict"].tolist())
            if self._page is not None:
                self._page.add(frame, assessed)
            self.n_rows += frame.height

    @property
    def n_alarms(self) -> int:
        return self.n_rows - self.verdicts[NORMAL]

    @property
    def expected(self) -> float:
        """The alarms that as many normal rows would raise by chance."""
        return self.n_rows * self.model.false_alarm_rate_

    @cached_property
    def is_excessive(self) -> bool:
        """Whether alarms are twice what the rate allows, and too many to be bad luck."""
        if not self.is_detector or self.n_alarms <= 2 * self.expected:
            return False
        rate, calibrated = self.model.false_alarm_rate_, len(self.model.calibration_.scores)
        return self.n_alarms > most_by_chance(self.n_rows, rate, calibrated, risk=0.001)

    @cached_property
    def shifts(self) -> list[str]:
        """Where alarms are excessive, the columns that moved, most moved first."""
        return models.shifts(self.model, self._some.draw().frame) if self.is_excessive else []

    def warnings(self) -> list[str]:
        """What to tell the user when far more rows alarm than the rate allows."""
        if not self.is_excessive:
            return []
        found, allowed = self.n_alarms / self.n_rows, self.model.false_alarm_rate_
        excess = (
            f"Far more rows alarm than the rate allows: {terminal.percent(found)} against "
            f"{terminal.percent(allowed)}. Either many are abnormal, or normal has changed."
        )
        return [excess, *(facts.shift_lines(self.shifts) if self.shifts else [])]

    def as_json(self) -> dict[str, Any]:
        verdicts = dict(self.verdicts.most_common())
        if not self.is_detector:
            return {"rows": self.n_rows, "verdicts": verdicts}
        return {
            "rows": self.n_rows,
            "false_alarm_rate": self.model.false_alarm_rate_,
            "alarms": self.n_alarms,
            "expected_by_chance": self.expected,
            "verdicts": verdicts,
            "top": self.oddest,
        }

    def facts(self, estimated: bool = False) -> list[tuple[str, object]]:
        """The counts as lines of a summary."""
        counts = terminal.tally(self.verdicts)
        verdicts: list[tuple[str, object]] = [("Verdicts", counts)] if counts else []
        if not self.is_detector:
            return verdicts
        share = terminal.percent(self.n_alarms / max(1, self.n_rows))
        expected = f"{self.expected:,.{0 if self.expected >= 10 else 1}f}"
        alarms = f"{self.n_alarms:,} ({share}), against {expected} expected by chance"
        return [facts.rate_fact(self.model, estimated), ("Alarms", alarms), *verdicts]

    def print_oddest(self) -> None:
        if not self.oddest:
            return
        some = f"The oddest {len(self.oddest):,} of {self.n_alarms:,} alarms:"
        terminal.say("", some if len(self.oddest) < self.n_alarms else "The alarms, oddest first:")
        terminal.table(
            ["row", *self.oddest[0]["ids"], "verdict", "p_value", "reasons"],
            [
                [row["row"], *row["ids"].values(), row["verdict"], row["p_value"], row["reasons"]]
                for row in self.oddest
            ],
        )

    def write_report(self, title: str, **details: Any) -> None:
        """Write the report, if one was asked for. `details` go to `ScoreReport.write`."""
        if self._page is not None:
            with terminal.progress("Drawing the report"):
                self._page.write(self.report, title=title, **details)

    def _start(self, frame: pl.DataFrame) -> None:
        tables.find_columns(frame, self._asked_ids)
        self._ids = tables.present(frame, [*self._asked_ids, *models.label_columns(self.model)])
        if self.report is not None:
            from nonself.report import ScoreReport

            self._page = ScoreReport(self.model, ids=self._ids)

    def _add_alarms(self, frame: pl.DataFrame, assessed: Assessed) -> None:
        alarms = np.flatnonzero(assessed["verdict"] != NORMAL)
        self.verdicts[NORMAL] += frame.height - len(alarms)
        self.verdicts.update(assessed["verdict"][alarms].tolist())
        self._some.add(frame)
        rows = alarms[np.argsort(-assessed["score"][alarms], kind="stable")[: self.top]]
        shown = {name: frame[name][rows].cast(pl.String).to_list() for name in self._ids or ()}
        self.oddest += [
            {
                "row": self.n_rows + row + 1,
                "ids": {name: cells[at] for name, cells in shown.items()},
                **{name: cells[row] for name, cells in assessed.items()},
            }
            for at, row in enumerate(rows.tolist())
        ]
        self.oddest = sorted(self.oddest, key=lambda row: -row["score"])[: self.top]


def written(**paths: Path | None) -> list[tuple[str, object]]:
    """Summary lines for the files that were written."""
    return [
        (name.replace("_", " ").capitalize(), path)
        for name, path in paths.items()
        if path not in (None, Path("-"))
    ]
