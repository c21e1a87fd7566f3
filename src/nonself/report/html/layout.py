"""Lay scored rows out on a map that has a region for each verdict."""

from collections import Counter

import numpy as np

from nonself.base.reasons import Reason
from nonself.data.encoding import Encoder
from nonself.data.schema import Schema
from nonself.kernels.affinity import nearest
from nonself.kernels.threads import map_blocks
from nonself.maps.grid import Grid
from nonself.maps.training import train
from nonself.report.html.kept import KeptRows
from nonself.report.html.regions import MAX_REGIONS, style_verdicts
from nonself.triage.traits import parts_of

MARK_RADIUS = 0.3  # lengths on the map are in steps from node to node
_NAME_HALF_HEIGHT = 0.21
_NAMED_REGIONS, _LONGEST_NAME = 14, 16  # past this many, regions are numbered instead
_MOST_BLAMED, _BLAMED_SHARE = 4, 0.2  # a column counts as a node's reason from this share of rows
_TRAINING_CELLS = 2_000_000
_FARTHEST = 100  # deviations from the usual value, beyond which rows lie together

Landmarks = tuple[np.ndarray, np.ndarray]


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
    members : for each node, a fair sample of its kept rows: all of them if `rows` is whole
    typical : for each node and column, the median or the commonest category of its rows, if any
    usual : the same for the normal rows, or if there are none for the model's own
    spread : for each column, the deviation of the normal rows, or 0 for a category
    """

    def __init__(self, rows: KeptRows, schema: Schema, landmarks: Landmarks | None = None) -> None:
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

        self._weights, self._reasons = all_weights, rows.kept["reasons"]
        normal = np.flatnonzero(region == 0)
        scored = normal[normal < len(weights)]
        self._learn_scales(values[self.fair(scored if len(scored) else normal)])
        cells = self._train(values, region, all_weights)
        self.nodes = self._place(rows.kept["values"], region[: len(weights)], cells)
        counts = np.bincount(self.nodes, weights, self.grid.size).round()
        self.counts = np.array(
            counts if rows.is_whole else [float(f"{n:.2g}") for n in counts], int
        )
        self.members = [self.fair(np.flatnonzero(self.nodes == at)) for at in range(self.grid.size)]
        self.typical = np.array([self._middle(values[members]) for members in self.members])

    def fair(self, rows: np.ndarray) -> np.ndarray:
        """Kept `rows` drawn by weight, to undo the favour that high scores were shown."""
        return _draw(rows, self._weights, len(rows)) if len(rows) else rows

    def standouts(self, most: int) -> list[list[tuple[int, float]]]:
        """For each node, columns with the share of its rows that alarm for them.

        Those that many do come first, then those in which it differs most from the normal rows.
        """
        gaps = self._points(self.typical) - self._points(self.usual[None])
        sizes = self._encoder.by_column(gaps.astype(float) ** 2)
        sizes += np.isnan(self.typical) != np.isnan(self.usual)
        names, found = self.schema.names, []
        places = {name: at for at, name in enumerate(names)}
        for members, order in zip(self.members, np.argsort(-sizes, kind="stable"), strict=True):
            parts = (part for cell in self._reasons[members] for part in parts_of(cell))
            counts = Counter(part.column for part in parts if isinstance(part, Reason))
            blamed = [
                places[name]
                for name, count in counts.most_common(_MOST_BLAMED)
                if name in places and count >= _BLAMED_SHARE * len(members)
            ]
            columns = (
                [*dict.fromkeys(blamed + order[:most].tolist())][:most] if len(members) else []
            )
            found.append([(at, counts[names[at]] / len(members)) for at in columns])
        return found

    def borders(self) -> np.ndarray:
        """The line segments that part one region from another."""
        beyond, corners = self.grid.neighbours(), self.grid.corners()
        nodes, sides = np.nonzero((beyond >= 0) & (self.owners[beyond] > self.owners[:, None]))
        ends = np.stack([corners[sides], np.roll(corners, -1, axis=0)[sides]], axis=1)
        return self.grid.positions[nodes, None] + ends

    def is_numbered(self, scale: float = 1) -> bool:
        """Whether there are too many regions for names of `scale` times the usual size."""
        return len(self.regions) > _NAMED_REGIONS / scale**1.5

    def short_names(self, scale: float = 1) -> list[str]:
        """What is written on each region."""
        if self.is_numbered(scale):
            return [str(at + 1) for at in range(len(self.regions))]
        names, most = [region.name for region in self.regions], int(_LONGEST_NAME / scale**0.5)
        return [name if len(name) <= most else name[: most - 1] + "…" for name in names]

    def name_places(self, scale: float = 1) -> np.ndarray:
        """For each region, where its short name lies well inside it and hides least."""
        nodes, mine = self.grid.positions, np.eye(len(self.regions))[self.owners]
        depth = self.grid.smooth(mine, 1.5)
        radii = MARK_RADIUS * self.mark_sizes()
        # What a name should not hide: the centre of each thing, and half its width and height.
        centres, halves = nodes[radii > 0], np.column_stack([radii, radii])[radii > 0]
        shifts = np.array([(x, y) for x in (0, -0.5, 0.5) for y in (0, -0.43, 0.43)])
        places = []
        for at, name in enumerate(self.short_names(scale)):
            half = scale * np.array([name_half_width(len(name)), _NAME_HALF_HEIGHT])
            own = self.owners == at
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
        """Scale robustly, because business figures have wild tails."""
        self._encoder = encoder = Encoder(normal, self.schema, "robust")
        self.usual = self._middle(normal)
        self.spread = np.zeros(len(self.usual))
        self.spread[encoder.numbers] = encoder.scale

    def _points(self, values: np.ndarray) -> np.ndarray:
        points = self._encoder.transform(values).clip(-_FARTHEST, _FARTHEST).astype(np.float32)
        return np.arcsinh(points)

    def _train(self, values: np.ndarray, region: np.ndarray, weights: np.ndarray) -> np.ndarray:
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
                _draw(np.flatnonzero(region == at), weights, int(size) + 1)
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
        if not len(values):
            return np.full(values.shape[1], np.nan)
        filled, ordered = (~np.isnan(values)).sum(axis=0), np.sort(values, axis=0)
        lower, upper = ordered[[(filled - 1) // 2, filled // 2], np.arange(values.shape[1])]
        middle = lower / 2 + np.where(lower == -np.inf, 0, upper / 2)
        for column in self._encoder.categories:
            codes = values[~np.isnan(values[:, column]), column].astype(np.intp)
            middle[column] = np.bincount(codes + 1, minlength=1).argmax() - 1
        return np.where(2 * filled < len(values), np.nan, middle)


def _draw(rows: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """`count` of `rows`, each as often as its weight deserves."""
    totals = np.cumsum(weights[rows])
    return rows[totals.searchsorted((np.arange(count) + 0.5) / count * totals[-1])]
