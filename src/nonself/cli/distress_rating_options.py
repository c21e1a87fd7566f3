"""The options of the `nonself distress` commands that give a probability of failure."""

from typing import Annotated

from cyclopts import Parameter

WhatIf = Annotated[
    tuple[str, ...],
    Parameter(
        name="--what-if",
        metavar="CHANGES",
        help="Rate again after changes such as 'sales -20%, interest +30%'.",
        show_default=False,
    ),
]
Exposure = Annotated[
    str | None,
    Parameter(metavar="COL", help="The amounts at risk, if not named like 'exposure'."),
]
LossShare = Annotated[
    str | None,
    Parameter(
        name="--lgd",
        metavar="SHARE",
        help="The share of the exposure that a failure loses, or its column. 45% by default.",
    ),
]
TestFrom = Annotated[
    int | None, Parameter(metavar="YEAR", help="Learn before this year, and test from it on.")
]


def read_loss_share(text: str | None) -> float | str | None:
    from nonself.cli.options import read_share

    return read_share(text, "--lgd") if text and text[0] in "0123456789.,-" else text
