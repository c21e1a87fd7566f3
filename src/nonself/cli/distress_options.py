"""The options of the `nonself distress` commands."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators


def _option(name: str, metavar: str, purpose: str) -> Parameter:
    return Parameter(name=name, metavar=metavar, help=purpose, show_default=False)


Map = Annotated[
    tuple[str, ...],
    _option(
        "--map",
        "COL=ITEM",
        "What a column holds, as in 'X1=current assets', or a file of such pairs in two columns. "
        "Repeat it for more.",
    ),
]
DraftMap = Annotated[
    Path | None,
    _option(
        "--draft-map", "FILE", "Only write each label with its item, to edit and give to --map."
    ),
]
Trace = Annotated[
    Path | None,
    _option("--trace", "FILE", "Write every item with its sheet and label, and any failed check."),
]
Firm = Annotated[str | None, _option("--firm", "COL", "The column of firms, if not recognised.")]
Year = Annotated[str | None, _option("--year", "COL", "The column of years, if not recognised.")]
Label = Annotated[
    str | None,
    _option("--label", "COL", "The column of outcomes, if not named like 'failed' or 'bankrupt'."),
]
Failed = Annotated[
    str | None, _option("--failed", "VALUE", "The label of a failure, if not like 1 or 'yes'.")
]
Horizon = Annotated[
    int | None, _option("--horizon", "YEARS", "Count just a failed firm's last years as failures.")
]
Unit = Annotated[
    float | None,
    _option("--unit", "DOLLARS", "For Ohlson: the US dollars that 1 stands for, if not stated."),
]
PriceIndex = Annotated[
    float | None,
    _option("--price-index", "INDEX", "For Ohlson: a price index in place of ours, 100 in 1968."),
]
BaseRate = Annotated[
    str | None,
    _option("--base-rate", "SHARE", "The share of the portfolio's firms that fail in a year."),
]
Cost = Annotated[
    float | None, _option("--cost", "RATIO", "How many false alarms a missed failure is worth.")
]
Top = Annotated[
    int, Parameter(name="--top", validator=validators.Number(gte=0), help="Rows to show.")
]
