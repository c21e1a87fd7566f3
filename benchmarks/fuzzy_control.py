"""Fuzzy control: agreement with other libraries' outputs, and speed beside pyfuzzylite.

Parts: agreement, speed. `--part all` runs both.
"""

import itertools
from functools import partial
from pathlib import Path

import numpy as np
from common import arguments, best_seconds, print_table

from nonself.fuzzy import FuzzySystem, FuzzyVariable, read_system
from nonself.fuzzy.terms import triangle

CLIMATE = Path(__file__).parents[1] / "examples" / "climate.fcl"
BATCH = 20_000


def agreement(data):
    rows = []
    for path in sorted((data / "fuzzy").glob("*.f[ic][sl]")):
        system = read_system(path)
        rows.append([path.name, len(system.rules), "", "", ""])
        if (answers := path.with_name(f"{path.name.replace('.', '_')}_expected.csv")).exists():
            table = np.loadtxt(answers, delimiter=",", skiprows=1)
            table /= 100 if "_x100" in answers.read_text() else 1
            X, expected = np.split(table, [len(system.inputs)], axis=1)
            versions = [system, system.replace(resolution=200)][: 1 + (path.suffix == ".fis")]
            gaps = [f"{np.abs(one.evaluate(X) - expected).max():.0e}" for one in versions]
            rows[-1][2:] = [len(table), *gaps, ""][:3]
    print_table(["System", "Rules", "Rows", "Largest gap", "With the reference's 200 strips"], rows)


def as_fuzzylite(system, strips, text=None):
    import fuzzylite as fl

    def terms(variable):
        return [fl.Trapezoid(name, *term.corners()) for name, term in variable.terms.items()]

    def common(v):
        return {"name": v.name, "minimum": v.range[0], "maximum": v.range[1], "terms": terms(v)}

    joining = {"aggregation": fl.Maximum(), "defuzzifier": fl.Centroid(strips)}
    rules = [fl.Rule.create(line) for line in (text or str(system)).lower().splitlines()]
    operators = {"conjunction": fl.Minimum(), "implication": fl.Minimum()}
    engine = fl.Engine(
        input_variables=[fl.InputVariable(**common(v)) for v in system.inputs],
        output_variables=[fl.OutputVariable(**common(v), **joining) for v in system.outputs],
        rule_blocks=[fl.RuleBlock(rules=rules, activation=fl.General(), **operators)],
    )
    if not rules[0].is_loaded():  # releases before 8 leave this to the caller
        engine.rule_blocks[0].load_rules(engine)
    return engine


def run_fuzzylite(engine, X):
    for variable, values in zip(engine.input_variables, X.T, strict=True):
        variable.value = values
    engine.process()
    return engine.output_variables[0].value


def speed(_):
    system = read_system(CLIMATE)
    X = np.random.default_rng(0).uniform(-1, 1, (BATCH, 2)) * (4, 8)
    exact = system.evaluate(X)[:, 0]
    runs = {"nonself, exact (the default)": system.evaluate}
    for strips in (100, 1000):
        runs[f"nonself, {strips} strips"] = system.replace(resolution=strips).evaluate
        runs[f"pyfuzzylite, {strips} strips"] = partial(run_fuzzylite, as_fuzzylite(system, strips))
    rows = []
    for name, run in runs.items():
        singles = X[: 300 if "lite" in name else BATCH]
        singly = len(singles) / best_seconds(lambda r=run, s=singles: [r(row) for row in s])
        # pyfuzzylite is quickest on blocks that fit the processor's cache.
        batched = max(
            BATCH / best_seconds(lambda r=run, n=n: [r(part) for part in np.split(X, n)], 2)
            for n in (1, 20)
        )
        error = np.abs(np.ravel(run(X[:2000])) - exact[:2000]).max()
        rows.append([name, f"{singly:,.0f}", f"{batched:,.0f}", f"{error:.0e}"])
    print_table(["Evaluations a second", "Singly", "In a batch", "Largest error"], rows)

    shapes = {f"t{at}": triangle(at - 1, at, at + 1) for at in range(10)}
    *inputs, output = (FuzzyVariable(name, (0, 9), shapes) for name in "abcy")
    text = "\n".join(
        f"IF a IS t{a} AND b IS t{b} AND c IS t{c} THEN y IS t{(a + b + c) // 3}"
        for a, b, c in itertools.product(range(10), repeat=3)
    )
    build = partial(FuzzySystem, inputs, [output], text)
    times = best_seconds(build), best_seconds(partial(as_fuzzylite, build(), 100, text))
    header = ["Seconds to build 1,000 rules from text: nonself", "pyfuzzylite"]
    print_table(header, [[f"{seconds:.4f}" for seconds in times]])


if __name__ == "__main__":
    given = arguments(__doc__, part="all")
    for part in (agreement, speed):
        if given.part in ("all", part.__name__):
            part(given.data)
