"""What a format has no place for goes in a comment, which other programs pass over."""

import json
from dataclasses import replace
from typing import Any

from nonself.fuzzy.inference.parsing import LineError
from nonself.fuzzy.terms import FuzzyVariable

MARK = "nonself: "


def write_remark(opener: str, **fields: Any) -> list[str]:
    """A comment line with the fields of a variable that are not None, or no line."""
    given = {key: value for key, value in fields.items() if value is not None}
    return [f"{opener} {MARK}{json.dumps(given)}"] if given else []


def apply_remark(variable: FuzzyVariable, remark: Any) -> FuzzyVariable:
    try:
        return replace(variable, **json.loads(remark.partition(MARK)[2]))
    except TypeError, ValueError, RecursionError:
        raise LineError("The nonself note is damaged.", remark.line) from None
