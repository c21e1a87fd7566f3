"""What all commands share: help, errors, printing and a quick start."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from nonself.cli import _COMMANDS, terminal

WITH_IMPORTS = """
import json, sys
from nonself.__main__ import run
for sys.argv[1:] in json.loads(sys.argv[1]):
    assert run() == 0
print(json.dumps(list(sys.modules)))
"""


def imports(*commands):
    """Run commands as the installed program does, and give the modules that they loaded."""
    script = [sys.executable, "-c", WITH_IMPORTS, json.dumps([line.split() for line in commands])]
    printed = subprocess.run(script, stdout=subprocess.PIPE, text=True, check=True).stdout
    return set(json.loads(printed.splitlines()[-1]))


@pytest.mark.parametrize("command", _COMMANDS)
def test_every_command_has_help(run, command):
    assert f"nonself {command}" in run(command, "--help").out


def test_help_loads_no_heavy_library():
    commands = (f"{command} --help" for command in ("", *_COMMANDS))
    assert not imports(*commands) & {"numpy", "numba", "polars", "sklearn"}


def test_the_main_job_gives_the_same_without_loading_scikit_learn(run, examples):
    commands = [
        "fit pumps-normal.csv -o m.nonself",
        "teach m.nonself pumps-confirmed.csv",
        "update m.nonself pumps-summer.csv",
        "score m.nonself pumps-new.csv -o scored.csv",
        "scan pumps-new.csv -o scanned.csv",
    ]
    outputs = [Path(name) for name in ("m.nonself", "scored.csv", "scanned.csv")]
    for command in commands:
        run(*command.split())
    expected = [path.read_bytes() for path in outputs]
    assert not imports(*commands) & {"sklearn", "pandas"}
    assert [path.read_bytes() for path in outputs] == expected


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("fitt", "fit"),
        ("fit table.csv", "--output"),
        ("scan table.csv --top -1", "--top"),
        ("scan table.csv --jobs 0", "--jobs"),
        ("scan table.csv --report m.nonself", ".html"),
    ],
)
def test_a_wrong_command_line_has_status_2(refuse, arguments, words):
    assert words in refuse(*arguments.split(), status=2)


def test_the_demo_and_the_steps_that_it_suggests(run):
    printed = run("demo").out
    assert Path("nonself-demo/report.html").stat().st_size
    teach, score = (
        line for line in printed.splitlines() if line.startswith("  nonself ") and "demo" in line
    )
    run(*shlex.split(teach)[1:])
    run(*shlex.split(score)[1:], "-o", "s.csv")
    both = pl.read_csv("s.csv").join(pl.read_csv("nonself-demo/labelled.csv"), on="sample_id")
    assert (both.filter(diagnosis="malignant")["verdict"] == "malignant").mean() > 0.5
    assert (both.filter(diagnosis="benign")["verdict"] == "normal").mean() > 0.93


def test_a_compile_is_announced_once(capsys):
    import numba

    first, second = numba.njit(lambda: 1), numba.njit(lambda: 2)
    with terminal.compile_notice():
        assert first() + second() == 3
    with terminal.compile_notice():
        first()
    assert capsys.readouterr().err.count("Compiling") == 1


def test_users_text_cannot_steer_the_terminal(capsys):
    terminal.table(["id", "n"], [["\x1b[2J[red]a\nb", 1200]])
    assert capsys.readouterr().out.splitlines()[1] == r"\x1b[2J[red]a\nb  1,200"


def test_json_is_strict(capsys):
    terminal.print_json({"values": np.array([1, np.inf]), "path": Path("a"), 3: np.int8(2)})
    assert json.loads(capsys.readouterr().out) == {"values": [1, None], "path": "a", "3": 2}


def test_progress_shows_only_on_a_terminal(run, model, monkeypatch):
    assert "Scoring" not in run("score", model, "pumps-new.csv").err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    assert "Scoring" in run("score", model, "pumps-new.csv").err


def test_opening_a_model_imports_no_other_kind(run, examples):
    run("fit", "pumps-normal.csv", "-o", "m.nonself")
    loaded = imports("score m.nonself pumps-new.csv")
    assert not loaded & {"nonself.fuzzy.learning", "nonself.distress.models", "sklearn"}
