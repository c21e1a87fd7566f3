"""The items of financial statements: what people call them, and what follows from what."""

from typing import NamedTuple

FIRM, YEAR = "firm", "year"

# Each item's other names. Where a table has several for one item, the earliest here is used.
SPELLINGS = {
    FIRM: "firm id, company id, gvkey, cik, firm name, company, company name, entity, issuer, "
    "borrower, obligor, counterparty, ticker, symbol, isin, name, id",
    YEAR: "fiscal year, financial year, fyear, fy, yr, report year, year end, period, period end, "
    "fiscal year end, report date, balance sheet date, datadate, date",
    "total_assets": "ta, balance sheet total",
    "current_assets": "ca, assets current",
    "non_current_assets": "long term assets, assets non current",
    "fixed_assets": "net fixed assets, property plant and equipment, ppe, pp and e, net ppe, "
    "property plant and equipment net, net property plant and equipment, tangible fixed assets",
    "intangible_assets": "intangibles, goodwill and intangibles, goodwill and intangible assets",
    "cash": "cash and marketable securities, cash and short term investments, "
    "cash and cash equivalents, cash and equivalents, cash at bank, cash at bank and in hand",
    "receivables": "accounts receivable, trade receivables, net receivables, receivables net, "
    "accounts receivable net, trade and other receivables, debtors, trade debtors",
    "inventory": "inventories, inventory net, inventories net, stocks",
    "total_liabilities": "tl, liability, book value of liabilities",
    "current_liabilities": "cl, current liability, short term liabilities, liabilities current",
    "non_current_liabilities": "long term liabilities, liabilities non current",
    "long_term_debt": "ltd, lt debt, long term borrowings, long term loans, non current debt",
    "equity": "book equity, book value of equity, book value equity, bve, shareholders equity, "
    "stockholders equity, shareholder equity, stockholder equity, owners equity, "
    "shareholders funds, net worth, net assets, book value",
    "liabilities_and_equity": "equity and liabilities, liabilities and shareholders equity, "
    "liabilities and stockholders equity",
    "retained_earnings": "re, retained profit, retained profits, accumulated earnings",
    "working_capital": "wc, net working capital, net current assets",
    "market_value": "market value of equity, market value equity, market equity, mve, market cap, "
    "market capitalisation, market capitalization, equity market value, "
    "market value capitalisation",
    "sales": "net sales, revenue, revenues, net revenue, net revenues, sales revenue, turnover, "
    "operating revenue",
    "cost_of_sales": "cost of goods sold, cogs, cost of revenue, cost of revenues",
    "gross_profit": "gross income",
    "operating_expenses": "opex, operating expense, operating costs",
    "ebitda": "earnings before interest taxes depreciation and amortization",
    "depreciation": "depreciation and amortisation, depreciation and amortization, d and a, "
    "depreciation amortization, depreciation amortisation, depreciation expense",
    "ebit": "earnings before interest and taxes, earnings before interest and tax, "
    "profit before interest and tax, operating income, operating profit, income from operations",
    "interest_expense": "interest expenses, finance costs, financial expenses, interest paid, "
    "interest payable, interest",
    "pretax_profit": "pbt, ebt, profit before tax, pretax income, income before tax, "
    "income before taxes, income before income taxes, earnings before tax, earnings before taxes",
    "net_income": "ni, net profit, net earnings, profit after tax, profit for the year, net result",
    "funds_from_operations": "ffo",
    "operating_cash_flow": "cash flow from operations, cash from operations, cfo, ocf, "
    "net cash from operating activities, cash flow from operating activities, "
    "net cash provided by operating activities",
    "price_index": "gnp price index, gnp price level index, gnp deflator, gnp index",
}

# Statements show these with either sign.
EXPENSES = ("cost_of_sales", "operating_expenses", "depreciation", "interest_expense")
# A negative one is an error or a sign convention, and would make a firm look healthy.
NEVER_NEGATIVE = (
    *("total_assets", "current_assets", "non_current_assets", "fixed_assets", "intangible_assets"),
    *("total_liabilities", "current_liabilities", "non_current_liabilities", "long_term_debt"),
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


# They are tried in this order, and fill only what is still blank.
IDENTITIES = (
    Identity("total_assets", "liabilities_and_equity"),
    Identity("total_assets", "current_assets", +1, "non_current_assets"),
    Identity("total_liabilities", "current_liabilities", +1, "non_current_liabilities"),
    Identity("total_assets", "total_liabilities", +1, "equity"),
    Identity("total_liabilities", "total_assets", -1, "equity"),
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
    return name.replace("_", " ").replace("ebitda", "EBITDA").replace("ebit", "EBIT")
