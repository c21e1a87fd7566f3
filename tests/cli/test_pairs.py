"""Every two options of a general command together end in a result."""

import inspect
import itertools
import random
from importlib import import_module
from pathlib import Path

import numpy as np
import polars as pl
import pytest

pytestmark = pytest.mark.usefixtures("small_forest")

# For each parameter, ways to give it that work by themselves. A cluster has tests of its own.
OPTIONS = {
    "output": ["-o out.csv", "-o out.xlsx", "-o out.parquet", "-o -"],
    "report": ["--report out.html"],
    "save_model": ["--save-model out.nonself"],
    "brief": ["--brief"],
    "top": ["--top 0", "--top 500"],
    "false_alarm_rate": ["--false-alarm-rate 5%"],
    "suspect_share": ["--suspect-share 10%"],
    "base_rate": ["--base-rate 3%", "--base-rate 0 --detection-rate 1"],
    "method": ["--method positive"],
    "split": ["--split time", "--split random"],
    "ids": ["--id spare"],
    "ignore": ["--ignore spare"],
    "categories": ["--category kind"],
    "numbers": ["--number kind"],
    "day_first": ["--month-first"],
    "time": ["--time step"],
    "in_order": ["--in-order"],
    "entity": ["--entity kind"],
    "incidents": ["--incidents out.tsv"],
    "false_incidents": ["--false-incidents 9/week"],
    "carry_on": ["--carry-on"],
    "decimal": ["--decimal ."],
    "separator": ["--separator ,"],
    "encoding": ["--encoding utf-8"],
    "seed": ["--seed 7"],
    "jobs": ["--jobs 2"],
    "json": ["--json"],
    "forget": ["--forget leak"],
}
ELSEWHERE = {"table", "model_file", "scheduler", "sheet", "sequence", "label", "normal", "name"}
NEEDS = [("false_incidents", {"time"}), ("carry_on", {"time"})]
NEEDS += [("incidents", {"time", "in_order", "entity"})]
EXCLUDES = [("time", "in_order"), ("false_incidents", "false_alarm_rate")]
EXCLUDES += [("method", name) for name in ("suspect_share", "time", "in_order", "entity")]
EXCLUDES += [("split", "time"), ("split", "in_order")]
COMMANDS = {
    "fit": "fit rows.csv -o out.nonself --ignore label",
    "score": "score model.nonself rows.csv",
    "scan": "scan rows.csv --ignore label",
    "teach": "teach model.nonself rows.csv -o out.nonself",
    "update": "update model.nonself rows.csv -o out.nonself",
    "evaluate": "evaluate rows.csv",
}


def can_run(chosen):
    """Whether no option lacks another that it needs, or meets one that it excludes."""
    lacks = any(name in chosen and not others & chosen for name, others in NEEDS)
    return not lacks and not any(set(pair) <= chosen for pair in EXCLUDES)


def cover_pairs(ways, rng, given):
    """Few command lines, in which each two options stand together, and each without the other."""
    lines = [{name: rng.choice(["", *ways[name]]) for name in ways} for _ in range(1_500)]
    lines = [line for line in lines if can_run({*given, *filter(line.get, line)})]
    pairs = [set(itertools.combinations(line.items(), 2)) for line in lines]
    wanted = set().union(*pairs)
    while wanted:
        best = max(range(len(lines)), key=lambda at: len(pairs[at] & wanted))
        wanted -= pairs[best]
        yield " ".join(lines[best].values()).split()


@pytest.mark.parametrize(
    ("command", "is_log"), [*((name, False) for name in COMMANDS), ("score", True), ("teach", True)]
)
@pytest.mark.thorough(every=3)
def test_options_in_pairs(run, command, is_log):
    rng = np.random.default_rng(0)
    is_leak = np.arange(160) % 40 == 39
    rows = pl.DataFrame(rng.normal(size=(160, 3)) + 9 * is_leak[:, None], ["a", "b", "spare"])
    labels = np.where(is_leak, "leak", "normal")
    rows = rows.with_columns(step=np.datetime64("2024-01-01") + np.arange(160))
    rows.with_columns(kind=rng.integers(3, size=160), label=labels).write_csv("rows.csv")
    rows.with_columns(kind=0, label=labels).filter(is_leak).write_csv("leaks.csv")
    pl.read_csv("rows.csv").filter(~is_leak).drop("label", "spare").write_csv("normal.csv")
    timing = ["--time", "step", "--entity", "kind"] if is_log else []
    run("fit", "normal.csv", "-o", "model.nonself", *timing)
    run("teach", "model.nonself", "leaks.csv")

    function = getattr(import_module(f"nonself.cli.{command}"), command)
    names = set(inspect.signature(function).parameters) - ELSEWHERE - {"detection_rate"}
    names -= {"output"} if " -o " in COMMANDS[command] else set()
    ways = {name: OPTIONS[name] for name in sorted(names)}
    if command == "teach":
        ways["incidents"] = ["--incident 1 --as burst"]
    for options in cover_pairs(ways, random.Random(0), ["time"] if is_log else []):
        for old in Path().glob("out.*"):
            old.unlink()
        run(*COMMANDS[command].split(), *options)
        assert all(Path(name).stat().st_size for name in options if name.startswith("out."))
