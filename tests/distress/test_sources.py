"""One invented firm, as many vendors would export it."""

import csv
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from numpy.testing import assert_allclose

from nonself import InputError
from nonself.distress import ratios, scores
from nonself.distress.statements.statements import Statements

TRUE = {
    "total_assets": [1000, 1100],
    "current_assets": [400, 420],
    "current_liabilities": [250, 300],
    "total_liabilities": [600, 720],
    "equity": [400, 380],
    "receivables": [170, 190],
    "retained_earnings": [150, 130],
    "sales": [1200, 1150],
    "ebit": [80, 5],
    "interest_expense": [20, 25],
    "net_income": [45, -20],
}
BALANCE = """Cash|230|230
Receivables|170|190
Total current assets|400|420
Total assets|1000|1100
Total current liabilities|250|300
Total liabilities|600|720
Retained earnings|150|130
Total equity|400|380
"""
INCOME = """Revenue|1200|1150
Operating income|80|5
Interest expense|20|25
Net income|45|-20
"""
CASH_FLOW = """Net income|45|-20
Receivables|3|2
Net cash from operating activities|85|2
Net cash from investing activities|-50|-90
"""


def cells(text, factor=1):
    def cell(text):
        try:
            return float(text) * (1 if text.startswith("202") else factor)
        except ValueError:
            return text

    return [list(map(cell, line.split("|"))) for line in text.splitlines()]


@pytest.fixture
def write(tmp_path):
    """Write a CSV file from a text, or a workbook from a dict of them."""

    def write(name, content, factor=1):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            with path.open("w", newline="", encoding="utf-8") as file:
                rows = cells(content, factor)
                csv.writer(file).writerows([str(c).removesuffix(".0") for c in r] for r in rows)
            return path
        with xlsxwriter.Workbook(path) as book:
            for title, text in content.items():
                sheet = book.add_worksheet(title)
                for at, row in enumerate(cells(text) if isinstance(text, str) else text):
                    sheet.write_row(at, 0, row)
        return path

    return write


def check(source, *without, mapping=None):
    found = Statements(source, mapping)
    assert found.years.tolist() == [2022, 2023]
    wanted = {name: values for name, values in TRUE.items() if name not in without}
    assert {name: found[name].tolist() for name in wanted} == wanted
    assert found.checks.array().tolist() == ["", ""]
    return found


YEARS = "Item|2022|2023\n"


@pytest.mark.parametrize("names", [("CF", "IS", "BS"), ("Sheet1", "Sheet2", "Sheet3")])
def test_three_sheets_in_any_order(write, names):
    texts = [YEARS + one for one in (CASH_FLOW, INCOME, BALANCE)]
    found = check(write("firm.xlsx", dict(zip(names, texts, strict=True))))
    assert f"receivables: Receivables [{names[2]}]" in found.sources.array()[0]


@pytest.mark.parametrize(
    "text",
    [
        f"{YEARS}Cash flows\n{CASH_FLOW}\nIncome statement\n{INCOME}Balance sheet\n{BALANCE}",
        f"{YEARS}{CASH_FLOW}\n{YEARS}{BALANCE}\n{YEARS}{INCOME}",
        f"{YEARS}{CASH_FLOW}\n{BALANCE}\n{INCOME}",
        f"{YEARS}{INCOME}{CASH_FLOW}{BALANCE}",
        f"Acme, report for 2023\nBalance sheet|2022|2023\n{BALANCE}P&L|2022|2023\n{INCOME}",
    ],
)
def test_statements_stacked_in_one_sheet(write, text):
    check(write("firm.csv", text))


def test_a_movement_does_not_win_by_its_plainer_name(write):
    book = {"BS": "item|2024\nTotal assets|1000\nTrade receivables, net of allowance|200"}
    book |= {"IS": "item|2024\nSales|1000", "CF": "item|2024\nNet income|5\nReceivables|3"}
    assert ratios(write("firm.xlsx", book))["receivable_days"].to_list() == [73]


@pytest.mark.parametrize(
    ("heading", "expected", "finding"),
    [("$ in Millions", -0.3, ""), ("item", None, "another unit"), ("EUR millions", None, "in EUR")],
)
def test_sheets_in_different_measures(write, heading, expected, finding):
    book = {"BS": "$ in Thousands|2024\nTotal assets|1000000"}
    book["IS"] = f"{heading}|2024\nSales|1000\nNet income|-300"
    row = ratios(write("firm.xlsx", book)).row(0, named=True)
    assert (row["return_on_assets"], bool(row["checks"])) == (expected, bool(finding))
    assert finding in row["checks"]


def test_statements_side_by_side(write):
    left, right = (YEARS + BALANCE).splitlines(), (YEARS + INCOME).splitlines() + [""] * 4
    check(write("firm.xlsx", {"All": "\n".join(map("||".join, zip(left, right, strict=True)))}))


@pytest.mark.parametrize("name", ["{firm}_{kind}.csv", "{firm}/{kind}.csv", "{kind}-{firm}.csv"])
def test_a_folder_of_several_firms(write, tmp_path, name):
    for firm, factor in (("ACME", 1), ("BOLT", 2)):
        for kind, text in (("balance", BALANCE), ("income", INCOME), ("cash", CASH_FLOW)):
            write(name.format(firm=firm, kind=kind), YEARS + text, factor)
    write(name.format(firm="BOLT", kind="ratios"), YEARS + "Market Cap|900|800\nCurrent Ratio|9|9")
    found = Statements(tmp_path)
    assert found.table["firm"].to_list() == ["ACME", "ACME", "BOLT", "BOLT"]
    assert found["receivables"].tolist() == [170, 190, 340, 380]
    assert_allclose(found["market_value"], [np.nan, np.nan, 900, 800])
    assert not found.findings.all


def test_one_firms_balance_is_never_joined_to_anothers_results(write, tmp_path):
    write("ACME_balance.csv", YEARS + BALANCE)
    write("BOLT_income.csv", YEARS + INCOME)
    assert np.isnan(Statements(tmp_path)["return_on_assets"]).all()


def test_firms_stacked_under_their_names(write):
    block = YEARS + BALANCE + INCOME
    rows = [["Acme Ltd"], *cells(block), [], ["Bolt plc"], *cells(block, 3)]
    found = Statements(write("firms.xlsx", {"Firms": rows}))
    assert found.table["firm"].to_list() == ["Acme Ltd"] * 2 + ["Bolt plc"] * 2
    assert found["sales"].tolist() == [1200, 1150, 3600, 3450]


def test_a_sheet_of_workings_gives_only_market_value(write):
    workings = "|2023|2024\nTotal assets|1|1\nSales|2|2\nMarket cap|900|"
    book = {"Model": workings, "BS": YEARS + BALANCE, "IS": YEARS + INCOME}
    assert check(write("firm.xlsx", book))["market_value"][1] == 900


def test_unnamed_sheets_of_the_same_years_are_firms(write):
    book = {"Sheet1": YEARS + BALANCE, "Sheet2": cells(YEARS + BALANCE, 2)}
    assert Statements(write("firms.xlsx", book))["equity"].tolist() == [400, 380, 800, 760]


def test_a_bare_total_is_the_other_side_even_if_it_differs(write):
    found = Statements(write("firm.csv", f"{YEARS}{BALANCE}Total|1000|1500"))
    assert found.checks.array().tolist() == ["", ""]  # liabilities and equity bear the assets out
    lines = "Total assets|1000|1300\nTotal equity|400|380\nTotal|1000|1100"
    assert_allclose(
        Statements(write("firm.csv", YEARS + lines))["total_liabilities"], [600, np.nan]
    )


def test_a_year_above_its_quarters(write):
    text = "|2024|||\n|Q1|Q2|Q3|Q4\nTotal assets|7|8|9|10\nNet income|1|1|1|2"
    assert Statements(write("firm.csv", text))["return_on_assets"].tolist() == [0.5]


def test_a_web_export(write, tmp_path):
    top = "Fiscal Year|TTM|FY 2022|FY 2023|2021 - 2015\n"
    top += "Period Ending|Jun 30, 2024|Dec 31, 2022|Dec 30, 2023|2021 - 2015\n"
    for kind, text in (("balance_sheet", BALANCE), ("income_statement", INCOME)):
        lines = [line.replace("|", "|7,777|", 1) + "|Upgrade" for line in text.splitlines()]
        write(f"ACME_{kind}.csv", top + "\n".join([*lines, "Inventory|-|None|\u2014|Upgrade"]))
    check(tmp_path)


EDGAR = {
    "Document and Entity Information": "Document and Entity Information - USD ($)|12 Months Ended\n"
    "|Dec. 30, 2023\nEntity Registrant Name|Acme Inc\nEntity Public Float|5",
    "Consolidated Statements of Inco": """Consolidated Statements of Income - USD ($) shares in \
Thousands, $ in Millions|3 Months Ended||12 Months Ended|
|Dec. 30, 2023|Sep. 30, 2023|Dec. 30, 2023|Dec. 31, 2022
Revenues:
Products|200|200|850|900
Total revenues|290|280|1150|1200
Cost of sales|1|1|750|700
Gross margin|289|279|400|500
Income from operations|1|1|5|80
Interest expense, net|-6|-6|-25|-20
Income (loss) before income taxes|-5|-5|-20|60
Net income (loss) attributable to Acme Inc|-5|-5|-20|45
Net income (loss) per share:
Net income (loss)|-0.1|-0.1|-0.4|0.9
Products [Member]
Revenues:
Total revenues|200|200|850|900""",
    "Consolidated Balance Sheets": """Consolidated Balance Sheets - USD ($) $ in Millions|\
Dec. 30, 2023||Dec. 31, 2022
Current assets:
Accounts receivable, less allowance of $3 and $2|190|[1]|170
Total current assets|420||400
Total assets|1100||1000
Current liabilities:
Total current liabilities|300||250
Deferred income taxes|420||350
Redeemable noncontrolling interests|0||0
Stockholders' equity:
Retained earnings|130||150
Total Acme Inc stockholders' equity|350||375
Noncontrolling interests|30||25
Total liabilities and equity|1100||1000
Variable Interest Entity [Member]
Total liabilities|4||3
[1] Includes $2 million due from affiliates.""",
    "Consolidated Balance Sheets (Pa": "Consolidated Balance Sheets (Parenthetical) - USD ($) $ in "
    "Millions|Dec. 30, 2023|Dec. 31, 2022\nTotal liabilities|9|8\nInventories|1|1",
    "Segments (Details)": "Segments (Details) - USD ($) $ in Thousands|Dec. 30, 2023|Dec. 31, 2021"
    "\nTotal assets|5|5\nSales|6|6",
}


def test_an_edgar_workbook(write):
    path = write("Financial_Report.xlsx", EDGAR)
    found = check(path)
    assert (found.table["firm"][0], found.dollars[0]) == ("Acme Inc", 1e6)
    assert np.isnan(found["inventory"]).all()
    assert found.matched["gross_profit"] == "Gross margin"


def test_a_later_report_restates_an_earlier_one(write, tmp_path):
    write("report 2022.xlsx", {"BS": "$m|2021|2022\nTotal assets|900|990\nTotal equity|1|2"})
    write("report 2023.xlsx", {"BS": cells("$000|2022|2023\n" + BALANCE, 1000)})
    assert Statements(tmp_path)["total_assets"].tolist() == [900_000, 1_000_000, 1_100_000]


def test_uk_accounts(write):
    text = """Acme Limited
Profit and loss account
|Note|2023|2022
||£'000|£'000
Turnover|3|1,150|1,200
Operating profit||5|80
Interest payable|6|(25)|(20)
(Loss)/profit for the financial year||(20)|45
Balance sheet
|Note|2023|2022
Fixed assets
Tangible assets|9|600|500
Investments||80|100
||680|600
Current assets
Debtors|11|190|170
Cash at bank and in hand||230|230
||420|400
Creditors: amounts falling due within one year|12|(300)|(250)
Net current assets||120|150
Total assets less current liabilities||800|750
Creditors: amounts falling due after more than one year||(420)|(350)
Net assets||380|400
Capital and reserves
Called up share capital||250|250
Profit and loss account||130|150
Shareholders' funds||380|400"""
    found = check(write("acme.csv", text))
    assert (found.unit[0], found.currency.texts) == (1000, ["GBP"])


def test_ifrs_accounts_with_deducted_liabilities_and_two_receivables(write):
    text = """€m|Group|Group|Company|Company
|2023|2022 (restated)|2023|2022
Non-current assets
Trade and other receivables|9|8|1|1
Current assets
Trade and other receivables|190|170|1|1
Cash and cash equivalents|230|230|1|1
|420|400|2|2
Total assets|1100|1000|3|3
Current liabilities
Borrowings|-100|-50|1|1
Trade payables|-200|-200|1|1
|-300|-250|1|1
Non-current liabilities
Borrowings|-420|-350|1|1
Total liabilities|-720|-600|1|1
Retained earnings|130|150|1|1
Total equity|380|400|1|1"""
    found = check(write("acme.csv", text), "sales", "ebit", "interest_expense", "net_income")
    assert found["long_term_debt"].tolist() == [350, 420]


def test_screeners_pages(write):
    book = {
        "Profit & Loss": "|Mar 2022|Mar 2023|TTM\nSales +|1200|1150|9\nOperating Profit|115|40|9\n"
        "Other Income +|5|6|9\nInterest|20|25|9\nDepreciation|40|41|9\nProfit before tax|60|-20|9\n"
        "Net Profit +|45|-20|9",
        "Balance Sheet": "|Mar 2022|Mar 2023|Sep 2023\nEquity Capital|50|50|50\n"
        "Reserves|350|330|9\nTotal Liabilities|1000|1100|9\nTotal Assets|1000|1100|9",
    }
    found = Statements(write("acme.xlsx", book))
    for name in ("total_assets", "total_liabilities", "equity", "ebit", "sales"):
        assert found[name].tolist() == TRUE[name]


def test_a_printed_statement_with_signs_in_cells_of_their_own(write):
    text = """(in millions)|December 31,|||December 31,
|2023|||2022
Total assets|$|1,100||$|1,000
Net sales|$|1,150||$|1,200
Net income (loss)|$|(20|)|$|45
Total liabilities||720|||600"""
    found = Statements(write("acme.csv", text))
    assert found["net_income"].tolist() == [45, -20]
    assert found["total_liabilities"].tolist() == [600, 720]


def test_shortened_amounts():
    table = {"Item": ["Total Assets", "Net Income"], "2023": ["1.1B", "(20M)"]}
    assert Statements(table)["return_on_assets"] == pytest.approx(-20 / 1100)


def wide(text, **keys):
    return {**keys, **{row[0]: row[1:] for row in cells(text)}}


def test_simfin_files(tmp_path):
    keys = {
        "Ticker": ["A", "A"],
        "SimFinId": [7, 7],
        "Currency": "USD",
        "Fiscal Year": [2022, 2023],
    }
    keys["Report Date"] = ["2022-10-31", "2023-10-31"]
    for kind, text in (("balance", BALANCE), ("income", INCOME), ("cashflow", CASH_FLOW)):
        period = {"Fiscal Period": "Q4" if kind == "balance" else "FY"}
        frame = pl.DataFrame(wide(text, **keys, **period))
        frame[:: -1 if kind == "income" else 1].write_csv(
            tmp_path / f"us-{kind}-annual.csv", separator=";"
        )
    (tmp_path / "us-companies.csv").write_text("Ticker;Company Name;IndustryId\nA;Acme;3\n")
    assert check(tmp_path).dollars.tolist() == [1, 1]


def test_frames_as_yfinance_gives_them(tmp_path):
    dates = pd.to_datetime(["2022-12-31", "2023-12-31"])
    rows = cells(BALANCE + INCOME)
    frame = pd.DataFrame([row[1:] for row in rows], [row[0] for row in rows], dates)
    check(frame)
    check(frame.T)
    frame.T.to_csv(tmp_path / "turned.csv")
    check(tmp_path / "turned.csv")
    assert ratios(frame.T)["year"].tolist() == [2022, 2023]


def test_alpha_vantage_records(tmp_path):
    for kind, text in (("balance", BALANCE), ("income", INCOME), ("cash", CASH_FLOW)):
        frame = pl.DataFrame(wide(text, fiscalDateEnding=["2022-12-31", "2023-12-31"]))
        rows = frame.cast(pl.String).with_columns(inventory=pl.lit("None")).to_dicts()
        document = {"symbol": "ACME", "annualReports": rows}
        (tmp_path / f"{kind}.json").write_text(json.dumps(document))
    check(tmp_path)


def long_rows():
    kinds = {"Cash flow": CASH_FLOW, "Balance sheet": BALANCE, "Income statement": INCOME}
    rows = [
        ("Acme", year, kind, row[0], value)
        for kind, text in kinds.items()
        for row in cells(text)
        for year, value in zip((2022, 2023), row[1:], strict=True)
    ]
    return pl.DataFrame(rows, ["firm", "period", "statement", "item", "value"], orient="row")


def test_the_long_layout(tmp_path):
    rows = long_rows().sample(fraction=1, shuffle=True, seed=0)
    check(rows)
    check(rows.to_pandas())
    for name in ("long.csv", "long.parquet", "long.xlsx"):
        writer = {"csv": rows.write_csv, "parquet": rows.write_parquet, "xlsx": rows.write_excel}
        writer[name[5:]](tmp_path / name)
        check(tmp_path / name)


def test_a_long_table_that_gives_an_item_twice_is_not_guessed_at():
    found = Statements(long_rows().drop("statement"))
    assert np.isnan(found["receivables"]).all()
    assert found["net_income"].tolist() == [45, -20]
    assert "'Receivables' is given twice" in found.checks.array()[0]


US_GAAP = (
    "Assets AssetsCurrent LiabilitiesCurrent Liabilities StockholdersEquity "
    "AccountsReceivableNetCurrent RetainedEarningsAccumulatedDeficit Revenues OperatingIncomeLoss "
    "InterestExpense NetIncomeLoss"
)
IFRS = (
    "Assets CurrentAssets CurrentLiabilities Liabilities Equity TradeAndOtherCurrentReceivables "
    "RetainedEarnings Revenue ProfitLossFromOperatingActivities FinanceCosts ProfitLoss"
)


@pytest.mark.parametrize(("taxonomy", "tags"), [("us-gaap", US_GAAP), ("ifrs-full", IFRS)])
def test_company_facts(tmp_path, taxonomy, tags):
    def fact(is_flow, start, end, value, filed, form="10-K"):
        dates = {"start": start, "end": end} if is_flow else {"end": end}
        return dates | {"val": value, "filed": filed, "form": form, "fy": 2030, "fp": "FY"}

    concepts = {}
    for at, (tag, (first, second)) in enumerate(zip(tags.split(), TRUE.values(), strict=True)):
        facts = [
            fact(at > 6, "2022-01-02", "2022-12-31", first, "2024-02-01"),
            fact(at > 6, "2022-01-02", "2022-12-31", first + 7, "2023-02-01"),
            fact(at > 6, "2023-01-01", "2023-12-30", second, "2024-02-01"),
            fact(at > 6, "2023-10-01", "2023-12-30", 1 if at > 6 else second, "2024-02-01"),
            fact(at > 6, "2023-01-01", "2023-12-30", 3, "2024-04-01", "DEF 14A"),
            fact(at > 6, "2023-12-31", "2024-03-30", 2, "2024-05-01", "10-Q"),
        ]
        concepts[tag] = {"units": {"EUR": facts, "USD": [facts[2] | {"val": 5}]}}
    document = {"cik": 1, "entityName": "Acme", "facts": {taxonomy: concepts}}
    (path := tmp_path / "facts.json").write_text(json.dumps(document))
    found = check(path)
    assert found.currency.texts == ["EUR"]
    assert f"{taxonomy}:Assets, from the 10-K filed 2024-02-01" in found.sources.array()[0]


@pytest.mark.parametrize(
    "text", ["{", "[1]", '{"facts": 3}', '{"facts": {"us-gaap": {}}}', "[" * 9**5]
)
def test_other_json_is_refused(tmp_path, text):
    (path := tmp_path / "facts.json").write_text(text)
    with pytest.raises(InputError, match=r"facts\.json"):
        ratios(path)


def test_compustat_mnemonics():
    names = ["at", "act", "lct", "lt", "ceq", "rect", "re", "sale", "ebit", "xint", "ni"]
    table = dict(zip(names, TRUE.values(), strict=True))
    keys = {"gvkey": ["001", "001"], "datadate": [20221231, 20231231], "curcd": ["USD", "USD"]}
    found = check(table | keys | {"prcc_f": [7, 5], "csho": [100, 100]})
    assert (found["market_value"].tolist(), found.dollars[0]) == ([700, 500], 1e6)
    assert Statements({"at": [1], "sales": [2]}).others == ["at"]


def test_a_mapping_names_lines_and_respects_their_statements(write):
    book = {"BS": YEARS + "Bilanzsumme|9|8\nForderungen|3|4", "CF": YEARS + "Forderungen|1|1"}
    mapping = {"Bilanzsumme": "total assets", "forderungen": "receivables"}
    assert Statements(write("de.xlsx", book), mapping)["receivables"].tolist() == [3, 4]
    with pytest.raises(InputError, match="names 'Umsatz'"):
        Statements(write("de.xlsx", book), mapping | {"Umsatz": "sales"})


def test_forecasts_are_left_out_and_a_year_twice_is_refused(write):
    lines = "Total assets|10|11|12\nSales|5|6|7"
    assert Statements(write("a.csv", "|2022A|2023A|2024E\n" + lines)).n_rows == 2
    with pytest.raises(InputError, match="names a year twice"):
        Statements(write("a.csv", "|2022|2023|2023\n" + lines))


def test_a_title_above_a_table_gives_its_unit(write):
    text = "Borrowers, in thousands of US dollars\nFirm|Year|Total assets|Sales\nA|2023|10|12"
    assert Statements(write("a.csv", text)).dollars.tolist() == [1000]


def test_the_real_sources(data_folder):
    folder = data_folder / "statements"
    for row in csv.DictReader((folder / "expected.csv").read_text().splitlines()):
        found = Statements(folder / row.pop("source"))
        chosen = found.years == int(row.pop("year"))
        if firm := row.pop("firm"):
            chosen &= found.cells(found.matched["firm"]).to_numpy().astype(str) == firm
        wanted = {name: float(cell) for name, cell in row.items() if cell and name != "note"}
        assert {name: found[name.replace(" ", "_")][chosen].item() for name in wanted} == (
            pytest.approx(wanted)
        )
    assert scores(folder / "simfin")["ohlson_probability"].count() > 200
