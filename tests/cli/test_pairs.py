"""Every two options of a general command together end in a result or a one-line error."""

import inspect
import itertools
import random
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from nonself.cli import main
from nonself.workflows import peers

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
ELSEWHERE = {"table", "model_file", "scheduler", "sheet", "sequence", "label", "normal"}
COMMANDS = {
    "fit": "fit rows.csv -o out.nonself --ignore label",
    "score": "score model.nonself rows.csv",
    "scan": "scan rows.csv --ignore label",
    "teach": "teach model.nonself rows.csv -o out.nonself",
    "update": "update model.nonself rows.csv -o out.nonself",
    "evaluate": "evaluate rows.csv",
}


def cover_pairs(ways, rng):
    """Few command lines, in which each two options stand together, and each without the other."""
    wanted = {
        ((a, one), (b, other))
        for a, b in itertools.combinations(ways, 2)
        for one, other in itertools.product(["", *ways[a]], ["", *ways[b]])
    }
    while wanted:
        lines = [[(name, rng.choice(["", *ways[name]])) for name in ways] for _ in range(200)]
        best = max(lines, key=lambda line: len(wanted & set(itertools.combinations(line, 2))))
        wanted -= set(itertools.combinations(best, 2))
        yield " ".join(way for _, way in best).split()


@pytest.mark.parametrize("command", COMMANDS)
def test_options_in_pairs(run, capsys, monkeypatch, command):
    monkeypatch.setattr(peers, "IsolationForest", partial(peers.IsolationForest, n_estimators=2))
    rng = np.random.default_rng(0)
    is_leak = np.arange(160) % 40 == 39
    rows = pl.DataFrame(rng.normal(size=(160, 3)) + 9 * is_leak[:, None], ["a", "b", "spare"])
    labels = np.where(is_leak, "leak", "normal")
    rows.with_columns(kind=rng.integers(3, size=160), label=labels).write_csv("rows.csv")
    rows.with_columns(kind=0, label=labels).filter(is_leak).write_csv("leaks.csv")
    pl.read_csv("rows.csv").filter(~is_leak).drop("label", "spare").write_csv("normal.csv")
    run("fit", "normal.csv", "-o", "model.nonself")
    run("teach", "model.nonself", "leaks.csv")

    function = getattr(import_module(f"nonself.cli.{command}"), command)
    names = set(inspect.signature(function).parameters) - ELSEWHERE - {"detection_rate"}
    names -= {"output"} if " -o " in COMMANDS[command] else set()
    for options in cover_pairs({name: OPTIONS[name] for name in sorted(names)}, random.Random(0)):
        for old in Path().glob("out.*"):
            old.unlink()
        status = main([*COMMANDS[command].split(), *options])
        printed = capsys.readouterr()
        if status:
            assert "--method" in printed.err.splitlines()[-1], options
        else:
            assert all(Path(name).stat().st_size for name in options if name.startswith("out."))
