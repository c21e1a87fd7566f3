"""Keep a spreadsheet from running the text of a CSV file as a formula, and undo that on reading."""

import polars as pl

# Text that already starts with apostrophes gets one more, so that reading gives it back.
# The report's script uses this pattern too, so it must be valid JavaScript.
FORMULA_START = r"^'*(?:\s*[-+=@\uff0b\uff0d\uff1d\uff20]|[\t\r])"
_HARMLESS = r"^(?:-+|-inf|[-+][0-9.,]+(?:[eE][-+]?[0-9]+)?%?)$"


def may_run(text: pl.Expr) -> pl.Expr:
    return text.str.contains(FORMULA_START)


def shield(text: pl.Expr) -> pl.Expr:
    risky = may_run(text) & ~text.str.contains(_HARMLESS)
    return pl.when(risky).then("'" + text).otherwise(text)


def may_need_shield(lines: bytes, separator: str) -> bool:
    """For ASCII lines with no quotes: false if `shield` would leave every cell as it is."""
    if not any(mark in lines for mark in b"=+-@"):
        return False
    end = rf"\x{ord(separator):02x}\n"
    start = rf"(?:^|[{end}])(?:[\x0b\x0c=@]|[-+](?:[^0-9.]|[0-9.]+[^0-9.{end}]))"
    return pl.Series([lines]).cast(pl.String).str.contains(start).item()


def unshield(text: pl.Series) -> pl.Series:
    if text.str.starts_with('="').any():  # how other programs keep a code's leading zeros
        text = text.str.replace(r'^="([^"]*)"$', "$1")
    if not text.str.starts_with("'").any():
        return text
    return text.str.strip_prefix("'").zip_with(text.str.contains(FORMULA_START), text)
