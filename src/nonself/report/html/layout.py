"""Lay scored rows out on a map that has a region for each verdict."""

from typing import NamedTuple

import numpy as np

from nonself.base.detector import NORMAL, UNKNOWN
from nonself.data.encoding import Encoder
from nonself.data.schema import Schema
from nonself.kernels.affinity import nearest
from nonself.kernels.threads import map_blocks
from nonself.maps.grid import Grid
from nonself.maps.training import train
from nonself.report.html.charts import COLOURS
from nonself.report.html.sample import RowSample

MAX_REGIONS = 24
MARK_RADIUS = 0.3  # lengths on the map are in steps from node to node
_NAME_HALF_HEIGHT = 0.21
_NAMED_REGIONS = 14  # past this many, regions are numbered instead
_TRAINING_CELLS = 2_000_000
_FARTHEST = 100  # deviations from the usual value, beyond which rows lie together
_NORMAL_COLOUR = "#5585b0"
_KNOWN_COLOURS = tuple(COLOURS[at] for at in (2, 3, 6, 4, 7, 5))

Landmarks = tuple[np.ndarray, np.ndarray]


class Region(NamedTuple):
    """The nodes of one verdict. `kind` is "normal", "known" or "unknown"."""

    name: str
    kind: str
    colour: str
    n_rows: int


def style_verdicts(names: list[str], counts: np.ndarray) -> list[Region]:
    """A kind and a colour for each verdict. The first is the normal one."""
    known = sorted(name for name in names[1:] if name != UNKNOWN)
    # A detector keeps the colour of alarm for what is unknown; other models have no such verdict.
    palette = _KNOWN_COLOURS if names[0] == NORMAL else (COLOURS[1], *_KNOWN_COLOURS)
    styles = {name: ("known", palette[at % len(palette)]) for at, name in enumerate(known)}
    styles |= {UNKNOWN: ("unknown", COLOURS[1]), names[0]: ("normal", _NORMAL_COLOUR)}
    return [Region(name, *styles[name], int(n)) for name, n in zip(names, counts, strict=True)]


def name_half_width(length: int) -> float:
    return 0.088 * length + 0.16


class Layout:
    """A hexagonal map, trained on rows together with their verdicts.

    A node belongs to one verdict, and a row goes to the nearest node of its own verdict, so the
    map never contradicts the detector. Rare verdicts get more than their share of the nodes.
    `landmarks` are rows and verdicts that shape the regions without being counted.

    Attributes
    ----------
    styles : a `Region` for each verdict of `rows`, then for those that only the landmarks have
    regions : those on the map. Past `MAX_REGIONS`, the rarest verdicts share the last one.
    owners : the region of each node
    nodes : the node of each kept row
    counts : the rows on each node, estimated to two digits if `rows` is not whole
    typical : for each node and column, the median or the commonest category of its rows
    usual : the same for all normal rows
    spread : for each column, the deviation of the normal rows, or 0 for a category
    """

    def __init__(self, rows: RowSample, schema: Schema, landmarks: Landmarks | None = None) -> None:
        self.schema = schema
        values, verdicts = rows.kept["values"], rows.kept["verdict"]
        names, weights = list(rows.verdicts), rows.weights()
        if landmarks is not None:
            names += sorted(set(landmarks[1]) - set(names))
            positions = {name: at for at, name in enumerate(names)}
            values = np.concatenate([values, landmarks[0]])
            verdicts = np.concatenate([verdicts, [positions[name] for name in landmarks[1]]])
        all_weights = np.pad(weights, (0, len(values) - len(weights)), constant_values=1)
        self.styles = style_verdicts(names, np.pad(rows.counts, (0, len(names) - len(rows.counts))))
        region = self._make_regions(verdicts.astype(np.intp))
        side = 7 if len(values) < 150 else 10 if len(values) < 2_000 else 12
        self.grid = Grid((side, round(1.6 * side)), "hexagonal")

        rng = np.random.default_rng(0)
        self._learn_scales(values[_draw(np.flatnonzero(region == 0), all_weights, 2_000, rng)])
        cells = self._train(values, region, all_weights, rng)
        self.nodes = self._place(rows.kept["values"], region[: len(weights)], cells)
        counts = np.bincount(self.nodes, weights, self.grid.size).round()
        self.counts = np.array(
            counts if rows.is_whole else [float(f"{n:.2g}") for n in counts], int
        )
        self.typical = self._values(cells)
        for node in np.unique(self.nodes):
            self.typical[node] = self._middle(rows.kept["values"][self.nodes == node])

    def standouts(self, most: int) -> np.ndarray:
        """For each node, the columns in which it differs most from the normal rows."""
        gaps = self._points(self.typical) - self._points(self.usual[None])
        sizes = self._encoder.by_column(gaps.astype(float) ** 2)
        sizes += np.isnan(self.typical) != np.isnan(self.usual)
        return np.argsort(-sizes, axis=1, kind="stable")[:, :most]

    def borders(self) -> np.ndarray:
        """The line segments that part one region from another."""
        beyond, corners = self.grid.neighbours(), self.grid.corners()
        nodes, sides = np.nonzero((beyond >= 0) & (self.owners[beyond] > self.owners[:, None]))
        ends = np.stack([corners[sides], np.roll(corners, -1, axis=0)[sides]], axis=1)
        return self.grid.positions[nodes, None] + ends

    @property
    def is_numbered(self) -> bool:
        return len(self.regions) > _NAMED_REGIONS

    def short_names(self) -> list[str]:
        """What is written on each region."""
        if self.is_numbered:
            return [str(at + 1) for at in range(len(self.regions))]
        names = [region.name for region in self.regions]
        return [name if len(name) < 17 else name[:15] + "…" for name in names]

    def name_places(self) -> np.ndarray:
        """For each region, where its short name lies well inside it and hides least."""
        nodes, mine = self.grid.positions, np.eye(len(self.regions))[self.owners]
        depth = self.grid.smooth(mine, 1.5)
        radii = MARK_RADIUS * self.mark_sizes()
        # What a name should not hide: the centre of each thing, and half its width and height.
        centres, halves = nodes[radii > 0], np.column_stack([radii, radii])[radii > 0]
        shifts = np.array([(x, y) for x in (0, -0.5, 0.5) for y in (0, -0.43, 0.43)])
        places = []
        for at, name in enumerate(self.short_names()):
            half, own = np.array([name_half_width(len(name)), _NAME_HALF_HEIGHT]), self.owners == at
            spots = (nodes[own, None] + shifts).reshape(-1, 2)
            spots = spots.clip(half - 0.5, nodes.max(axis=0) + 0.5 - half)
            overlaps = half + halves - np.abs(spots[:, None] - centres)
            hidden = (overlaps.clip(0, 2 * halves) / (2 * halves)).prod(axis=2).sum(axis=1)
            along = spots[:, None] + half * [(-0.8, 0), (0, -1), (0, 1), (0.8, 0)]
            under = nearest(along.reshape(-1, 2), nodes)[1].reshape(len(spots), -1)
            inside = own[under].mean(axis=1) + 0.2 * depth[under, at].mean(axis=1) / depth.max()
            places.append(spots[(inside - hidden).argmax()])
            centres, halves = np.vstack([centres, places[-1]]), np.vstack([halves, half / 1.1])
        return np.array(places)

    def mark_sizes(self) -> np.ndarray:
        """For each node, the radius of the mark for its rows: 0 for none, 1 for the fullest."""
        return np.where(self.counts > 0, 0.3 + 0.7 * (self.counts / self.counts.max()) ** 0.5, 0)

    def _make_regions(self, verdicts: np.ndarray) -> np.ndarray:
        def importance(at: int) -> tuple[int, int]:
            style = self.styles[at]
            return ("normal", "unknown", "known").index(style.kind), -style.n_rows

        order = sorted(np.unique(verdicts), key=importance)
        self.regions = [self.styles[at] for at in order[:MAX_REGIONS]]
        if len(order) > MAX_REGIONS:
            rest = [self.styles[at].n_rows for at in order[MAX_REGIONS - 1 :]]
            name = f"{len(rest)} rarer kinds"
            self.regions[-1] = self.regions[-1]._replace(name=name, n_rows=sum(rest))
        region = np.zeros(len(self.styles), dtype=np.intp)
        region[order] = np.arange(len(order)).clip(max=MAX_REGIONS - 1)
        return region[verdicts]

    def _learn_scales(self, normal: np.ndarray) -> None:
        """Scale by medians and quartiles, because business figures have wild tails."""
        self._encoder = encoder = Encoder(normal, self.schema)
        encoder.centre = encoder.fill
        low, high = np.quantile(encoder.transform(normal), [0.25, 0.75], axis=0)
        quartiles = (high - low)[: len(encoder.numbers)] / 1.35
        encoder.scale = encoder.scale * np.where(quartiles > 1e-12, quartiles, 1)
        self.usual = self._middle(normal)
        self.spread = np.zeros(len(self.usual))
        self.spread[encoder.numbers] = encoder.scale

    def _points(self, values: np.ndarray) -> np.ndarray:
        points = self._encoder.transform(values).clip(-_FARTHEST, _FARTHEST).astype(np.float32)
        return np.arcsinh(points)

    def _values(self, points: np.ndarray) -> np.ndarray:
        return self._encoder.inverse(np.sinh(points.astype(float)))

    def _train(
        self, values: np.ndarray, region: np.ndarray, weights: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        n_dims, n_regions = self._encoder.n_dims, len(self.regions)
        shares = np.bincount(region, weights) ** 0.25
        shares[0] = max(shares[0], 1.2 * shares[1:].sum())
        # A handful of rows would be lost in a large region.
        enough = np.array([7 + 2 * region.n_rows for region in self.regions]) / self.grid.size
        shares = np.minimum(shares / shares.sum(), [1, *enough[1:]])
        shares[0] += 1 - shares.sum()
        sizes = shares * np.clip(_TRAINING_CELLS // n_dims, 300, 6_000)
        drawn = np.concatenate(
            [
                _draw(np.flatnonzero(region == at), weights, int(size) + 1, rng)
                for at, size in enumerate(sizes)
            ]
        )
        points = self._points(values[drawn])
        # Verdicts as further dimensions, as far apart as rows are, keep each region in one piece.
        pull = 1.5 * np.sqrt(points.var(axis=0).sum()) or 1
        points = np.hstack([points, pull * np.eye(n_regions)[region[drawn]]]).astype(np.float32)
        cells = train(self.grid, points[:: 1 + len(points) // 2_000], lambda: [points], 12, 0.7)
        claims = cells[:, n_dims:]
        self.owners = claims.argmax(axis=1)
        for at in np.setdiff1d(np.arange(n_regions), self.owners):
            spare = np.bincount(self.owners)[self.owners] > 1
            self.owners[np.where(spare, claims[:, at], -np.inf).argmax()] = at
        return cells[:, :n_dims].astype(np.float32)

    def _place(self, values: np.ndarray, region: np.ndarray, cells: np.ndarray) -> np.ndarray:
        nodes = np.zeros(len(values), dtype=np.intp)
        for at in np.unique(region):
            own = np.flatnonzero(self.owners == at)

            def winners(block: np.ndarray, rivals: np.ndarray = cells[own]) -> np.ndarray:
                return nearest(self._points(block), rivals)[1][:, 0]

            nodes[region == at] = own[map_blocks(winners, values[region == at])]
        return nodes

    def _middle(self, values: np.ndarray) -> np.ndarray:
        """Each column's median or commonest category: NaN where most cells are empty."""
        filled = (~np.isnan(values)).sum(axis=0)
        middle = np.sort(values, axis=0)[(filled - 1) // 2, np.arange(values.shape[1])]
        for column in self._encoder.categories:
            codes = values[~np.isnan(values[:, column]), column].astype(np.intp)
            middle[column] = np.bincount(codes + 1, minlength=1).argmax() - 1
        return np.where(2 * filled < len(values), np.nan, middle)


def _draw(
    rows: np.ndarray, weights: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """`count` of `rows`, each as often as its weight deserves."""
    totals = np.cumsum(weights[rows])
    return rows[totals.searchsorted((np.arange(count) + rng.random()) / count * totals[-1])]
