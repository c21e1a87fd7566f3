"""`nonself bayes`: query a Bayesian network."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from nonself.checks.errors import InputError
from nonself.cli import options, terminal


def bayes(
    network: Path,
    /,
    *,
    given: Annotated[tuple[str, ...], Parameter(metavar="NODE=STATE", show_default=False)] = (),
    query: Annotated[tuple[str, ...], Parameter(metavar="NODE", show_default=False)] = (),
    draw: Path | None = None,
    json: options.Json = False,
) -> None:
    """Give the probabilities of a Bayesian network's nodes, given what was observed.

    Parameters
    ----------
    network
        A BIF file.
    given
        An observation. Repeat it for more.
    query
        A node to show. Repeat it for more. Without it, all are shown.
    draw
        Draw the network with its probabilities (.svg).
    """
    from nonself.bayes import Network
    from nonself.bayes.node import find

    if draw:
        from nonself.workflows.outputs import check_outputs

        check_outputs([network], draw)
    model = Network.read(network)
    pairs = [_split(observation, model.nodes) for observation in given]
    observed = model.locate(pairs)
    evidence = {name: model.nodes[name].states[at] for name, at in observed.items()}
    shown = [find(name, model.nodes, "The network has no node") for name in query] or model.nodes
    posteriors = model.posteriors(evidence)
    if draw:
        model.draw(draw, evidence)
        terminal.note(f"Wrote {draw}")
    if json:
        terminal.print_json({name: posteriors[name] for name in shown})
        return
    rows = []
    for name in shown:
        if name in evidence:
            rows.append((name, evidence[name], "given"))
        else:
            rows += [(name, state, f"{share:#.4g}") for state, share in posteriors[name].items()]
    terminal.table(("node", "state", "probability"), rows)


def _split(observation: str, nodes: Collection[str]) -> tuple[str, str]:
    """Cut NODE=STATE at the sign that follows a node's name: either may hold one, as in >=65."""
    cuts = [at for at, letter in enumerate(observation) if letter == "="]
    if not cuts:
        raise InputError(f"--given takes NODE=STATE, not {observation!r}.")
    cut = next((at for at in cuts if observation[:at].strip() in nodes), cuts[0])
    return observation[:cut].strip(), observation[cut + 1 :].strip()
