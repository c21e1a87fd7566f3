"""The searches beside their peers: on BBOB, by their own cost, and on ZDT."""

import logging
import tempfile
import warnings
from contextlib import chdir, suppress
from functools import partial

import cma
import ioh
import numpy as np
from aisp.csa import Clonalg
from common import arguments, best_seconds, print_table
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.algorithms.soo.nonconvex.pso import PSO
from pymoo.core.problem import Problem
from pymoo.core.termination import NoTermination
from pymoo.indicators.hv import HV
from pymoo.optimize import minimize as pymoo_minimize
from pymoo.problems import get_problem
from scipy.optimize import differential_evolution

from nonself.optimize import minimize, pareto_front

TARGETS = np.logspace(2, -8, 51)
EVALUATIONS_PER_VARIABLE = 2000
# Instances 2 to 5 served for tuning, so none is reported.
INSTANCES = (11, 12, 13, 14, 15)


class Finished(Exception):
    pass


class Metered:
    """A vectorised objective that ends any search at the same budget, or at the last target."""

    def __init__(self, f, budget, goal=-np.inf):
        self.f, self.left, self.goal, self.best = f, budget, goal, np.inf

    def __call__(self, points):
        values = np.asarray(self.f(np.asarray(points)[: self.left]))
        self.left -= len(values)
        self.best = min(self.best, values.min())
        if not self.left or self.best <= self.goal:
            raise Finished
        return values


def ours(method, f, size, budget, seed, **options):
    settings = {"max_evaluations": budget, "vectorized": True, "random_state": seed}
    minimize(f, [(-5, 5)] * size, method, options=options, **settings)


def cma_with_restarts(f, size, budget, seed):
    rng, population = np.random.default_rng(seed), 4 + int(3 * np.log(size))
    while True:
        options = {"bounds": [-5, 5], "popsize": population, "verbose": -9}
        options["seed"] = int(rng.integers(1, 2**31))
        search = cma.CMAEvolutionStrategy(rng.uniform(-4, 4, size), 2, options)
        while not search.stop():
            points = search.ask()
            search.tell(points, f(points).tolist())
        population *= 2


def scipy_de(f, size, budget, seed):
    settings = {"popsize": 5, "maxiter": budget, "tol": 0, "polish": False, "rng": seed}
    differential_evolution(lambda x: f(x[None])[0], [(-5, 5)] * size, **settings)


def pymoo(algorithm, f, size, budget, seed):
    class Box(Problem):
        def _evaluate(self, points, out, *_, **__):
            out["F"] = f(points)

    pymoo_minimize(Box(n_var=size, xl=-5, xu=5), algorithm(), NoTermination(), seed=seed)


def pyswarms(f, size, budget, seed):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):  # it writes a log file
        from pyswarms.single import GlobalBestPSO

        np.random.seed(seed)  # noqa: NPY002
        weights, edge = {"c1": 1.49618, "c2": 1.49618, "w": 0.7298}, np.full(size, 5.0)
        GlobalBestPSO(40, size, weights, bounds=(-edge, edge)).optimize(f, budget, verbose=False)


def aisp_clonalg(f, size, budget, seed):
    box = {"low": [-5] * size, "high": [5] * size}
    search = Clonalg(size, bounds=box, seed=seed, affinity_function=lambda x: f(x[None])[0])
    search.optimize(max_iters=budget, n_iter_no_change=budget, verbose=False)


OURS = {
    f'`"{method}"`': partial(ours, method)
    for method in ("immune", "swarm", "genetic", "opt-ia", "clonalg", "opt-ainet")
}
PLAIN = {
    f'`"{method}"`, no learned axes or restarts': partial(
        ours, method, learn_axes=False, restart=False
    )
    for method in ("swarm", "genetic")
}
PEERS = {
    "cma, doubling restarts": cma_with_restarts,
    "SciPy DE": scipy_de,
    "pymoo PSO": partial(pymoo, PSO),
    "pymoo GA": partial(pymoo, GA),
    "pyswarms": pyswarms,
    "aisp Clonalg": aisp_clonalg,
}


def share(search, size, runs):
    """The mean share of targets reached on the 24 functions, over (instance, seed) pairs."""
    reached = []
    for instance, seed in runs:
        for function in range(1, 25):
            problem = ioh.get_problem(function, instance, size)
            budget, optimum = EVALUATIONS_PER_VARIABLE * size, problem.optimum.y
            f = Metered(lambda points, p=problem: p(points.tolist()), budget, optimum + TARGETS[-1])
            with suppress(Finished):
                search(f, size, budget, 100 * seed + function)
            reached.append(np.mean(f.best <= optimum + TARGETS))
    return f"{np.mean(reached):.3f}"


def shares(searches, n_runs, sizes):
    """Ours and the peers get the same instances and seeds."""
    runs = [(instance, instance) for instance in INSTANCES[:n_runs]]
    columns = {f"{size} variables": (size, runs) for size in sizes}
    rows = (
        [name, *(share(search, *column) for column in columns.values())]
        for name, search in searches.items()
    )
    print_table(["Share of targets", *columns], rows)


def own_cost(search, size, budget):
    """Microseconds for each evaluation, less what the objective took."""

    def rastrigin(points):
        return (points**2 - 10 * np.cos(2 * np.pi * points)).sum(axis=1)

    def run(f):
        with suppress(Finished):
            search(f, size, budget, 0)

    batches = []
    run(Metered(lambda points: batches.append(points.copy()) or rastrigin(points), budget))

    def replay():
        f = Metered(rastrigin, budget + 1)
        for points in batches:
            f(points)

    seconds = best_seconds(lambda: run(Metered(rastrigin, budget))) - best_seconds(replay)
    return f"{1e6 * seconds / budget:.2f}"


def speed():
    rows = [
        [name, *(own_cost(search, size, 20_000) for size in (10, 40))]
        for name, search in (OURS | PLAIN | PEERS).items()
    ]
    print_table(["Own cost, µs an evaluation", "10 variables", "40 variables"], rows)


def fronts(n_runs):
    volume, rows = HV(ref_point=np.array([1.1, 1.1])), []
    for name in ("zdt1", "zdt2", "zdt3"):
        problem = get_problem(name)
        bounds = np.column_stack(problem.bounds())
        for budget in (5_000, 25_000):
            settings = {"max_evaluations": budget, "vectorized": True}
            volumes = [
                (
                    volume(
                        pareto_front(problem.evaluate, bounds, random_state=seed, **settings).fun
                    ),
                    volume(pymoo_minimize(problem, NSGA2(100), ("n_eval", budget), seed=seed).F),
                )
                for seed in range(n_runs)
            ]
            means = [*np.mean(volumes, axis=0), volume(problem.pareto_front())]
            rows.append([name.upper(), f"{budget:,}", *(f"{mean:.4f}" for mean in means)])
    print_table(
        ["Hypervolume", "Evaluations", "`pareto_front`", "NSGA-II", "100 true points"], rows
    )


if __name__ == "__main__":
    given = arguments(__doc__, part="all", runs=1, sizes="2,10")
    warnings.simplefilter("ignore")
    logging.disable()
    sizes = list(map(int, given.sizes.split(",")))
    parts = {
        "shares": lambda: shares(OURS | PLAIN | PEERS, given.runs, sizes),
        "fronts": lambda: fronts(given.runs),
        "speed": speed,
    }
    for part in parts if given.part == "all" else [given.part]:
        parts[part]()
