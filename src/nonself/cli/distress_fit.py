"""`nonself distress fit`"""

import warnings
from typing import Annotated, Any

from cyclopts import Parameter

from nonself.checks.errors import InputError
from nonself.cli import distress_options as own
from nonself.cli import options, terminal

Rules = Annotated[
    bool, Parameter(help="Learn a scorecard of at most 12 fuzzy rules.", show_default=False)
]
Refit = Annotated[
    str | None,
    Parameter(
        metavar="SCORE",
        help="Refit a classic score instead: altman_z, altman_z_prime, altman_z_double_prime, "
        "emerging_market, ohlson, zmijewski, zavgren or zeta.",
    ),
]
FalseAlarms = Annotated[
    str | None, Parameter(metavar="RATE", help="Warn of at most this share of sound firms.")
]
Missed = Annotated[
    str | None, Parameter(metavar="RATE", help="Miss at most this share of the failures.")
]
MissingAsEvidence = Annotated[
    bool, Parameter(help="Let an empty cell count for or against a firm.", show_default=False)
]
Risky = Annotated[
    tuple[str, ...],
    Parameter(
        metavar="COL=SIDE",
        help="Whether low or high is risky in a column of your own.",
        show_default=False,
    ),
]


def fit(
    table: options.Table,
    /,
    *,
    output: options.RequiredModelOutput,
    label: own.Label = None,
    failed: own.Failed = None,
    horizon: own.Horizon = None,
    rules: Rules = False,
    refit: Refit = None,
    base_rate: own.BaseRate = None,
    cost: own.Cost = None,
    max_false_alarm_rate: FalseAlarms = None,
    max_missed_rate: Missed = None,
    missing_as_evidence: MissingAsEvidence = False,
    risky: Risky = (),
    mapping: own.Map = (),
    firm: own.Firm = None,
    year: own.Year = None,
    ids: options.Ids = (),
    ignore: options.Ignore = (),
    categories: options.Categories = (),
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    separator: options.Separator = None,
    encoding: options.Encoding = None,
    seed: options.Seed = options.SEED,
    jobs: options.Jobs = options.JOBS,
    json: options.Json = False,
) -> None:
    from nonself.distress import EarlyWarning, RefittedScore
    from nonself.workflows import Source, firms, models
    from nonself.workflows.outputs import check_outputs
    from nonself.workflows.statements import account_json, mapping_files, read_mapping

    check_outputs([table, *mapping_files(mapping)], output)
    meanings = read_mapping(mapping, firm, year, ignore)
    settings: dict[str, Any] = {
        "mapping": meanings,
        "failed": failed,
        "horizon": horizon,
        "base_rate": options.read_share(base_rate, "--base-rate"),
        "cost": cost,
        "max_false_alarm_rate": options.read_share(max_false_alarm_rate, "--max-false-alarm-rate"),
        "max_missed_rate": options.read_share(max_missed_rate, "--max-missed-rate"),
        "random_state": seed,
    }
    model: Any
    if refit is None:
        sides = {name: side for name, _, side in (pair.rpartition("=") for pair in risky)}
        settings |= {"missing_as_evidence": missing_as_evidence, "risky": sides or None}
        model = EarlyWarning(rules=rules, n_jobs=jobs, **settings)
    elif rules or missing_as_evidence or risky:
        raise InputError("--refit takes none of --rules, --missing-as-evidence and --risky.")
    else:
        model = RefittedScore(refit.replace("-", "_").casefold(), **settings)
    without = [*ids, *ignore]
    statements, label = firms.read_labelled(
        Source(table, [*without, *categories], decimal, sheet, None, separator, encoding),
        meanings,
        label,
        without=without,
        categories=categories,
        is_needed=bool(rules or refit or failed or horizon),
    )
    with terminal.progress("Learning"), warnings.catch_warnings(action="ignore"):
        model.fit(statements, label)  # what it warns of is printed below
    models.save(model, output)

    coefficients = None if refit is None else model.coefficients_
    if json:
        terminal.print_json(
            {"rows": statements.n_rows, "rows_learned": model.n_rows_, **account_json(statements)}
            | {"failures": model.n_failed_, "label": model.label_column_}
            | {"columns": model.features_.names, "kind": model.kind_}
            | {"threshold": model.threshold_, "held_out": model.held_out_}
            | {"coefficients": coefficients, "leaks": model.leaks_, "notes": model.notes_}
            | {"model": output}
        )
        return
    account = statements.account("Other columns" if refit is None else "Not used")
    terminal.facts([("Rows read", statements.n_rows), *account, *_facts(model), ("Model", output)])
    if coefficients:
        terminal.say()
        terminal.table(["variable", "weight (higher is riskier)"], coefficients.items())
    if lines := model.model_.describe():
        terminal.say("", *lines)
    for heading, lines in (("Possible leak", model.leaks_), ("Note", model.notes_)):
        for line in lines:
            terminal.say("", f"{heading}: {line}")


def _facts(model: Any) -> list[tuple[str, object]]:
    from nonself.distress.statements.statements import listed

    outcomes = "none: give a column with --label, if some firms failed"
    if model.label_column_ is not None:
        outcomes = (
            f"{model.n_failed_:,} failures in {model.n_rows_:,} rows, by {model.label_column_}"
        )
    features = model.features_
    columns = [terminal.count(len(features.figures), "ratio or change", "ratios and changes")]
    columns += [listed(features.labels[len(features.figures) :])] if features.others else []
    lines: list[tuple[str, object]] = [
        ("Outcomes", outcomes),
        ("Learned from", ", ".join(columns[not features.figures :])),
        ("Method", model.model_.title),
        ("Warns at", model.describe_threshold()),
    ]
    if held_out := model.held_out_:
        missed, false_alarms = map(terminal.percent, list(held_out.values())[1:])
        lines += [
            ("Held-out firms", f"AUROC {held_out['auroc']:.3f}"),
            ("", f"{missed} of failures missed, {false_alarms} false alarms"),
            ("", "`nonself distress validate` and `compare` test it on later years"),
        ]
    return lines
