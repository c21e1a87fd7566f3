"""The items of financial statements, and what follows from what."""

import tomllib
from importlib.resources import files
from typing import NamedTuple

VOCABULARY = tomllib.loads(
    files(__package__).joinpath("wording/vocabulary.toml").read_text("utf-8")
)

FIRM, YEAR, QUARTER, MONTHS, CURRENCY, UNIT = ROLES = tuple(VOCABULARY["roles"])
BALANCE, INCOME, CASH_FLOW, MARKET = "balance", "income", "cash flow", "market"
# The statement that each item belongs to.
ITEMS: dict[str, str] = {name: item["statement"] for name, item in VOCABULARY["items"].items()}
# What happened during a period, as opposed to what stood at its end.
FLOWS = tuple(name for name, statement in ITEMS.items() if statement in (INCOME, CASH_FLOW))
# The items that are money in the statements' own unit.
AMOUNTS = tuple(name for name in ITEMS if name not in ("share_price", "shares", "price_index"))
LIABILITIES = (
    *("total_liabilities", "current_liabilities", "non_current_liabilities", "long_term_debt"),
)

# Statements show these with either sign.
EXPENSES = ("cost_of_sales", "operating_expenses", "depreciation", "interest_expense")
# A negative one is an error or a sign convention, and would make a firm look healthy.
NEVER_NEGATIVE = (
    *("total_assets", "current_assets", "non_current_assets", "fixed_assets", "intangible_assets"),
    *LIABILITIES,
    *("liabilities_and_equity", "receivables", "inventory", "market_value", "sales"),
)


class Identity(NamedTuple):
    """`item` is `first`, plus `sign` times `second` if there is one."""

    item: str
    first: str
    sign: int = 0
    second: str = ""

    @property
    def parts(self) -> tuple[str, ...]:
        return (self.first, self.second) if self.sign else (self.first,)

    def __str__(self) -> str:
        return f"{words(self.item)} = " + f" {'-+'[self.sign > 0]} ".join(map(words, self.parts))


# They are tried in this order, and fill only what is still blank. These first ones give total
# assets without the help of liabilities and equity, so that the two sides can be compared.
ASSET_IDENTITIES = (
    Identity("total_assets", "liabilities_and_equity"),
    Identity("total_assets", "assets_less_current_liabilities", +1, "current_liabilities"),
    Identity("total_assets", "current_assets", +1, "non_current_assets"),
)
IDENTITIES = (
    Identity("total_liabilities", "total_assets", -1, "equity"),
    Identity("total_liabilities", "current_liabilities", +1, "non_current_liabilities"),
    Identity("total_assets", "total_liabilities", +1, "equity"),
    Identity("equity", "total_assets", -1, "total_liabilities"),
    Identity("current_assets", "total_assets", -1, "non_current_assets"),
    Identity("current_liabilities", "total_liabilities", -1, "non_current_liabilities"),
    Identity("current_assets", "current_liabilities", +1, "working_capital"),
    Identity("current_liabilities", "current_assets", -1, "working_capital"),
    Identity("working_capital", "current_assets", -1, "current_liabilities"),
    Identity("sales", "gross_profit", +1, "cost_of_sales"),
    Identity("gross_profit", "sales", -1, "cost_of_sales"),
    Identity("ebit", "ebitda", -1, "depreciation"),
    Identity("ebit", "pretax_profit", +1, "interest_expense"),
    Identity("depreciation", "ebitda", -1, "ebit"),
    Identity("ebitda", "ebit", +1, "depreciation"),
    # The last three are the usual stand-ins, not identities.
    Identity("funds_from_operations", "operating_cash_flow"),
    Identity("funds_from_operations", "net_income", +1, "depreciation"),
    Identity("fixed_assets", "total_assets", -1, "current_assets"),
)


def words(name: str) -> str:
    """An item or a ratio as it is written in a sentence."""
    text = name.replace("_", " ").replace("last years", "last year's")
    return text.replace("ebitda", "EBITDA").replace("ebit", "EBIT")
