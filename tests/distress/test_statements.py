import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal

from nonself import InputError
from nonself.distress import ratios
from nonself.distress.statements.history import YearLinks, firm_year_keys
from nonself.distress.statements.ledger import link_batches
from nonself.distress.statements.statements import Statements


def one(statements, **options):
    return ratios(statements, **options).row(0, named=True)


def test_the_ratios_of_a_firm_worked_by_hand(firm, capsys):
    found = one(firm | {"Revenue": 9, "Cost of sales": "(900)", "Interest": -20, "Debtors": 240})
    assert found.pop("undefined") == found.pop("checks") == ""
    assert "sales: Net sales" in found.pop("sources")
    assert found == pytest.approx(
        {
            "current_ratio": 1.6,
            "quick_ratio": 1.12,
            "working_capital_to_assets": 0.15,
            "liabilities_to_assets": 0.6,
            "liabilities_to_equity": 1.5,
            "equity_to_liabilities": 2 / 3,
            "market_value_to_liabilities": 7 / 6,
            "interest_cover": 4,
            "funds_to_liabilities": 85 / 600,
            "retained_earnings_to_assets": 0.15,
            "ebit_to_assets": 0.08,
            "return_on_assets": 0.045,
            "return_on_equity": 0.1125,
            "net_margin": 0.0375,
            "gross_margin": 0.25,
            "asset_turnover": 1.2,
            "inventory_days": 36.5,
            "receivable_days": 73,
            "log_assets": np.log(1000),
        }
    )
    printed = capsys.readouterr().out
    assert "Net sales as sales" in printed
    assert "equity = total assets - total liabilities" in printed
    assert "Revenue (another is sales)" in printed


@pytest.mark.parametrize("mapping", [{"x1": "Total assets"}, {"total_assets": "X1"}])
def test_a_mapping_works_either_way_round(mapping):
    assert one({"X1": 50, "Revenue": 100}, mapping=mapping)["asset_turnover"] == 2


@pytest.mark.parametrize(
    ("statements", "mapping", "message"),
    [
        ({"X1": 1}, None, "Give a mapping"),
        ({"X1": 1}, {"X2": "sales"}, "names 'X2'"),
        ({"X1": 1}, {"X1": "curent assets"}, "Did you mean 'current assets'"),
        ({"Sales": 1}, None, "No ratio follows"),
        ({"Sales": [1, "lots"], "Assets": [1, 2]}, None, "row 2 has 'lots'"),
        ({"Year": ["2020", "soon"], "Assets": [1, 2]}, None, "row 2 has 'soon'"),
    ],
)
def test_bad_statements_name_the_cause(statements, mapping, message):
    with pytest.raises(InputError, match=message):
        ratios(statements, mapping)


def test_brackets_are_negative_and_a_blank_is_never_zero():
    table = pd.DataFrame({"Net income": ["(1,234)", "", "n/a", 5], "Total assets": 1000})
    found = ratios(table.set_axis(list("abcd")))
    assert_array_equal(found["return_on_assets"], [-1.234, np.nan, np.nan, 0.005])
    assert found["undefined"]["b"] == "return_on_assets: lacks net income"


def test_a_zero_or_negative_denominator_is_undefined_with_its_reason(firm):
    found = one(firm | {"Total current liabilities": 0, "TotalLiabilities": 1100})
    assert found["current_ratio"] is found["return_on_equity"] is None
    assert "current_ratio: current liabilities is zero" in found["undefined"]
    assert "liabilities_to_equity: equity is negative" in found["undefined"]
    found = one(firm | {"TotalLiabilities": -600})
    assert found["liabilities_to_assets"] is None
    assert "total liabilities is negative" in found["undefined"]


def test_ready_made_ratios_on_negative_equity_are_undefined_too():
    found = ratios({"ROE": [0.5, 0.1], "Debt to equity": [-3, 2], "Current ratio": [1, 2]})
    assert found["return_on_equity"].to_list() == [None, 0.1]
    assert found["liabilities_to_equity"].to_list() == [None, 2]
    assert "equity is negative" in found["undefined"][0]


def test_a_gap_in_years_is_not_a_previous_year():
    table = {
        "Company": ["A", "b", "a ", "A", "B", None],
        "Year": [2023, 2020, 2020, 2021, 2021, 2022],
        "Total assets": np.exp([1.0, 2, 3, 5, 8, 13]),
    }
    assert_allclose(ratios(table)["log_assets_change"], [np.nan, np.nan, np.nan, 2, 6, np.nan])


def test_history_matches_brute_force():
    rng = np.random.default_rng(0)
    firms, years = rng.integers(0, 30, 300), rng.integers(2000, 2012, 300).astype(float)
    years[:9] = np.nan
    prints = rng.integers(2, size=300)
    history = YearLinks(
        firm_year_keys(firms.astype(np.uint64) << np.uint64(40), years), prints.take
    )
    for row in range(300):
        same = (firms == firms[row]) & (firms > 0)
        before = np.flatnonzero(same & (years == years[row] - 1))
        assert history.previous[row] in (before if len(set(prints[before])) == 1 else [-1])
        assert not (history.latest[row] and (same & (years > years[row])).any())


def test_copies_of_rows_change_no_figure_whole_or_in_batches(firms):
    twice, once = pl.concat([firms, firms]), Statements(firms)
    wanted = np.tile(once["sales_growth"], 2)
    assert np.isfinite(wanted).mean() > 0.5
    assert_array_equal(Statements(twice)["sales_growth"], wanted)
    batches = link_batches(twice.iter_slices(700), Statements, ["sales"])
    assert_array_equal(np.hstack([one.statements["sales_growth"] for one in batches]), wanted)


@pytest.mark.parametrize(
    ("periods", "sales"),
    [
        (
            {
                "Year": [2020, 2020, 2022, 2023],
                "Period ending": [f"202{y}-12-31" for y in range(4)],
            },
            13,
        ),
        ({"Period ending": ["2023-03-31", "2023-06-30", "2023-09-30", "2023-12-31"]}, 46),
    ],
    ids=["a mistyped year", "quarters"],
)
def test_copies_of_rows_change_no_period(periods, sales):
    table = pl.DataFrame({"Firm": "A", **periods, "Sales": [10, 11, 12, 13], "Total assets": 50})
    once, twice = Statements(table), Statements(pl.concat([table, table]))
    assert once["sales"][-1] == sales
    assert_array_equal(twice.years, np.tile(once.years, 2))
    assert_array_equal(twice["sales"], np.tile(once["sales"], 2))


def test_batches_in_any_order_give_the_figures_of_the_whole(firms):
    shuffled = firms.sample(fraction=1, shuffle=True, seed=0)
    names = "sales_growth", "earnings_instability"
    batches = link_batches(shuffled.iter_slices(300), Statements, ["sales", "ebit_to_assets"])
    parts = [(*(one.statements[name] for name in names), one.latest) for one in batches]
    whole = Statements(shuffled)
    assert_array_equal(np.hstack(parts), [*(whole[name] for name in names), whole.history.latest])


def across(firms):
    """One block of items for each firm, with the years across."""
    items = firms.drop("Sector", "Failed").unpivot(index=["Company", "Year"], variable_name="Item")
    return items.pivot("Year", index=["Company", "Item"]).sort("Company", maintain_order=True)


def test_items_down_and_years_across_give_the_same_ratios(firms, tmp_path):
    firms = firms.head(30).sort("Company", "Year")
    expected = ratios(firms).rename({"Company": "firm", "Year": "year"})
    assert_frame_equal(ratios(across(firms)).drop("sources"), expected)
    path = tmp_path / "across.csv"
    path.write_text("Statements 2025\n\n" + across(firms).write_csv(separator=";"))
    assert_frame_equal(ratios(path).drop("sources"), expected)
    with xlsxwriter.Workbook(tmp_path / "sheets.xlsx") as book:
        for (name,), block in across(firms).partition_by("Company", as_dict=True).items():
            block.drop("Company").write_excel(book, name)
    assert_frame_equal(ratios(tmp_path / "sheets.xlsx").drop("sources"), expected)


def test_items_in_a_pandas_index():
    table = pd.DataFrame({2022: [10, 20], 2021: [10, 10]}, index=["Total assets", "Revenue"])
    assert ratios(table)["asset_turnover_change"].tolist()[1] == 1


def test_firm_codes_keep_their_zeros(tmp_path):
    (path := tmp_path / "codes.csv").write_text("Firm ID,Total assets\n007,1\n7,2\n")
    assert ratios(path)["Firm ID"].to_list() == ["007", "7"]


def test_no_rows():
    assert ratios(pl.DataFrame(schema={"Year": int, "Total assets": float})).height == 0


def test_thousands_points_among_whole_amounts_are_never_taken_as_fractions():
    firm = {"total assets": "1.204", "total liabilities": 602, "net income": "(43)"}
    with pytest.raises(InputError, match=r"'1\.204' is ambiguous"):
        ratios(firm | {"sales": "840"})
    assert ratios(firm, decimal=",")["liabilities_to_assets"].to_list() == [0.5]
    small = {"total assets": "1.204", "total liabilities": "0.602", "sales": "2"}
    assert ratios(small)["liabilities_to_assets"].to_list() == [0.5]


def test_a_firm_keeps_its_past_whatever_its_spaces_and_case():
    names = ["Mock Mills", "MOCK\xa0mills ", "mock  Mills"]
    table = {"firm": names, "year": [2020, 2021, 2022], "assets": [1, 2, 8], "sales": [2, 2, 2]}
    assert ratios(table)["asset_turnover_change"].to_list()[1:] == [-1, -0.75]
