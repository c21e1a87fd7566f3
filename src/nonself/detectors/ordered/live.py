"""Reading one row of a live feed, where the fixed cost of a table would be most of the work."""

import operator
from typing import Any

from nonself.data.schema import Schema
from nonself.detectors.ordered.clock import Clock
from nonself.detectors.ordered.history import Rows
from nonself.detectors.ordered.order import Roster
from nonself.detectors.ordered.timestamps import parse_one

_PLAIN = frozenset({float, int})


class RowReader:
    def __init__(self, schema: Schema, clock: Clock, roster: Roster) -> None:
        self.schema, self.clock, self.roster = schema, clock, roster
        self._has_numbers = len(schema.names) > 1 and not schema.n_categories.any()
        self._cells = operator.itemgetter(*schema.names)

    def read(self, row: dict[Any, Any], into: Rows) -> bool:
        """Fill the one row of `into`, if the row's cells are so plain that they need no table."""
        if self.clock.columns:
            time = parse_one(row.get(self.clock.columns[0]), self.clock.is_dated)
            if time is None or len(self.clock.columns) > 1:
                return False
            into.seconds[0], into.local[0] = time
        if self.roster.column is not None:
            if type(name := row.get(self.roster.column)) not in (str, int):
                return False
            into.who[0] = self.roster.number(str(name).strip())
        try:
            cells = self._cells(row) if self._has_numbers else None
        except KeyError:
            cells = None
        if cells and _PLAIN.issuperset(map(type, cells)):
            into.values[0] = cells
            return True
        values = self.schema.read(row)
        if len(values) == 1:
            into.values[:] = values
        return len(values) == 1
