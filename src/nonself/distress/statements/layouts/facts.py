"""The SEC's company facts: every XBRL fact of one firm, from all of its filings."""

import datetime
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from nonself.checks.errors import InputError
from nonself.distress.statements.items import AMOUNTS, BALANCE, FLOWS, INCOME
from nonself.distress.statements.layouts.wide import Context
from nonself.distress.statements.parts import Line, StatementPart
from nonself.distress.statements.periods import Periods
from nonself.distress.statements.wording.dates import Period
from nonself.distress.statements.wording.headings import currency_code
from nonself.distress.statements.wording.naming import RANKS, LabelMeaning

_YEAR_DAYS = range(350, 381)
_PROXY = re.compile(r"14[AC]")  # its table of pay against net income is often in the wrong scale
# In US GAAP this is a total of the segment note, not of the balance sheet.
_MISLEADING = ("us-gaap:NoncurrentAssets",)


class _Fact(NamedTuple):
    filed: str
    end: datetime.date
    value: float
    currency: str
    form: str


def read_facts(document: Mapping[str, Any], context: Context) -> StatementPart:
    """The firm's fiscal years, with each amount as it was last filed."""
    try:
        tags = {
            f"{taxonomy}:{tag}": about["units"]
            for taxonomy, concepts in document["facts"].items()
            for tag, about in concepts.items()
        }
        local = context.names.meanings([tag.partition(":")[2] for tag in tags] + list(tags))
        found = {tag: local.get(tag.partition(":")[2]) or local.get(tag) for tag in tags}
        meanings = {
            tag: meaning
            for tag, meaning in found.items()
            if meaning and meaning.figure in AMOUNTS
            if meaning.rank < 0 or not (meaning.is_weak or tag in _MISLEADING)
        }
        facts = {tag: sorted(_annual(tags[tag], meanings[tag])) for tag in meanings}
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(
            f"{context.name} is not in the form of the SEC's company facts."
        ) from error
    # A foreign filer repeats its last year in dollars, for convenience.
    currencies = Counter(fact.currency for own in facts.values() for fact in own)
    currency = max(currencies, key=currencies.__getitem__, default="")
    facts = {tag: [fact for fact in own if fact.currency == currency] for tag, own in facts.items()}
    ends = _year_ends(facts, meanings)
    if not ends:
        raise InputError(f"{context.name} has no facts for a whole year, only quarters or none.")
    _drop_superseded_sales(facts, meanings)
    lines = []
    for tag, own in facts.items():
        lines.append(_line(tag, meanings[tag], own, ends, context))
        if meanings[tag].figure == "equity":
            # Equity is restated for more years than the rest of the balance sheet is.
            as_first_filed = meanings[tag]._replace(rank=meanings[tag].rank + RANKS)
            lines.append(_line(tag, as_first_filed, own[::-1], ends, context))
    periods = Periods.of([Period(end=end, months=12) for end in ends])
    firm = str(document.get("entityName") or document.get("cik") or "")
    return StatementPart(len(ends), lines, periods, place=context.place, firm=firm)


def _annual(units: Mapping[str, Any], meaning: LabelMeaning) -> Iterator[_Fact]:
    """A flow's facts that last a year, or a balance's that last no time at all."""
    for currency, facts in units.items():
        for fact in facts if currency_code(currency) else ():
            end, form = datetime.date.fromisoformat(fact["end"]), str(fact.get("form") or "")
            start = fact.get("start")
            is_year = start and (end - datetime.date.fromisoformat(start)).days in _YEAR_DAYS
            fits = is_year if meaning.figure in FLOWS else not start
            if fits and not _PROXY.search(form) and np.isfinite(value := float(fact["val"])):
                yield _Fact(str(fact.get("filed") or ""), end, value, currency, form)


def _year_ends(
    facts: dict[str, list[_Fact]], meanings: dict[str, LabelMeaning]
) -> list[datetime.date]:
    """The days on which a year of results ends. Some quarterly reports give twelve months too."""
    flows = [fact for tag, own in facts.items() if meanings[tag].figure in FLOWS for fact in own]
    counts = Counter(fact.end for fact in flows if not fact.form.startswith("10-Q"))
    ends: list[datetime.date] = []
    for end, _ in counts.most_common():
        if all(abs((end - other).days) > _YEAR_DAYS[0] // 2 for other in ends):
            ends.append(end)
    return sorted(ends)


def _drop_superseded_sales(
    facts: dict[str, list[_Fact]], meanings: dict[str, LabelMeaning]
) -> None:
    """Firms change their tag for sales, and restate the earlier years under the new one."""
    tags = [tag for tag in facts if meanings[tag].figure == "sales"]
    last = {fact.end: fact.filed for fact in sorted(one for tag in tags for one in facts[tag])}
    for tag in tags:
        facts[tag] = [fact for fact in facts[tag] if fact.filed == last[fact.end]]


def _line(
    tag: str, meaning: LabelMeaning, facts: list[_Fact], ends: list[datetime.date], context: Context
) -> Line:
    last = {fact.end: fact for fact in facts}
    own = [last.get(end) for end in ends]
    return Line(
        tag,
        meaning,
        np.array([fact.value if fact else np.nan for fact in own]),
        context.place,
        INCOME if meaning.figure in FLOWS else BALANCE,
        1.0,
        currency_code(facts[0].currency) if facts else 0,
        details=np.array([f"{one.form} filed {one.filed}" if one else "" for one in own], object),
    )
