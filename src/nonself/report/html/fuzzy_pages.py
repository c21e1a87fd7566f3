"""The reports of `nonself rules` and `nonself control`."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

from markupsafe import Markup

from nonself.base.reasons import spell
from nonself.fuzzy.inference.readings import Readings
from nonself.fuzzy.inference.rules import spell_number
from nonself.fuzzy.inference.system import FuzzySystem, system_of
from nonself.fuzzy.learning.learned import shown_terms, spell_formula, spell_term
from nonself.fuzzy.terms import FuzzyVariable
from nonself.report.fuzzy_curves import resting_inputs, steps, sweep, term_curves
from nonself.report.html import page
from nonself.report.html.charts import Series, chart
from nonself.report.html.fuzzy_readings import reading_facts, reading_sections

_MOST_CHARTS = 64
_MOST_RULES = 2000
_SIZE = (430, 210)


def write_rules_report(
    path: str | os.PathLike[str],
    model: Any,
    target: str,
    source: str,
    facts: Sequence[page.Fact],
    trade: Sequence[tuple[float, float]] = (),
    notes: Sequence[str] = (),
) -> None:
    """Learned rules, their terms and, if given, pairs of a rule count and the score it reaches."""
    system = system_of(model)
    rows = [
        (number, _sentence(rule, system), page.share(rule.support), page.share(rule.confidence))
        for number, rule in enumerate(model.rules_, start=1)
    ]
    reading = model.reading() if system else ["The first rule that matches a row decides."]
    blocks = [
        page.tiles(facts),
        page.notes(notes),
        page.section(
            "Rules",
            Markup('<div class="whole">{}</div>').format(
                page.table(("#", "Rule", "Support", "Confidence"), rows)
            ),
            page.paragraph(" ".join(reading)),
            note="Support is the share of rows that a rule covers, "
            "and confidence the share of those that it is right about.",
        ),
    ]
    if trade:
        counts, scores = zip(*trade, strict=True)
        curve = chart(
            [Series("", counts, scores, "joined")], x_label="rules", y_label=facts[0].label
        )
        note = "Each point is cross-validated, with another limit on the number of rules."
        blocks.append(page.section("What more rules buy", page.side_by_side(curve), note=note))
    if system and (variables := [v for v in system.inputs if shown_terms(v)]):
        meanings = [
            (v.name, name, spell_term(term), spell_number(v.default))
            for v in variables
            for name, term in shown_terms(v).items()
        ]
        header = ("Column", "Term", "Holds", "An empty cell counts as")
        blocks.append(_terms_section(variables, page.table(header, meanings, sortable=False)))
    page.write_page(path, f"Rules that predict {target}", source, *blocks)


def write_system_report(
    path: str | os.PathLike[str],
    system: FuzzySystem,
    source: str,
    readings: Readings | None = None,
    notes: Sequence[str] = (),
) -> None:
    """A controller's rules, terms and responses, and what it made of any readings."""
    rules = list(enumerate(map(str, system.rules[:_MOST_RULES]), start=1))
    names = [variable.name for variable in system.inputs]
    formulas = [
        (v.name, name, spell_formula(term.parameters[-1], term.parameters[:-1], names))
        for v in system.outputs
        if v.is_sugeno
        for name, term in v.terms.items()
    ]
    sets = [v for v in (*system.inputs, *system.outputs) if shown_terms(v) and not v.is_sugeno]
    tables = [page.table(("Output", "Term", "Value"), formulas[:_MOST_RULES])] if formulas else []
    counts = {"Inputs": system.inputs, "Outputs": system.outputs, "Rules": system.rules}
    facts = [page.Fact(label, f"{len(items):,}") for label, items in counts.items()]
    page.write_page(
        path,
        f"Fuzzy controller: {system.name}",
        source,
        page.tiles(reading_facts(readings) if readings else facts),
        page.notes(notes),
        *(reading_sections(readings) if readings else ()),
        page.section(
            "Control surface",
            page.side_by_side(*_responses(system)),
            note="Each output along each input, at five levels of another. "
            "Further inputs stay at their default or the middle of their range.",
        ),
        _terms_section(sets, *tables),
        page.section(
            "Rules",
            page.table(("#", "Rule"), rules),
            note=f"AND is {system.conjunction}, and OR is {system.disjunction}."
            + _only(_MOST_RULES, len(system.rules)),
        ),
    )


def _sentence(rule: Any, system: FuzzySystem | None) -> str:
    if system is None:
        return str(rule)
    return Markup("IF {} THEN <strong>{}</strong>").format(rule.premise, rule.conclusion)


def _only(most: int, count: int) -> str:
    return f" The first {most:,} of {count:,} are shown." if count > most else ""


def _terms_section(variables: Sequence[FuzzyVariable], *tables: Markup) -> Markup:
    charts = []
    for variable in variables[:_MOST_CHARTS]:
        x, curves = term_curves(variable)
        series = [Series(name, x, y) for name, y in curves.items()]
        charts.append(
            chart(series, title=variable.name, y_range=(0, 1), y_ticks=(0, 0.5, 1), size=_SIZE)
        )
    note = "How far each word holds, from 0 to 1." + _only(_MOST_CHARTS, len(variables))
    return page.section("Terms", page.side_by_side(*charts), *tables, note=note)


def _responses(system: FuzzySystem) -> Iterable[Markup]:
    inputs, resting = system.inputs, resting_inputs(system)
    outputs = system.outputs[:8]
    for at, variable in enumerate(inputs[: _MOST_CHARTS // len(outputs)]):
        axes, names = {at: steps(variable, 121)}, [""]
        if len(inputs) > 1:
            other = int(at == 0)
            axes[other] = steps(inputs[other], 5)
            names = [f"{inputs[other].name} {spell(level)}" for level in axes[other]]
        heights = sweep(system, resting, axes).reshape(len(axes[at]), len(names), -1)
        for output, lines in zip(outputs, heights.T, strict=False):
            series = [Series(name, axes[at], y) for name, y in zip(names, lines, strict=True)]
            yield chart(series, x_label=variable.name, y_label=output.name)
