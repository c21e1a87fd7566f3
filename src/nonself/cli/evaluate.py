"""`nonself evaluate`"""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any

from cyclopts import Parameter

from nonself.checks.errors import InputError
from nonself.cli import options, terminal

Normal = Annotated[
    tuple[str, ...],
    Parameter(
        metavar="VALUE",
        allow_leading_hyphen=True,
        help="The label of normal rows. Repeat it for more.",
    ),
]

_HEADER = ("detector", "AUROC", "average precision", "false alarms", "detected")
_FEWEST_NORMAL = 4


def evaluate(
    table: options.Table,
    /,
    *,
    label: options.Label = "label",
    normal: Normal = ("normal",),
    method: options.Method = "immune",
    sequence: options.Sequence = None,
    false_alarm_rate: options.FalseAlarmRate = None,
    output: options.Output = None,
    report: options.Report = None,
    save_model: options.SaveModel = None,
    ids: options.Ids = (),
    ignore: options.Ignore = (),
    categories: options.Categories = (),
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    seed: options.Seed = options.SEED,
    jobs: options.Jobs = options.JOBS,
    json: options.Json = False,
) -> None:
    from nonself.cli import facts, methods
    from nonself.cli.findings import Findings, written
    from nonself.workflows import models, tables
    from nonself.workflows.outputs import check_outputs
    from nonself.workflows.peers import ForestPeer, NeighbourPeer
    from nonself.workflows.source import STREAM, Source
    from nonself.workflows.streaming import write_batches

    check_outputs([table], report, save_model, table=output)
    rate = options.read_rate(false_alarm_rate)
    model = methods.build(method, sequence, false_alarm_rate=rate, random_state=seed)
    models.use_threads(model, jobs)
    source = Source(
        table, [label, *ids, *ignore, *categories, *filter(None, [sequence])], decimal, sheet
    )
    sample = source.sample(seed, 2 * models.rows_to_sample(rate))
    labels = tables.read_labels(sample.frame, label)
    train, test, is_abnormal = _split(labels, normal, seed)
    learned = models.learned_part(sample.frame, sequence, [label, *ids, *ignore], categories)

    name = type(model).__name__
    detectors = {name: model}
    if sequence is None:
        detectors["Isolation Forest"] = ForestPeer(rate, seed)
        detectors["Nearest neighbours"] = NeighbourPeer(rate, seed)
    results = {}
    with terminal.progress("Evaluating", len(detectors)) as advance:
        for title, detector in detectors.items():
            results[title] = _measure(detector.fit(learned[train]), learned[test], is_abnormal)
            advance(1)
    models.remember_ids(model, sample.frame, ids)
    model.detection_rate_ = results[name]["detection_rate"]
    if save_model is not None:
        models.save(model, save_model)
    rows = [
        (title, f"{auroc:.3f}", f"{precision:.3f}", *map(terminal.percent, rates))
        for title, (auroc, precision, *rates) in ((t, r.values()) for t, r in results.items())
    ]
    if output or report:
        findings = Findings(model, ids, 0, report)
        held_out = sample.frame[test], model.assess(learned[test])
        findings.gather(write_batches([held_out], output, text=source.text))
        findings.write_report(
            f"{source.name}, held-out rows", model_file=save_model, sections=_sections(rows, report)
        )

    roles = models.column_roles(model, sample.frame.columns)
    roles[tables.find_columns(sample.frame, [label])[0]] = "label"
    kinds = Counter(labels.gather(test[is_abnormal]).to_list())
    counts = {
        "rows": sample.n_rows,
        "unlabelled": labels.null_count(),
        "learned_from": len(train),
        "held_out_normal": int((~is_abnormal).sum()),
        "held_out_abnormal": int(is_abnormal.sum()),
        "abnormal_labels": dict(kinds.most_common()),
    }
    with terminal.aside(output == STREAM):
        if json:
            rest = {"false_alarm_rate": model.false_alarm_rate_, "results": results}
            files = {"output": output, "report": report, "model": save_model}
            terminal.print_json(counts | rest | {"columns": roles} | files)
            return
        tested = "{held_out_normal:,} normal and {held_out_abnormal:,} abnormal rows"
        terminal.facts(
            [
                ("Rows read", sample),
                *([("Without a label", f"{n:,}, left out")] if (n := labels.null_count()) else []),
                *facts.role_facts(roles),
                ("Learned from", f"{len(train):,} normal rows"),
                ("Held out", tested.format(**counts)),
                ("Taken as abnormal", terminal.tally(kinds)),
                facts.rate_fact(model),
                *written(scored_table=output, report=report, model=save_model),
            ]
        )
        terminal.say()
        terminal.table(_HEADER, rows)


def _split(labels: Any, normal: Sequence[str], seed: int) -> tuple[Any, Any, Any]:
    """Half of the normal rows to learn from, all other labelled rows, and which are abnormal."""
    import numpy as np

    from nonself.workflows.tables import label_key

    known = {label_key(text): text for text in labels.drop_nulls().unique(maintain_order=True)}
    for value in normal:
        if label_key(value) not in known:
            shown = ", ".join(map(repr, list(known.values())[:12])) or "none"
            raise InputError(
                f"No row has the label {value!r}. Give --normal one of the labels: {shown}."
            )
    wanted = [known[label_key(value)] for value in normal]
    is_normal = labels.is_in(wanted).fill_null(False).to_numpy()
    is_abnormal = labels.is_not_null().to_numpy() & ~is_normal
    if not is_abnormal.any():
        raise InputError("Every labelled row is normal: evaluate needs abnormal rows too.")
    if is_normal.sum() < _FEWEST_NORMAL:
        raise InputError(f"evaluate needs at least {_FEWEST_NORMAL} normal rows.")
    shuffled = np.random.default_rng(seed).permutation(np.flatnonzero(is_normal))
    train, held_out = np.array_split(shuffled, 2)
    test = np.union1d(held_out, np.flatnonzero(is_abnormal))
    return np.sort(train), test, is_abnormal[test]


def _measure(detector: Any, rows: Any, is_abnormal: Any) -> dict[str, float]:
    from sklearn.metrics import average_precision_score, roc_auc_score

    normality = detector.score_samples(rows)
    alarms = normality < detector.offset_
    return {
        "auroc": roc_auc_score(is_abnormal, -normality),
        "average_precision": average_precision_score(is_abnormal, -normality),
        "false_alarm_rate": alarms[~is_abnormal].mean(),
        "detection_rate": alarms[is_abnormal].mean(),
    }


def _sections(rows: Sequence[Sequence[str]], report: object) -> list[Any]:
    if report is None:
        return []
    from nonself.report.html import page

    note = "Each learned from the same half of the normal rows, and was tested on all other rows."
    return [page.section("Evaluation", page.table(_HEADER, rows), note=note)]
