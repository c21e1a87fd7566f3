"""Numbers as people write them: 1.234,5 and (1,200) and $3 and 12%."""

from collections.abc import Iterable
from functools import cache

import polars as pl

from nonself.checks.errors import InputError
from nonself.data.columns import MISSING_WORDS

FORMULA_ERRORS = ["#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"]
_CURRENCY = (
    r"(?:[A-Z]{1,2}\$|\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|PLN|SEK|NOK|DKK|CZK|zł|Kč|kr\.?)"
)
_DASHES = "\u2212\u2012\u2013\u2014"
_DRESSED = (
    rf"^(?<open>\()? ?(?<before>[-+])? ?(?<prefix>{_CURRENCY})? ?(?<inner>[-+(])? ?"
    r"(?<digits>[0-9.,](?:[0-9.,' ]*[0-9.])?|-)(?<power>[eE][-+]?[0-9]+)? ?(?<after>[-)])?"
    rf"(?: ?(?<suffix>%|{_CURRENCY})| (?<unit>[\p{{L}}°][\p{{L}}/²³]{{0,9}}))? ?(?<close>[-)])?$"
)
# Accounts that put a loss in brackets, or count dollars or pounds, do not use decimal commas.
ACCOUNTING = r"[($£].*[0-9],[0-9]{3}"
_USUAL_DRESS = "-+()$€£%.,' \xa0\u202f"
_EITHER_WAY = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"


def check_decimal(decimal: str | None) -> None:
    if decimal not in (None, ".", ","):
        raise InputError(f'The decimal mark must be "." or ",", not {decimal!r}.')


def readings(cells: pl.Series) -> pl.DataFrame:
    """What each cell could mean.

    The columns are "." and "," (the value under that decimal mark, or null), "filled" (not a
    missing word), "bare" (a numeral and nothing more), "unit" (a word after it) and "currency".
    """
    cell, value = pl.col("cell"), pl.col("value")
    # Most cells are bare numerals, which need no pattern taken apart.
    numeral = cell.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    frame = cells.to_frame("cell").with_columns(value=numeral.fill_nan(None))
    thousands = pl.when(cell.str.contains(_EITHER_WAY)).then((value * 1000).round())
    bare = {
        mark: pl.when(cell.str.contains(other, literal=True)).then(thousands).otherwise(value)
        for mark, other in (".,", ",.")
    }
    found = frame.select(**bare, bare=value.is_not_null(), rest=pl.when(value.is_null()).then(cell))
    if not found["rest"].count():
        nothing = pl.lit(None, pl.String)
        return found.drop("rest").with_columns(filled="bare", unit=nothing, currency=nothing)
    rest = _by_shape(found["rest"])
    return found.drop("rest").with_columns(
        *(pl.when("bare").then(mark).otherwise(rest[mark]) for mark in ".,"),
        *rest["unit", "currency"],
        filled=pl.col("bare") | rest["filled"].fill_null(False),
    )


def _by_shape(cells: pl.Series) -> pl.DataFrame:
    """Take apart only the few distinct shapes: $2,345.67 is read as $1,111.11 is."""
    cell, digits = pl.col("cell"), pl.col("digits")
    stripped = cell.str.replace_many(list(_USUAL_DRESS), [""])
    # Up to 13 digits, floats hold the digits and the power of ten exactly.
    own_digits = (
        pl.when(stripped.str.len_bytes() <= 13).then(stripped).cast(pl.UInt64, strict=False)
    )
    shape = cell.str.replace_many(list("23456789"), ["1"])
    frame = cells.to_frame("cell").lazy().with_columns(digits=own_digits)
    frame = frame.with_columns(pl.when(digits.is_not_null()).then(shape).otherwise(cell))
    shapes = frame.collect()
    known = _undress(shapes["cell"].drop_nulls().unique()).with_columns(ones=own_digits)
    values = (
        pl.when(digits > 0).then(digits / (pl.col("ones") / pl.col(mark)).round()).otherwise(mark)
        for mark in ".,"
    )
    found = shapes.join(known, on="cell", how="left", maintain_order="left")
    return found.with_columns(**dict(zip(".,", values, strict=True)))


def _undress(cells: pl.Series) -> pl.DataFrame:
    text = (
        pl.col("cell")
        .str.normalize("NFKC")
        .str.replace_many([*_DASHES, "\u2019"], [*"-" * len(_DASHES), "'"])
        .str.strip_chars()
    )
    frame = cells.to_frame("cell").lazy().with_columns(text=text)
    frame = frame.with_columns(parts=pl.col("text").str.extract_groups(_DRESSED)).unnest("parts")
    signs = pl.concat_str("open", "before", "inner", "after", "close", ignore_nulls=True)
    percent = pl.col("suffix").eq_missing("%")
    frame = frame.with_columns(
        sign=signs.replace_strict(
            {"": 1.0, "+": 1.0, "-": -1.0, "()": -1.0}, default=None, return_dtype=pl.Float64
        ),
        # Moving the exponent, unlike dividing, gives the very number that 0.07 would.
        power=pl.col("power").str.slice(1).cast(pl.Int32, strict=False).fill_null(0) - 2 * percent,
    )
    # Accounting formats show nothing as "$ -".
    empty = (
        pl.col("text").str.to_lowercase().is_in(MISSING_WORDS)
        | pl.col("text").is_in(FORMULA_ERRORS)
        | (pl.col("digits").eq_missing("-") & pl.col("unit").is_null())
    )
    return frame.select(
        "cell",
        _value("."),
        _value(","),
        filled=~empty,
        unit="unit",
        currency=pl.coalesce("prefix", pl.when(~percent).then("suffix")),
    ).collect()


def _grouped(mark: str) -> str:
    """The pattern of digits, with or without thousands separators, under a decimal mark."""
    other = "," if mark == "." else "."
    groups = [rf"(?:[{gap}][0-9]{{3}})+" for gap in (other, " ", "'")]
    groups.append(r"(?:,[0-9]{2})+,[0-9]{3}" if mark == "." else groups[0])  # lakh and crore
    return rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:{'|'.join(groups)}))(?:[{mark}][0-9]*)?"


def ungrouped(cells: pl.Series, mark: str) -> pl.Series:
    """A quick reading of the cells that have nothing but thousands commas or points in them."""
    bare = cells.str.replace_all("," if mark == "." else ".", "", literal=True)
    if mark == ",":
        bare = bare.str.replace(",", ".", literal=True)
    is_odd = ~cells.str.contains(f"^-?{_grouped(mark)}$")
    return bare.cast(pl.Float64, strict=False).set(is_odd, None)


@cache
def _value(mark: str) -> pl.Expr:
    other, shape = "," if mark == "." else ".", f"^{_grouped(mark)}$"
    bare = pl.col("digits").str.replace_many([other, " ", "'", mark], ["", "", "", "."])
    number = pl.concat_str(bare, pl.lit("e"), "power").cast(pl.Float64, strict=False)
    return pl.when(pl.col("digits").str.contains(shape)).then(number * pl.col("sign")).alias(mark)


def ambiguity(cell: str, where: str = "") -> InputError:
    mark = "," if "," in cell else "."
    return InputError(
        f"{where}{cell!r} is ambiguous: the {mark!r} could mark decimals or thousands. "
        "Say which is the decimal mark with --decimal . or --decimal , (decimal= in Python)."
    )


def parse_numbers(
    cells: Iterable[str | float | None], *, decimal: str | None = None
) -> list[float | None]:
    """Read cells that share one decimal mark: NaN for an empty cell, and None for a word.

    Give all the cells of a sheet in one call, so that any of them can settle what "1,234" means.
    """
    check_decimal(decimal)
    cells = list(cells)
    texts = pl.Series([cell if isinstance(cell, str) else None for cell in cells], dtype=pl.String)
    found = readings(texts)
    point, comma = (found[mark].set(found["unit"].is_not_null(), None) for mark in ".,")
    if decimal is None:
        lead = point.count() - comma.count()
        doubtful = texts.filter((point != comma) & texts.str.contains(","))
        if not lead and len(doubtful) and not doubtful.str.contains(ACCOUNTING).any():
            raise ambiguity(doubtful[0])
        decimal = "," if lead < 0 else "."
    values = (point if decimal == "." else comma).set(~found["filled"], float("nan"))
    return [
        value if cell is None or isinstance(cell, str) else float(cell)
        for cell, value in zip(cells, values, strict=True)
    ]
