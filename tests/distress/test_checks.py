import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from nonself.distress import ratios, scores
from nonself.distress.scoring.tracing import trace
from nonself.distress.statements.statements import Statements

SOUND = {
    "total assets": 1000,
    "current assets": 400,
    "current liabilities": 300,
    "total liabilities": 600,
    "equity": 400,
    "retained earnings": 100,
    "EBIT": 100,
    "sales": 1200,
    "net income": 60,
    "market value": 700,
}
NAN = np.nan


def scored(**changes):
    row = SOUND | {name.replace("_", " "): value for name, value in changes.items()}
    return scores({n: v for n, v in row.items() if v is not None}).row(0, named=True)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"total_liabilities": 60, "current_liabilities": 30}, "assets do not equal liabilities"),
        ({"equity": 300}, "assets do not equal liabilities"),
        ({"total_assets": 10_000}, "assets do not equal liabilities"),
        ({"equity": None, "total_liabilities_and_equity": 900}, "two sides"),
        ({"total_liabilities": None, "non_current_liabilities": 500}, "assets do not equal"),
        ({"current_assets": 4000}, "current assets is above total assets"),
        ({"current_liabilities": 700}, "current liabilities is above total liabilities"),
        ({"total_liabilities": None, "equity": 900}, "current liabilities is above total"),
        ({"inventory": 500}, "inventory is above current assets"),
        ({"current_assets": 0, "current_liabilities": 0}, "both 0"),
        ({"sales": 1.2, "EBIT": 0.1, "net_income": 0.06}, "results seem to be in another unit"),
        ({"sales": 1.2e6, "EBIT": 1e5, "net_income": 6e4}, "results seem to be in another unit"),
        ({"sales": None, "EBIT": 1e5, "net_income": 6e4}, "results seem to be in another unit"),
        ({"market_value": 700_000}, "market value seems to be in another unit"),
        ({"market_value": 0.7}, "market value seems to be in another unit"),
        ({"market_value": None, "market_value_(EUR)": 700, "total_assets_(USD)": 1000}, "in EUR"),
    ],
)
def test_a_figure_that_fails_a_check_gets_no_score(changes, reason):
    if "total_assets_(USD)" in changes:
        changes = changes | {"total_assets": None}
    row = scored(**changes)
    assert row["altman_z"] is None
    assert reason in row["altman_z_zone"] + row["altman_z_double_prime_zone"]
    assert reason in row["checks"]


def test_sound_statements_and_failing_firms_pass():
    assert scored()["checks"] == scored(equity=405)["checks"] == ""
    insolvent = scored(total_liabilities=1500, equity=-500, market_value=0.5)
    assert (insolvent["checks"], insolvent["altman_z_zone"]) == ("", "distress")
    assert scored(sales=1, EBIT=-300, net_income=-300)["checks"] == ""


def test_only_the_scores_that_need_the_figure_are_withheld():
    row = scored(market_value=7e5)
    assert row["altman_z_double_prime"] == scored()["altman_z_double_prime"]


def test_confirmed_totals_convict_the_third_figure():
    witnesses = {"total_liabilities_and_equity": 1000, "non_current_liabilities": 300}
    row = scored(equity=40, **witnesses)
    assert row["altman_z_prime"] == scored()["altman_z_prime"]
    assert "equity is taken as their difference" in row["checks"]
    assert scored(total_liabilities=500, **witnesses)["zmijewski"] is None


@pytest.mark.parametrize(
    ("items", "liabilities", "equity"),
    [
        ({"Stockholders' equity": 350, "Minority interest": 50}, 600, 400),
        ({"Total equity": 400, "Minority interest": 50}, 600, 400),
        ({"Total equity": 350, "Minority interest": 50, "Total liabilities": 600}, 600, 400),
        ({"Common equity": 350, "Minority interest": 50, "Total liabilities": 650}, 650, 350),
        ({"Total equity": 300, "Redeemable noncontrolling interest": 100}, 600, 300),
        ({"Total equity": -100, "Temporary equity": 500, "Total liabilities": 600}, 600, -100),
        ({"Stockholders' deficit": 100}, 1100, -100),
    ],
)
def test_minority_interests(items, liabilities, equity):
    found = Statements({"Total assets": 1000} | items)
    assert (*found["total_liabilities"], *found["equity"]) == (liabilities, equity)
    assert not found.findings.all


def test_a_loss_is_negative_however_it_is_written():
    for loss, deficit in ((50, 200), (-50, -200)):
        found = Statements({"Net loss": loss, "Accumulated deficit": deficit})
        assert (*found["net_income"], *found["retained_earnings"]) == (-50, -200)


@pytest.mark.parametrize("names", [("Liabilities", "Total Liabilities"), ("TL", "Liabilities")])
def test_of_two_lines_the_one_that_balances_is_chosen(names):
    row = {"total assets": 1000, "current assets": 300, "current liabilities": 300, "equity": 50}
    row |= {"retained earnings": 0, "EBIT": 20} | dict(zip(names, (10, 950), strict=True))
    found = scores(row).row(0, named=True)
    assert found["altman_z_double_prime"] == pytest.approx(0.19, abs=0.005)
    assert found["altman_z_double_prime_zone"] == "distress"
    assert f"total liabilities: {names[1]}" in found["sources"]


def test_another_name_fills_a_blank_only_if_it_is_the_same_thing():
    table = {"Revenues": [9, 8, NAN], "SalesRevenueNet": [9, NAN, 7], "Assets": [5, 5, 5]}
    table |= {"Net Receivables": [2, 2, NAN], "Accounts Receivable": [0.1, 0.2, 0.1]}
    found = Statements(table)
    assert_allclose([found["sales"], found["receivables"]], [[9, 8, 7], [2, 2, NAN]])


def test_goods_and_services_make_up_sales_that_are_not_given():
    table = {
        "Revenues": [9, NAN],
        "SalesRevenueGoodsNet": [5, 6],
        "SalesRevenueServicesNet": [3, 4],
    }
    assert Statements(table)["sales"].tolist() == [9, 10]


def test_interest_payable_is_no_expense():
    table = {"item": ["InterestPayable", "EBIT", "InterestExpense"], "2024": [2, 100, 80]}
    assert ratios(table)["interest_cover"].to_list() == [1.25]


def test_net_interest_income_is_no_expense():
    table = {"Cost of Revenue": [-5, -5], "EBIT": [9, 9], "Interest Expense, Net": [-3, 3]}
    assert ratios(table)["interest_cover"].to_list() == [3, None]


def test_supplied_ratios_are_checked_against_the_items():
    table = {"current assets": [150, 200, None], "current liabilities": [100, 100, None]}
    found = ratios(table | {"Current Ratio": [150, 200, 120]})
    assert found["current_ratio"].to_list() == [1.5, 2, 1.2]
    found = ratios(table | {"Current Ratio": [1.5, 3, 0]})
    assert found["current_ratio"].to_list() == [1.5, 2, None]
    assert ["disagrees" in text for text in found["checks"]] == [False, True, False]


def test_stated_units_are_converted():
    table = {"Total assets ($000)": 1e6, "Net income ($m)": -300, "Market cap (USD bn)": 2}
    found = Statements(table)
    assert (*found["return_on_assets"], *found["market_value_to_assets"]) == (-0.3, 2)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"assets": [1, 1100, 1200]}, "unit seems to change"),
        ({"currency": ["EUR", "USD", "USD"]}, "currency"),
    ],
)
def test_years_in_another_measure_are_not_compared(change, reason):
    table = {"year": [2021, 2022, 2023], "assets": [10, 11, 12]} | change
    found = Statements(table | {"sales": table["assets"]})
    assert_allclose(found["sales_growth"], [NAN, NAN, 1 / 11])
    assert found.failed(["sales_growth"]).tolist() == [False, True, False]
    assert reason in found.checks.array()[1]


def test_an_implausible_year_is_blank_and_not_the_firms_last():
    found = Statements({"firm": ["A"] * 4, "year": [2017, 2052, 2018, 1215], "assets": [1] * 4})
    assert_allclose(found.years, [2017, NAN, 2018, NAN])
    assert found.history.latest.tolist() == [False, False, True, False]
    assert "2052 is not plausible" in found.checks.array()[1]


def test_years_of_52_weeks_follow_each_other():
    ends = ["2022-01-01", "2022-12-31", "2023-12-30"]
    found = ratios({"period end": ends, "assets": [1000] * 3, "net income": [10, -100, -200]})
    assert found["year"].to_list() == [2021, 2022, 2023]
    assert found["return_on_assets_change"].to_list() == pytest.approx([None, -0.11, -0.1])


def test_a_blank_year_follows_the_firms_own_count():
    ends = ["2021-01-30", "2022-01-29", "2023-01-28"]
    found = Statements({"Fiscal year": [2020, 2021, None], "Period ending": ends, "TA": [1] * 3})
    assert found.years.tolist() == [2020, 2021, 2022]


@pytest.mark.parametrize("quarter", ["Q1", "Q4"])
def test_a_lone_quarter_is_refused_beside_a_year(quarter):
    rows = [
        SOUND | {"firm": "A", "year": 2024, "fiscal period": quarter, "EBIT": 25, "sales": 300},
        SOUND | {"firm": "B", "year": 2024, "fiscal period": "FY"},
    ]
    zones = scores(rows)["altman_z_prime_zone"]
    assert zones[0].startswith("undefined: the period is not a year")
    assert zones[1] == "grey"


DATES = [f"{year}-{day}" for year in (2022, 2023) for day in ("03-31", "06-30", "09-30", "12-31")]
QUARTERS = [f"Q{quarter} {year}" for year in (2022, 2023) for quarter in (1, 2, 3, 4)]
SALES = [20, 21, 22, 23, 24, 25, 26, 27]


@pytest.mark.parametrize("periods", [DATES, QUARTERS])
def test_quarters_become_twelve_months(periods):
    table = pl.DataFrame({"period": periods, "sales": SALES, "total assets": [100] * 8})
    found = Statements(table[::-1])
    assert_allclose(found["sales"][::-1], [NAN, NAN, NAN, 86, 90, 94, 98, 102])
    assert_allclose(found["previous_sales"], [86, *[NAN] * 7])
    assert found.history.latest.tolist() == [True] + [False] * 7
    across = table.drop("period").transpose(include_header=True, column_names=periods)
    found = Statements(across)
    assert (found.years.tolist(), found["sales"].tolist()) == ([2022, 2023], [86, 102])
    assert np.isnan(Statements(table.filter(sales=20).vstack(table[2:5]))["sales"]).all()


@pytest.mark.parametrize("sales", [[20, 41, 63, 86], [20, 21, 22, 86]])
def test_cumulative_quarters_are_refused(sales):
    assert np.isnan(Statements({"date": DATES[:4], "sales": sales})["sales"]).all()


def test_a_quarter_after_years_is_refused():
    found = Statements({"date": [DATES[3], DATES[7], "2024-03-31"], "sales": [86, 102, 28]})
    assert_allclose(found["sales"], [86, 102, NAN])
    assert found.history.latest.tolist() == [False, True, False]


def test_quarters_below_years_are_not_mixed_in(tmp_path):
    (path := tmp_path / "quarters_below_years.csv").write_text(
        "Report Date,2022-03-31,2023-03-31\nInterest,50,50\nProfit before tax,-200,-200\n"
        "Report Date,2023-06-30,2023-09-30\nOperating Profit,100,100\n"
    )
    assert ratios(path)["interest_cover"].to_list() == [-3, -3]


def test_the_trace_says_where_each_item_is_from_and_why_it_is_withheld():
    table = {"Year": 2023, "Assets": 1000, "TL": 600, "Market cap": 7e5}
    assert trace(table).drop("Year").rows() == [
        ("total assets", 1000, 1000, "Assets", ""),
        ("total liabilities", 600, 600, "TL", ""),
        ("equity", 400, None, "total assets - total liabilities", ""),
        ("market value", None, 7e5, "Market cap", "the market value seems to be in another unit"),
    ]


def test_no_slip_in_one_total_gives_a_wrong_score_in_silence():
    """A figure is mistyped by a factor, in statements that balance."""
    rng = np.random.default_rng(0)
    assets = rng.lognormal(8, 2, 2000)
    owed = assets * rng.uniform(0.2, 0.9, 2000)
    true = {"total assets": assets, "total liabilities": owed, "equity": assets - owed}
    rest = {"current assets": assets / 3, "current liabilities": owed / 2, "net income": assets / 9}
    slips = rng.integers(0, 4, 2000)
    factors = rng.choice([1e-3, 0.1, 0.5, 2, 10, 1e3], 2000)
    typed = {n: np.where(slips == at, v * factors, v) for at, (n, v) in enumerate(true.items())}
    found, right = scores(typed | rest), scores(true | rest)
    assert (found["checks"] != "").to_list() == (slips < 3).tolist()
    assert_allclose(found["zmijewski"], np.where(slips < 3, NAN, right["zmijewski"]))


def test_other_items_leave_the_earlier_years_as_they_were():
    found = Statements({"year": [2022, 2023], "sales": [10, 20], "assets": [5, 5]})
    changed = found.with_items({"sales": found["sales"] * 2})
    assert (changed["sales_growth"][1], found["sales_growth"][1]) == (3, 1)
