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
        help="With no failures to learn from: whether low or high is risky in another column.",
        show_default=False,
    ),
]

_RECEPTORS_SHOWN = 5
_KINDS = {
    "immune": "ImmuneClassifier",
    "scorecard": "fuzzy scorecard",
    "one-class": "one-class detector",
}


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
    seed: options.Seed = options.SEED,
    jobs: options.Jobs = options.JOBS,
    json: options.Json = False,
) -> None:
    from nonself.cli.distress_source import account_json, mapping_files, read_mapping, read_whole
    from nonself.distress import EarlyWarning, RefittedScore
    from nonself.distress.models.labels import usual_label_column
    from nonself.workflows import models
    from nonself.workflows.outputs import check_outputs
    from nonself.workflows.source import Source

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
    source = Source(table, [*ids, *ignore, *categories], decimal, sheet)
    statements = read_whole(source, meanings, [*ids, *ignore], categories)
    label = label or usual_label_column(statements)
    if label is None and (rules or refit or failed or horizon):
        raise InputError("No column is named like 'failed': give the outcomes with --label.")
    with terminal.progress("Learning"), warnings.catch_warnings(action="ignore"):
        model.fit(statements, label)  # what it warns of is printed below
    models.save(model, output)

    remarks = {"leaks": getattr(model, "leaks_", []), "notes": getattr(model, "notes_", [])}
    if json:
        terminal.print_json(
            {"rows": statements.n_rows, "rows_learned": model.n_rows_, **account_json(statements)}
            | {"failures": round(model.failure_rate_ * model.n_rows_), "label": model.label_column_}
            | {"columns": model.features_.names, "kind": getattr(model, "kind_", "refitted")}
            | {"threshold": model.threshold_, "held_out": getattr(model, "held_out_", None)}
            | {"coefficients": getattr(model, "coefficients_", None), **remarks, "model": output}
        )
        return
    others = "Other columns" if refit is None else "Not used"
    account = statements.account(others)
    terminal.facts([("Rows read", statements.n_rows), *account, *_facts(model), ("Model", output)])
    _print_model(model)
    for heading, lines in (("Possible leak", remarks["leaks"]), ("Note", remarks["notes"])):
        for line in lines:
            terminal.say("", f"{heading}: {line}")


def _facts(model: Any) -> list[tuple[str, object]]:
    from nonself.distress.statements.statements import listed

    n_failed = round(model.failure_rate_ * model.n_rows_)
    label = model.classes_.tolist()[model.failed_class_]
    outcomes = "none: give a column with --label, if some firms failed"
    if model.label_column_ is not None:
        outcomes = f"{model.label_column_} = {label} in {n_failed:,} of {model.n_rows_:,} known"
    features, kind = model.features_, getattr(model, "kind_", None)
    columns = [terminal.count(len(features.figures), "ratio or change", "ratios and changes")]
    columns += [listed(features.others.names)] if features.others else []
    lines: list[tuple[str, object]] = [
        ("Outcomes", outcomes),
        ("Learned from", ", ".join(columns[not features.figures :])),
        ("Method", _KINDS[kind] if kind else f"{model.name}, refitted ({model.method_})"),
        ("Warns at", model.describe_threshold()),
    ]
    if held_out := getattr(model, "held_out_", None):
        missed, false_alarms = map(terminal.percent, list(held_out.values())[1:])
        lines += [
            ("Held-out firms", f"AUROC {held_out['auroc']:.3f}"),
            ("", f"{missed} of failures missed, {false_alarms} false alarms"),
            ("", "`nonself distress compare` tests it on later years, beside the classic scores"),
        ]
    return lines


def _print_model(model: Any) -> None:
    kind = getattr(model, "kind_", None)
    if kind is None:
        terminal.say()
        terminal.table(["variable", "weight (higher is riskier)"], model.coefficients_.items())
    elif kind == "scorecard":
        terminal.say("", *model.model_.rules.describe().splitlines())
    elif kind == "immune" and (receptors := model.model_.receptors_[:_RECEPTORS_SHOWN]):
        terminal.say("", "Combinations found most often:", *(f"  {one}" for one in receptors))
