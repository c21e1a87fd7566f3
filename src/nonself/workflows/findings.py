"""What a run of `score` or `scan` found."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from nonself.base.detector import NORMAL
from nonself.base.kinds import Updatable
from nonself.data.labels import find_others
from nonself.detectors import ordered
from nonself.stats.chance import AlarmCount
from nonself.stats.pool import Pool
from nonself.triage import PatternFinder
from nonself.workflows import logs, models, tables
from nonself.workflows.changes import Change, find_change
from nonself.workflows.streaming import Assessed
from nonself.workflows.wording import percent

if TYPE_CHECKING:
    from nonself.bayes.belief import AlarmChance
    from nonself.workflows.learning import Learned

_DRIFT_CELLS, _FEWEST_DRIFT_ROWS = 200_000, 1_000


class Findings:
    """A summary of scored batches, in memory that does not grow with them.

    Attributes
    ----------
    n_rows, n_alarms, verdicts : the counts
    oddest : the `top` alarms, each with its row number from 1, its identifiers and its results
    incidents, entities : for a model with a time or an entity, a table of each. Otherwise None.
    patterns : a few short rules that between them hold most of the alarms
    count : the alarms against chance, with `expected` and `is_excessive`
    warnings : what to tell the user if the rows are not like those learned from
    chance : that an alarm is real, if a base rate was given
    learned : after a scan, what its fit found
    """

    def __init__(
        self,
        model: Any,
        ids: Sequence[str],
        top: int,
        hidden: Sequence[str] = (),
        learned: Learned | None = None,
    ) -> None:
        self.model, self.top = model, top
        self.is_of_detector, self.is_of_log = models.is_detector(model), logs.is_log(model)
        self.learned, self.is_estimate = learned, learned is not None
        self.n_rows = 0
        self.verdicts: Counter[Any] = Counter()
        self.oddest: list[dict[str, Any]] = []
        self.chance: AlarmChance | None = None
        self._ids, self._hidden = [*ids, *models.label_columns(model)], hidden
        self._finder = PatternFinder(model) if self.is_of_detector else None
        self._log = ordered.IncidentLog(model) if logs.has_incidents(model) else None
        self._some = Pool(0, lambda width: max(_FEWEST_DRIFT_ROWS, _DRIFT_CELLS // width), False)

    def add(self, frame: pl.DataFrame, assessed: Assessed) -> None:
        """Take in the next batch."""
        if self._finder is not None:
            self._add_alarms(frame, assessed)
            self._finder.add(self.visible(frame), assessed)
            if self._log is not None:
                self._log.add(self.visible(frame), assessed)
        elif "verdict" in assessed and assessed["verdict"].dtype.kind != "f":
            self.verdicts.update(assessed["verdict"].tolist())
        self.n_rows += frame.height

    @property
    def n_alarms(self) -> int:
        return self.n_rows - self.verdicts[NORMAL]

    @property
    def count(self) -> AlarmCount:
        rate, calibrated = self.model.false_alarm_rate_, len(self.model.calibration_.scores)
        return AlarmCount(self.n_rows, self.n_alarms, rate, calibrated)

    @cached_property
    def patterns(self) -> Any:
        return () if self._finder is None else self._finder.patterns()

    @cached_property
    def incidents(self) -> pl.DataFrame | None:
        return None if self._log is None else tables.with_results(pl.DataFrame(), self._log.table())

    @property
    def n_clear_incidents(self) -> int:
        """Those that are worse than any normal row that the model was calibrated on."""
        return 0 if self._log is None else self._log.n_clear

    @property
    def expected_incidents(self) -> float:
        return 0.0 if self._log is None else self._log.expected

    @cached_property
    def entities(self) -> pl.DataFrame | None:
        if self._log is None or self.model.entity is None:
            return None
        return tables.with_results(pl.DataFrame(), self._log.entities())

    def worst_incidents(self) -> list[dict[str, Any]]:
        """The `top` incidents, by the weight of all their alarms."""
        if self._log is None or self.incidents is None:
            return []
        weights = np.array([incident.weight for incident in self._log.numbered().values()])
        return self.incidents[np.argsort(-weights, kind="stable")[: self.top]].to_dicts()

    def visible(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The columns that the model is shown."""
        return tables.features(frame, without=self._hidden) if self._hidden else frame

    @cached_property
    def change(self) -> Change:
        """The columns that moved, where alarms are excessive, and those with unseen categories."""
        if not self.is_of_detector or self.is_estimate:
            return Change([], [])
        rows = self.visible(self._some.draw().frame)
        share = self.n_alarms / self.n_rows if self.count.is_excessive else None
        return find_change(self.model, rows, share)

    @property
    def warnings(self) -> list[str]:
        if not self.is_of_detector or self.is_estimate or not self.count.is_excessive:
            return self.change.lines()
        if self.is_of_log and not self.change.lines():
            return []  # a few long incidents are no sign that normal has changed
        found, allowed = self.n_alarms / self.n_rows, self.model.false_alarm_rate_
        excess = (
            f"Far more rows alarm than the rate allows: {percent(found)} against "
            f"{percent(allowed)}."
        )
        if self.change.unseen:  # an update would learn a misread file as normal
            return [excess, *self.change.lines()]
        advice = "If normal has changed, `nonself update` absorbs new normal rows."
        return [
            f"{excess} Either many are abnormal, or normal has changed.",
            *self.change.lines(),
            *([advice] if isinstance(self.model, Updatable) else []),
        ]

    def as_json(self) -> dict[str, Any]:
        summary = {"rows": self.n_rows, "verdicts": dict(self.verdicts.most_common())}
        if not self.is_of_detector:
            return summary
        summary |= {
            "false_alarm_rate": self.model.false_alarm_rate_,
            "alarms": self.n_alarms,
            "expected_by_chance": self.count.expected,
            "patterns": [pattern.as_json() for pattern in self.patterns],
            "top": self.oddest,
        }
        if self.incidents is not None:
            summary["incidents"] = self.incidents.height
            summary["clear_incidents"] = self.n_clear_incidents
            summary["incidents_by_chance"] = self.expected_incidents
            summary["top_incidents"] = self.worst_incidents()
        if self.entities is not None:
            summary["top_entities"] = self.entities.head(self.top).to_dicts()
        if self.learned is not None:
            return summary | {"rate_is_estimate": True, **self.learned.remarks()}
        summary["too_many_alarms"] = self.count.is_excessive
        summary |= {"moved": self.change.shifts, "unseen": self.change.unseen}
        if (chance := self.chance) is not None:
            flags = {"is_upper_bound": chance.is_upper_bound, "contradicted": chance.contradicted}
            summary["alarm_is_real"] = chance._asdict() | flags
        return summary

    def _add_alarms(self, frame: pl.DataFrame, assessed: Assessed) -> None:
        alarms = find_others(assessed["verdict"], NORMAL)
        self.verdicts[NORMAL] += frame.height - len(alarms)
        self.verdicts.update(assessed["verdict"][alarms].tolist())
        if not self.is_estimate:
            self._some.add(frame)
        rows = alarms[np.argsort(-assessed["score"][alarms], kind="stable")[: self.top]]
        if len(self.oddest) == self.top > 0:
            rows = rows[assessed["score"][rows] > self.oddest[-1]["score"]]
        if not len(rows):
            return
        names = tables.present(frame, self._ids)
        shown = {name: frame[name][rows].cast(pl.String).to_list() for name in names}
        self.oddest += [
            {
                "row": self.n_rows + row + 1,
                "ids": {name: cells[at] for name, cells in shown.items()},
                **{name: cells[row] for name, cells in assessed.items()},
            }
            for at, row in enumerate(rows.tolist())
        ]
        self.oddest = sorted(self.oddest, key=lambda row: -row["score"])[: self.top]
