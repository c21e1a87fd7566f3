"""Read the files of TSPLIB (Reinelt): keywords with values, then sections of numbers."""

import os
import re
from itertools import islice

import numpy as np

from nonself.checks.errors import InputError
from nonself.io.text import read_text
from nonself.optimize.tours.problem import METRICS, TourProblem, check_size

MAX_KEYWORDS = 1000
WEIGHT_TYPES = (*(name for name in METRICS if name.isupper()), "EXPLICIT")
# Each triangle as (is upper, has a diagonal). Its columns are the rows of the other triangle.
TRIANGLES = {
    "UPPER_ROW": (True, False),
    "LOWER_COL": (True, False),
    "UPPER_DIAG_ROW": (True, True),
    "LOWER_DIAG_COL": (True, True),
    "LOWER_ROW": (False, False),
    "UPPER_COL": (False, False),
    "LOWER_DIAG_ROW": (False, True),
    "UPPER_DIAG_COL": (False, True),
}
_KEYWORD = re.compile(r"\s*+([A-Za-z][A-Za-z_]*+)[^\S\n]*+:?")
_REST_OF_LINE = re.compile(r"[^\n]*")
_WORD = re.compile(r"\S+")


def read_tsplib(path: str | os.PathLike[str]) -> TourProblem:
    """Read a TSP or ATSP file, whose distances are rounded as TSPLIB prescribes.

    The types are EUC_2D, EUC_3D, CEIL_2D, ATT, GEO, and EXPLICIT in all nine layouts.
    """
    text = read_text(path)
    try:
        return _Reader(text).problem()
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


class _Reader:
    def __init__(self, text: str) -> None:
        self._text, self._at = text, 0
        self._values: dict[str, str] = {}
        self._sections: dict[str, np.ndarray] = {}

    def problem(self) -> TourProblem:
        self._read()
        kind, title = self._choice("EDGE_WEIGHT_TYPE", WEIGHT_TYPES), self._values.get("NAME", "")
        needed = "EDGE_WEIGHT_SECTION" if kind == "EXPLICIT" else "NODE_COORD_SECTION"
        if needed not in self._sections:
            raise InputError(f"{needed} is missing.")
        if kind != "EXPLICIT":
            nodes = self._sections[needed]
            return TourProblem(nodes[:, 1:], metric=kind, names=_numbers(nodes), title=title)
        shown = self._sections.get("DISPLAY_DATA_SECTION", self._sections.get("NODE_COORD_SECTION"))
        spots = None if shown is None else shown[np.argsort(_numbers(shown)), 1:]
        return TourProblem(spots, distances=self._sections[needed], title=title)

    def _read(self) -> None:
        for _ in range(MAX_KEYWORDS):
            if not (found := _KEYWORD.match(self._text, self._at)):
                if word := _WORD.search(self._text, self._at):
                    more = " Is DIMENSION too low?" if self._sections else ""
                    raise self._error(word, f"stands where a TSPLIB keyword should.{more}")
                return
            keyword, self._at = found[1].upper(), found.end()
            if keyword == "EOF":
                return
            if keyword in self._sections or (keyword in self._values and keyword != "COMMENT"):
                raise InputError(f"{keyword[:40]} is given twice.")
            if keyword.endswith("_SECTION"):
                self._sections[keyword] = self._section(keyword)
            elif line := _REST_OF_LINE.match(self._text, self._at):
                self._values[keyword], self._at = line[0].strip()[:200], line.end()
        raise InputError(f"It is past the limit of {MAX_KEYWORDS:,} lines of keywords.")

    def _section(self, keyword: str) -> np.ndarray:
        self._choice("TYPE", ("TSP", "ATSP"), "TSP")
        kind = self._choice("EDGE_WEIGHT_TYPE", WEIGHT_TYPES)
        dimension = self._values.get("DIMENSION", "")
        if not dimension.isdecimal():
            raise InputError(f"DIMENSION must come first as a whole number, not {dimension!r}.")
        size = int(dimension)
        check_size(size, as_matrix=keyword == "EDGE_WEIGHT_SECTION")
        if keyword in ("NODE_COORD_SECTION", "DISPLAY_DATA_SECTION"):
            in_3d = kind == "EUC_3D" or "THREE" in self._values.get("NODE_COORD_TYPE", "").upper()
            width = 4 if in_3d and keyword == "NODE_COORD_SECTION" else 3
            return self._take(width * size, keyword, width).reshape(size, width)
        if keyword != "EDGE_WEIGHT_SECTION":
            raise InputError(f"{keyword[:40]} is not supported: only plain tours are.")
        layout = self._choice("EDGE_WEIGHT_FORMAT", ("FULL_MATRIX", *TRIANGLES))
        if layout == "FULL_MATRIX":
            return self._take(size * size, keyword).reshape(size, size)
        is_upper, has_diagonal = TRIANGLES[layout]
        lower = np.tri(size, k=0 if has_diagonal else -1, dtype=bool)
        triangle = lower.T if is_upper else lower
        weights = self._take(int(triangle.sum()), keyword)
        matrix = np.zeros((size, size))
        matrix[triangle] = matrix.T[triangle] = weights
        return matrix

    def _choice(self, keyword: str, choices: tuple[str, ...], default: str = "") -> str:
        """The first word of a value. Some files add a remark after it."""
        value = next(iter(self._values.get(keyword, default).upper().split()), "")
        if value not in choices:
            problem = f"{value!r} is not supported" if value else "is missing before the data"
            raise InputError(f"{keyword} {problem}. It must be one of {', '.join(choices)}.")
        return value

    def _take(self, count: int, section: str, per_line: int = 0) -> np.ndarray:
        numbers, n_read = np.empty(count), 0
        for word in islice(_WORD.finditer(self._text, self._at), count):
            try:
                numbers[n_read] = float(word[0])
            except ValueError:
                if word[0].upper().rstrip(":").endswith(("EOF", "_SECTION")):
                    break
                raise self._error(word, "is not a number.") from None
            if per_line and n_read:
                starts_line = self._text.find("\n", self._at, word.start()) >= 0
                if starts_line != (n_read % per_line == 0):
                    raise self._error(word, f"is out of step: each node needs {per_line} numbers.")
            n_read, self._at = n_read + 1, word.end()
        if n_read < count:
            raise InputError(f"{section} ends after {n_read:,} numbers. DIMENSION needs {count:,}.")
        return numbers

    def _error(self, word: re.Match[str], complaint: str) -> InputError:
        line = self._text.count("\n", 0, word.start()) + 1
        return InputError(f"On line {line}, {word[0][:40]!r} {complaint}")


def _numbers(nodes: np.ndarray) -> list[int]:
    numbers = nodes[:, 0]
    is_whole = (np.abs(numbers) < 1e15) & (numbers == np.floor(numbers))
    if not is_whole.all() or len(np.unique(numbers)) < len(numbers):
        raise InputError("Each node's line must start with a whole number of its own.")
    return numbers.astype(int).tolist()
