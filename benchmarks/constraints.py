"""Constrained search on the 24 problems of CEC 2006, beside SciPy and pymoo."""

import warnings
from contextlib import suppress
from functools import partial

import numpy as np
from common import arguments, print_table
from pymoo.algorithms.soo.nonconvex.de import DE
from pymoo.algorithms.soo.nonconvex.isres import ISRES
from pymoo.core.problem import Problem
from pymoo.core.termination import NoTermination
from pymoo.optimize import minimize as pymoo_minimize
from pymoo.problems import get_problem
from scipy.optimize import NonlinearConstraint, differential_evolution

from nonself.optimize import minimize

BUDGET = 20_000
# The competition's rules: how far from 0 an equality may be, and a solution from the optimum.
BAND = GAP = 1e-4


class Finished(Exception):
    pass


class Metered:
    """A problem that counts each point once, for its objective and constraints together."""

    def __init__(self, name):
        self.problem = problem = get_problem(name)
        self.bounds = np.column_stack(problem.bounds())
        self.goal = problem.pareto_front().item() + GAP
        self.low = np.repeat([-np.inf, -BAND], [problem.n_ieq_constr, problem.n_eq_constr])
        self.high = np.where(np.isinf(self.low), 0, BAND)
        self.used, self.feasible, self.solved, self.known = 0, False, False, {}

    def __call__(self, points):
        """The objective and then the constraints, for a point or for each row."""
        rows = np.atleast_2d(points)
        fresh = [row for row in rows if row.tobytes() not in self.known]
        if fresh:
            parts = self.problem.evaluate(np.array(fresh), return_values_of=["F", "G", "H"])
            self.known |= zip(map(np.ndarray.tobytes, fresh), np.hstack(parts), strict=True)
        self.used = len(self.known)
        if self.used > BUDGET:
            raise Finished
        values = np.array([self.known[row.tobytes()] for row in rows])
        return values if np.ndim(points) == 2 else values[0]

    def objective(self, points):
        values = self(points)
        is_met = ((self.low <= values[..., 1:]) & (values[..., 1:] <= self.high)).all(axis=-1)
        self.feasible |= bool(is_met.any())
        self.solved = bool((is_met & (values[..., 0] <= self.goal)).any())
        if self.solved:
            raise Finished
        return values[..., 0]

    @property
    def constraint(self):
        return NonlinearConstraint(lambda points: self(points)[..., 1:], self.low, self.high)


def ours(task, seed):
    settings = {"max_evaluations": BUDGET, "vectorized": True, "random_state": seed}
    minimize(task.objective, task.bounds, constraints=task.constraint, **settings)


def scipy_de(population, task, seed):
    """Started again whenever it has converged."""
    settings = {"popsize": population, "tol": 1e-10, "polish": False}
    rng = np.random.default_rng(seed)
    while True:
        differential_evolution(
            task.objective, task.bounds, constraints=task.constraint, rng=rng, **settings
        )


def pymoo(algorithm, task, seed):
    class Box(Problem):
        def _evaluate(self, points, out, *_, **__):
            values = task(points)
            out["F"] = task.objective(points)
            out["G"] = np.maximum(task.low - values[:, 1:], values[:, 1:] - task.high)

    low, high = task.bounds.T
    box = Box(n_var=len(low), n_ieq_constr=len(task.low), xl=low, xu=high)
    pymoo_minimize(box, algorithm(), NoTermination(), seed=seed)


SEARCHES = {
    "`minimize`": ours,
    "SciPy DE": partial(scipy_de, 15),
    "SciPy DE, small population": partial(scipy_de, 5),
    "pymoo ISRES": partial(pymoo, partial(ISRES, n_offsprings=200, rule=1 / 7)),
    "pymoo DE": partial(pymoo, partial(DE, 50, variant="DE/rand/1/bin", CR=0.9, F=0.6)),
}


def attempts(search, seed):
    """For each problem: whether it was solved, whether a point was feasible, and evaluations."""
    outcomes = []
    for number in range(1, 25):
        task = Metered(f"g{number}")
        with suppress(Finished):
            search(task, seed)
        outcomes.append((task.solved, task.feasible, task.used))
    return outcomes


def summarise(outcomes):
    rows, (we_solved, _, we_used) = [], np.concatenate(outcomes["`minimize`"]).T
    for name, runs in outcomes.items():
        solved, feasible, used = np.concatenate(runs).T
        both = (solved & we_solved).astype(bool)
        counts = (f"{each.sum() / len(runs):.1f}" for each in (solved, feasible))
        rows.append([name, *counts, f"{used[both].mean():,.0f}", f"{we_used[both].mean():,.0f}"])
    header = ["Of 24 problems", "Solved", "Feasible", "Evaluations where both solve", "Ours there"]
    print_table(header, rows)


if __name__ == "__main__":
    given = arguments(__doc__, runs=1)
    warnings.simplefilter("ignore")
    seeds = range(given.runs)
    summarise({name: [attempts(run, seed) for seed in seeds] for name, run in SEARCHES.items()})
