"""Particle swarm optimisation (Kennedy and Eberhart), with an inertia weight."""

from typing import Any

import numpy as np

from nonself.checks.settings import check_amount, check_choice, check_count
from nonself.kernels.compiling import vector_kernel
from nonself.optimize.populations import PrincipalAxes, Stagnation
from nonself.optimize.search import Search

REVIEW_EVERY = 4
NO_ROTATION = np.empty((0, 0))


@vector_kernel
def _fly(
    positions: np.ndarray,
    losses: np.ndarray,
    velocities: np.ndarray,
    bests: np.ndarray,
    best_losses: np.ndarray,
    draws: np.ndarray,
    rotation: np.ndarray,
    weights: tuple[float, float, float],
    ring: bool,
) -> None:
    """Note each particle's best place, then move the swarm, all in place."""
    count, n_genes = positions.shape
    inertia, personal, social = weights
    leader = 0
    for i in range(count):
        if losses[i] <= best_losses[i]:
            best_losses[i] = losses[i]
            for j in range(n_genes):
                bests[i, j] = positions[i, j]
        if best_losses[i] < best_losses[leader]:
            leader = i
    pull, own, shared = np.empty(n_genes), np.empty(n_genes), np.empty(n_genes)
    for i in range(count):
        if ring:
            leader = i
            for neighbour in ((i - 1) % count, (i + 1) % count):
                if best_losses[neighbour] < best_losses[leader]:
                    leader = neighbour
        for j in range(n_genes):
            own[j] = 0.0 if len(rotation) else bests[i, j] - positions[i, j]
            shared[j] = 0.0 if len(rotation) else bests[leader, j] - positions[i, j]
        for j in range(len(rotation)):
            to_own, to_shared = bests[i, j] - positions[i, j], bests[leader, j] - positions[i, j]
            for k in range(n_genes):
                own[k] += to_own * rotation[j, k]
                shared[k] += to_shared * rotation[j, k]
        for k in range(n_genes):
            pull[k] = personal * draws[0, i, k] * own[k] + social * draws[1, i, k] * shared[k]
        for j in range(n_genes):
            push = 0.0 if len(rotation) else pull[j]
            for k in range(len(rotation)):
                push += rotation[j, k] * pull[k]
            velocity = inertia * velocities[i, j] + push
            position = positions[i, j] + velocity
            if not 0 <= position <= 1:
                position, velocity = min(max(position, 0.0), 1.0), -velocity / 2
            positions[i, j], velocities[i, j] = position, velocity


class Swarm(Search):
    """Particles that are pulled towards their own best place and their neighbourhood's.

    Parameters
    ----------
    population : the number of particles.
    inertia : the share of its velocity that a particle keeps.
    personal, social : the greatest pull towards its own best, and towards its neighbourhood's.
    neighbourhood : "global" is the whole swarm, and "ring" the particle on either side.
    learn_axes : draw the random pulls along the principal axes of the better half, if there are
        at most 100 variables and all are real. False draws them along the variables.
    restart : scatter the swarm when it has collapsed.

    The rest are those of `Search`.
    """

    def __init__(
        self,
        bounds: Any,
        *,
        population: int = 40,
        inertia: float = 0.7,
        personal: float = 1.5,
        social: float = 1.5,
        neighbourhood: str = "global",
        learn_axes: bool = True,
        restart: bool = True,
        **common: Any,
    ) -> None:
        super().__init__(bounds, **common)
        self.population = check_count("population", population, 2)
        self.weights = (
            check_amount("inertia", inertia, 1),
            check_amount("personal", personal, 4),
            check_amount("social", social, 4),
        )
        self.neighbourhood = check_choice("neighbourhood", neighbourhood, ("global", "ring"))
        self.learn_axes, self.restart = learn_axes, restart
        self._scatter()

    def _scatter(self) -> None:
        self.positions = self._newcomers(self.population)
        self.velocities = (self._newcomers(self.population) - self.positions) / 2
        self.bests, self.losses = self.positions.copy(), np.full(self.population, np.inf)
        self._axes = PrincipalAxes.of(self.space, self.learn_axes)
        self._stagnation = Stagnation(self.space)

    def _propose(self) -> np.ndarray:
        return self.positions

    def _learn(self, genes: np.ndarray, losses: np.ndarray) -> None:
        _fly(
            genes,
            losses,
            self.velocities,
            self.bests,
            self.losses,
            self.rng.random((2, *genes.shape)),
            self._axes.rotation if self._axes else NO_ROTATION,
            self.weights,
            self.neighbourhood == "ring",
        )
        if self.n_generations % REVIEW_EVERY == 0:
            order = self.losses.argsort(kind="stable")
            if self.restart and self._stagnation.is_over(self.losses[order], self.best_loss):
                self._scatter()
            elif self._axes:
                self._axes.update(self.bests[order[: len(order) // 2]])
