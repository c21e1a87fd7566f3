"""Blocks that show a model of firms itself."""

from collections.abc import Iterable, Sequence

import numpy as np
from markupsafe import Markup

from nonself.distress.models.risk_model import RiskModel
from nonself.distress.models.scorecard import LACKING, RuleCard
from nonself.distress.statements.items import words
from nonself.fuzzy.learning.rule_model import shown_terms, spell_term
from nonself.report.html import page
from nonself.report.html.charts import Series, chart

_DRAWN = 6
_STEPS = 41
_REACH = 1.5  # how far past the sound firms' quartiles a curve is drawn, in their own range


def fact_table(facts: Iterable[tuple[str, str]]) -> Markup:
    """Headings with their words. A blank heading goes on with the one above."""
    return page.render("facts.html", facts=list(facts))


def cautions(lines: Sequence[str]) -> Markup:
    """What the terminal warned of. Past the first few, the lines fold away."""
    return page.render("cautions.html", lines=lines) if lines else Markup()


def scorecard(model: RiskModel) -> list[Markup]:
    """The rules with their points, what each term means, and what the points come to."""
    if not isinstance(card := model.model_, RuleCard):
        return []
    rules = page.table(["Rule"], [[words(str(rule))] for rule in card.rules.rules_], sortable=False)
    terms = [
        [words(variable.name), name, spell_term(term)]
        for variable in card.rules.system_.inputs
        for name, term in shown_terms(variable).items()
    ]
    points = np.arange(0, 101, 20)
    chances = map(page.share, model.chance(card.constant + card.slope * points))
    scale = page.table(["Points", "Probability"], zip(points, chances, strict=True), sortable=False)
    reading = " ".join(card.rules.reading())
    if card.teacher:
        reading += f" {LACKING}"
    meanings = page.table(["Figure", "Term", "How far it holds"], terms, sortable=False)
    return [
        page.section("The scorecard, in points of risk", rules, note=reading),
        page.side_by_side(page.section("Its terms", meanings), page.section("Its points", scale)),
    ]


def responses(model: RiskModel, labels: Iterable[str]) -> Markup:
    """How the probability of the middle sound firm moves with the first few of these inputs."""
    features, charts = model.features_, []
    low, usual, high = model.sound_range_
    places = [features.labels.index(label) for label in labels]
    for at in [at for at in places if features.categories[at] is None and low[at] < high[at]][
        :_DRAWN
    ]:
        reach = _REACH * (high[at] - low[at])
        start = max(low[at] - reach, 0) if low[at] >= 0 else low[at] - reach
        values = np.tile(usual, (_STEPS, 1))
        values[:, at] = np.linspace(start, high[at] + reach, _STEPS)
        line = Series("", values[:, at], model.chance(model.evidence(values)))
        label = features.labels[at]
        charts.append(
            chart(
                [line], x_label=label, y_label="probability", y_format=page.percent, size=(400, 220)
            )
        )
    return page.side_by_side(*charts)
