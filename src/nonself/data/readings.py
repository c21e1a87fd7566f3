"""`read_numeral` for whole columns, at the speed of Polars."""

import string

import polars as pl

from nonself.data.numerals import grouped, read_numeral

_USUAL_DRESS = "-+()$€£%.,' \xa0\u202f"
_LETTERS = string.ascii_letters + "/°"
_EITHER_WAY = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_FIELDS = {
    ".": pl.Float64,
    ",": pl.Float64,
    "filled": pl.Boolean,
    "unit": pl.String,
    "currency": pl.String,
}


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
    stripped = cell.str.replace_many(list(_USUAL_DRESS), [""]).str.strip_chars(_LETTERS)
    # Up to 13 digits, floats hold the digits and the power of ten exactly.
    own_digits = (
        pl.when(stripped.str.len_bytes() <= 13).then(stripped).cast(pl.UInt64, strict=False)
    )
    shape = cell.str.replace_many(list("23456789"), ["1"])
    frame = cells.to_frame("cell").lazy().with_columns(digits=own_digits)
    frame = frame.with_columns(pl.when(digits.is_not_null()).then(shape).otherwise(cell))
    shapes = frame.collect()
    known = _one_by_one(shapes["cell"].drop_nulls().unique()).with_columns(ones=own_digits)
    values = (
        pl.when(digits > 0).then(digits / (pl.col("ones") / pl.col(mark)).round()).otherwise(mark)
        for mark in ".,"
    )
    found = shapes.join(known, on="cell", how="left", maintain_order="left")
    return found.with_columns(**dict(zip(".,", values, strict=True)))


def _one_by_one(cells: pl.Series) -> pl.DataFrame:
    fields = list(zip(*map(read_numeral, cells.to_list()), strict=True))
    columns = dict(zip(_FIELDS, fields, strict=True))
    return pl.DataFrame(columns, schema=_FIELDS).with_columns(cell=cells)


def ungrouped(cells: pl.Series, mark: str) -> pl.Series:
    """A quick reading of the cells that have nothing but thousands commas or points in them."""
    bare = cells.str.replace_all("," if mark == "." else ".", "", literal=True)
    if mark == ",":
        bare = bare.str.replace(",", ".", literal=True)
    is_odd = ~cells.str.contains(f"^-?{grouped(mark)}$")
    return bare.cast(pl.Float64, strict=False).set(is_odd, None)
