"""The options that several commands share, so that each has one name and one meaning."""

from pathlib import Path
from typing import Annotated, Literal, overload

from cyclopts import Parameter, validators

from nonself.checks.errors import InputError

SEED = 0
JOBS = -1
TOP = 10
METHODS = {
    "immune": ("detectors", "ImmuneDetector"),
    "negative": ("detectors", "NegativeSelection"),
    "v-detector": ("detectors", "VDetector"),
    "positive": ("detectors", "PositiveSelection"),
    "neural": ("detectors", "NeuralDetector"),
    "network": ("bayes", "NetworkDetector"),
    "nssom": ("maps", "NSSOM"),
}


def _check_seed(_: object, seed: int) -> None:
    if not 0 <= seed < 2**32:
        raise ValueError("It must be from 0 to 4294967295.")


def _check_jobs(_: object, jobs: int) -> None:
    if jobs == 0:
        raise ValueError("Give 1 or more, or -1 for every core.")


def _check_page(_: object, path: Path | None) -> None:
    # So that a slip cannot put a page in the place of a model or a table.
    if path is not None and path.suffix.lower() not in (".html", ".htm"):
        raise ValueError("Its name must end in .html.")


def _columns(name: str, purpose: str) -> Parameter:
    return Parameter(
        name=name, metavar="COL", help=f"{purpose} Repeat it for more.", show_default=False
    )


Model = Annotated[Path, Parameter(name="MODEL", help="A model file.")]
Table = Annotated[
    Path,
    Parameter(
        allow_leading_hyphen=True,
        help="A CSV, TSV, xlsx or Parquet file, a folder of them, or - for standard input.",
    ),
]
Output = Annotated[
    Path | None,
    Parameter(
        name=("--output", "-o"),
        allow_leading_hyphen=True,
        help="Write the table here: .csv or .tsv (also .gz), .xlsx, .parquet, or - to print it.",
    ),
]
_MODEL_OUTPUT = Parameter(name=("--output", "-o"), help="Write the model to this file.")
ModelOutput = Annotated[Path | None, _MODEL_OUTPUT]
RequiredModelOutput = Annotated[Path, _MODEL_OUTPUT]
ChangedModel = Annotated[
    Path | None,
    Parameter(name=("--output", "-o"), help="Write the model here, and leave MODEL as it is."),
]
SaveModel = Annotated[
    Path | None,
    Parameter(name="--save-model", help="Keep the model, to teach it or to score other rows."),
]
Label = Annotated[str, Parameter(name="--label", metavar="COL", help="The column of labels.")]
Brief = Annotated[
    bool,
    Parameter(
        name="--brief",
        help="Of the input columns, write only identifiers and dates.",
        show_default=False,
    ),
]
Top = Annotated[
    int, Parameter(name="--top", validator=validators.Number(gte=0), help="Alarms to show.")
]
Report = Annotated[
    Path | None,
    Parameter(
        name="--report", validator=_check_page, help="Write a report that works offline (.html)."
    ),
]
Json = Annotated[
    bool, Parameter(name="--json", help="Print the summary as JSON.", show_default=False)
]
Ids = Annotated[
    tuple[str, ...], _columns("--id", "A column that names the rows, kept as it is written.")
]
Ignore = Annotated[tuple[str, ...], _columns("--ignore", "A column not to learn from.")]
Categories = Annotated[
    tuple[str, ...], _columns("--category", "A column of categories, even if they are numbers.")
]
Numbers = Annotated[
    tuple[str, ...], _columns("--number", "A column of numbers, even if it looks like identifiers.")
]
Seed = Annotated[
    int, Parameter(name="--seed", validator=_check_seed, help="The same seed gives the same run.")
]
Jobs = Annotated[
    int,
    Parameter(
        name="--jobs",
        validator=_check_jobs,
        allow_leading_hyphen=True,
        help="Threads to use; -1 is every core.",
    ),
]
Decimal = Annotated[
    Literal[".", ","] | None,
    Parameter(
        name="--decimal",
        metavar="MARK",
        show_choices=False,
        help='The decimal mark, "." or ",", where the file leaves it in doubt.',
    ),
]
Sheet = Annotated[
    str | None, Parameter(name="--sheet", metavar="NAME", help="The sheet of a workbook to read.")
]
Separator = Annotated[
    str | None,
    Parameter(
        name="--separator",
        metavar="MARK",
        help='The mark between cells, "tab" or "space", where the file leaves it in doubt.',
    ),
]
Encoding = Annotated[
    str | None,
    Parameter(
        name="--encoding",
        metavar="NAME",
        help="The encoding of the text, such as cp1250, where the file leaves it in doubt.",
    ),
]
Scheduler = Annotated[
    str | None,
    Parameter(
        name="--scheduler",
        metavar="ADDRESS",
        help="Share the files of a folder among the workers of this Dask scheduler.",
    ),
]
FalseAlarmRate = Annotated[
    str | None,
    Parameter(
        name="--false-alarm-rate",
        metavar="RATE",
        help='The share of normal rows that may be flagged: 0.01, 1% or "auto".',
    ),
]
SuspectShare = Annotated[
    str | None,
    Parameter(
        name="--suspect-share",
        metavar="SHARE",
        help="The most of the rows that may be abnormal, such as 5%. The oddest are not learned.",
    ),
]
Method = Annotated[str, Parameter(name="--method", choices=tuple(METHODS), help="The detector.")]
Sequence = Annotated[
    str | None,
    Parameter(
        name="--sequence",
        metavar="COL",
        help="Look only at this column, which holds a string or a list of words in each row.",
    ),
]
Time = Annotated[
    tuple[str, ...],
    Parameter(
        name="--time",
        metavar="COL",
        help="The timestamp: judge each row against its own past too. "
        "Give it twice for a date and a time column.",
        show_default=False,
    ),
]
InOrder = Annotated[
    bool,
    Parameter(
        name="--in-order",
        help="Like --time, for rows with no timestamp that stand oldest first.",
        show_default=False,
    ),
]
Entity = Annotated[
    str | None,
    Parameter(
        name="--entity",
        metavar="COL",
        help="The machine or account: each has its own baseline and history.",
    ),
]
FalseIncidents = Annotated[
    str | None,
    Parameter(
        name="--false-incidents",
        metavar="RATE",
        help="With --time, in place of a rate for rows: at most so many, such as 1/day or 2/week.",
    ),
]
Incidents = Annotated[
    Path | None,
    Parameter(
        name="--incidents",
        metavar="FILE",
        allow_leading_hyphen=True,
        help="Write a table of the incidents: the alarms that belong together.",
    ),
]
DayFirst = Annotated[
    bool | None,
    Parameter(
        name="--day-first",
        negative="--month-first",
        help="How to read 01/02/2024, where the dates leave it in doubt.",
    ),
]


@overload
def read_share(text: str, option: str) -> float: ...
@overload
def read_share(text: None, option: str) -> None: ...
def read_share(text: str | None, option: str) -> float | None:
    """Read 0.01, 0,01 or 1% as a share from 0 to 1."""
    if text is None:
        return None
    number = text.strip().replace(",", ".")
    try:
        share = float(f"{number[:-1].strip()}e-2" if number.endswith("%") else number)
    except ValueError:
        share = -1
    if not 0 <= share <= 1:
        raise InputError(f"{option} takes a share such as 0.01 or 1%, not {text!r}.")
    return share


def read_roles(
    ids: Ids, ignore: Ignore, categories: Categories, numbers: Numbers
) -> dict[str, str]:
    """The role of each column that an option names."""
    named = {"number": numbers, "category": categories, "ignored": ignore, "identifier": ids}
    return {name: role for role, names in named.items() for name in names}


def read_rate(text: str | None) -> float | str:
    """The `false_alarm_rate` parameter that `--false-alarm-rate` stands for."""
    if text is None or text.strip().casefold() == "auto":
        return "auto"
    return read_share(text, "--false-alarm-rate")
