"""`nonself rules`"""

from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter, validators

from nonself.checks.errors import InputError
from nonself.cli import options, terminal
from nonself.cli.control import Export

Target = Annotated[str, Parameter(metavar="COL", help="The column to predict.")]
Method = Annotated[
    Literal["fuzzy", "paper", "classifier-system"],
    Parameter(
        help="Fuzzy rules that add points, the competing bell rules of Mukhamediyeva and "
        "Niyozmatova, or a list of crisp rules from a learning classifier system."
    ),
]
Predict = Annotated[
    Literal["auto", "class", "number"],
    Parameter(
        help="What the target holds. auto takes text, or up to 20 whole numbers, as classes."
    ),
]
MaxRules = Annotated[int, Parameter(validator=validators.Number(gte=1), help="The most rules.")]
MaxConditions = Annotated[
    int | None,
    Parameter(validator=validators.Number(gte=1), help="The most conditions in a rule (4)."),
]
Terms = Annotated[
    int | None,
    Parameter(validator=validators.Number(gte=2, lte=5), help="Terms for each column (3)."),
]
Linear = Annotated[
    bool, Parameter(help="For a number: give each rule a linear formula.", show_default=False)
]
Balanced = Annotated[
    bool, Parameter(help="Give each class the same weight, however rare.", show_default=False)
]
Folds = Annotated[
    int | None,
    Parameter(
        validator=validators.Number(gte=0, lte=100),
        help="Folds of cross-validation, or 0 for none (10, or 3 above 5,000 rows).",
    ),
]
TradeOff = Annotated[
    bool, Parameter(help="Also cross-validate with fewer rules allowed.", show_default=False)
]

_RULE_LIMITS = (1, 2, 4, 8, 16, 32, 64, 128)
_MEASURES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Mean recall of the classes",
    "auroc": "AUROC",
    "r2": "R squared",
    "rmse": "Root mean square error",
}


def rules(
    table: options.Table,
    /,
    *,
    target: Target,
    output: options.ModelOutput = None,
    report: options.Report = None,
    export: Export = None,
    method: Method = "fuzzy",
    predict: Predict = "auto",
    max_rules: MaxRules = 16,
    max_conditions: MaxConditions = None,
    terms: Terms = None,
    linear: Linear = False,
    balanced: Balanced = False,
    folds: Folds = None,
    trade_off: TradeOff = False,
    ids: options.Ids = (),
    ignore: options.Ignore = (),
    categories: options.Categories = (),
    numbers: options.Numbers = (),
    decimal: options.Decimal = None,
    separator: options.Separator = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    seed: options.Seed = options.SEED,
    json: options.Json = False,
) -> None:
    from nonself.cli import facts
    from nonself.cli.findings import written
    from nonself.workflows import Source, cross_validate
    from nonself.workflows.outputs import check_outputs
    from nonself.workflows.progress import note, recording

    check_outputs([table], output, report, export)
    _check_options(method, export, folds, trade_off)
    settings = {
        "--max-rules": ("max_rules", max_rules),
        "--max-conditions": ("max_conditions", max_conditions),
        "--terms": ("n_terms", terms),
        "--linear": ("order", 1 if linear else None),
        "--balanced": ("class_weight", "balanced" if balanced else None),
        "--seed": ("random_state", seed),
    }
    source = Source(table, (), decimal, sheet, None, separator, encoding)
    with recording() as notes:
        done = cross_validate(
            source,
            partial(_build, method, settings),
            target,
            roles=options.read_roles(ids, ignore, categories, numbers),
            predict=predict,
            folds=folds,
            fewer_rules=[n for n in _RULE_LIMITS if n < max_rules and trade_off],
            seed=seed,
        )
        model, scores, guess, trials = done.model, done.scores, done.guess, done.trials
        if export:
            from nonself.fuzzy import write_system

            write_system(model.system_, export, on_note=note)
    if output:
        model.save(output)
    if report:
        _write_report(report, done, source.name, notes)
    if json:
        terminal.print_json(
            {"rows": done.sample.n_rows, "rows_used": done.n_used, "target": done.target}
            | {"columns": done.roles, "kind": type(model).__name__}
            | {"rules": list(map(str, model.rules_)), "folds": done.folds, **scores}
            | {"without_rules": guess, "model": output, "report": report, "export": export}
            | {"trade_off": [trial.as_json() for trial in trials] if trade_off else None}
        )
        return
    terminal.say(*model.describe().split("\n"), "")
    n_empty = done.sample.frame.height - done.n_used
    kind = "a number" if done.is_number else terminal.count(len(model.classes_), "class", "classes")
    terminal.facts(
        [
            ("Rows read", done.sample),
            *([("Left out", f"{n_empty:,} with an empty target")] if n_empty else []),
            ("Target", f"{done.target} ({kind})"),
            *facts.role_facts(done.roles),
            *([("Cross-validation", f"{done.folds} folds")] if done.folds else []),
            *((_MEASURES[key], " ".join(_compare(key, scores, guess))) for key in scores),
            *written(model=output, report=report, exported=export),
        ]
    )
    if trade_off:
        terminal.say()
        terminal.table(
            ("Rules allowed", "Mean rules used", *(_MEASURES[key] for key in scores)),
            [(t.limit, t.n_rules, *(_amount(*pair) for pair in t.scores.items())) for t in trials],
        )


def _check_options(method: str, export: Path | None, folds: int | None, trade_off: bool) -> None:
    if export and method == "classifier-system":
        raise InputError("--export needs fuzzy rules, not --method classifier-system.")
    if export and export.suffix.lower() not in (".fis", ".fcl"):
        raise InputError(f"Cannot write {export}: name it .fis or .fcl.")
    if folds == 1 or (trade_off and folds == 0):
        raise InputError("Cross-validation needs --folds 2 or more.")


def _build(method: str, settings: dict[str, tuple[str, Any]], is_number: bool) -> Any:
    """The model for `--method`. `settings` gives each option's parameter and value."""
    from nonself import classifiers, fuzzy

    model: Any
    if method != "classifier-system":
        kind = fuzzy.FuzzyRuleRegressor if is_number else fuzzy.FuzzyRuleClassifier
        model = kind(scheme="paper" if method == "paper" else "additive")
    elif is_number:
        raise InputError("--method classifier-system predicts classes, but the target is a number.")
    else:
        model = classifiers.ClassifierSystem()
    for option, (name, value) in settings.items():
        if value is not None:
            if name not in model.get_params():
                job = f"--method {method} and a target of {'numbers' if is_number else 'classes'}"
                raise InputError(f"{option} has no use with {job}.")
            model.set_params(**{name: value})
    return model


def _amount(key: str, score: float) -> str:
    return f"{score:.1%}" if key.endswith("accuracy") else terminal.spell(score)


def _compare(key: str, scores: dict[str, float], guess: dict[str, float]) -> list[str]:
    """A score, and what always giving the commonest class or the mean would reach."""
    beside = [f"({_amount(key, guess[key])} with no rules)"] if key in guess else []
    return [_amount(key, scores[key]), *beside]


def _write_report(path: Path, done: Any, source: str, notes: list[str]) -> None:
    from nonself.report import Fact
    from nonself.report.html.fuzzy_pages import write_rules_report

    facts = []
    for key in done.scores:
        amount, *beside = _compare(key, done.scores, done.guess)
        facts.append(Fact(_MEASURES[key], amount, " ".join([f"over {done.folds} folds", *beside])))
    facts += [Fact("Rules", str(len(done.model.rules_))), Fact("Rows", f"{done.n_used:,}")]
    trade = [(trial.n_rules, next(iter(trial.scores.values()))) for trial in done.trials]
    trade = trade if len(trade) > 1 else []
    write_rules_report(path, done.model, done.target, source, facts, trade, notes)
