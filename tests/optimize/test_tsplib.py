import contextlib
import math
import random
import re
import tracemalloc

import numpy as np
import pytest

from nonself import InputError
from nonself.optimize import read_tsplib, shortest_tour
from nonself.optimize.tours.tsplib import TRIANGLES

PLANE = """NAME : invented
COMMENT : four corners
TYPE : TSP
DIMENSION : 4
EDGE_WEIGHT_TYPE : EUC_2D
NODE_COORD_SECTION
1 0 0
2 3.0e+01 0
3 30 40
4 0 40
EOF
"""
MATRIX = """TYPE: ATSP
DIMENSION: 3
EDGE_WEIGHT_TYPE: EXPLICIT
EDGE_WEIGHT_FORMAT: FULL_MATRIX
EDGE_WEIGHT_SECTION
9999 1 7
8 9999 2
3 9 9999
DISPLAY_DATA_SECTION
2 1 1
1 0 0
3 2 0
"""


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "a.tsp").write_bytes(text.encode(encoding))
        return read_tsplib(tmp_path / "a.tsp")

    return read


def att(a, b):
    root = math.sqrt(((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2) / 10)
    return int(root + 0.5) + (int(root + 0.5) < root)


def geo(*ends):
    (lat1, lon1), (lat2, lon2) = (
        [3.141592 * (int(v) + 5 * (v - int(v)) / 3) / 180 for v in end] for end in ends
    )
    q1, q2, q3 = math.cos(lon1 - lon2), math.cos(lat1 - lat2), math.cos(lat1 + lat2)
    return int(6378.388 * math.acos(0.5 * ((1 + q1) * q2 - (1 - q1) * q3)) + 1)


FORMULAS = {
    "EUC_2D": lambda a, b: int(math.dist(a, b) + 0.5),
    "EUC_3D": lambda a, b: int(math.dist(a, b) + 0.5),
    "CEIL_2D": lambda a, b: math.ceil(math.dist(a, b)),
    "ATT": att,
    "GEO": geo,
}


@pytest.mark.parametrize("kind", FORMULAS)
def test_distances_follow_tsplib(kind, read):
    points = np.random.default_rng(0).uniform(-89, 89, (300, 3 if "3" in kind else 2)).round(2)
    points[:4] = 0
    points[1:4, 0] = 2.5, 5.5, 35.5  # halves round up, and whole numbers stay
    lines = "\n".join(" ".join(map(str, [at + 1, *point])) for at, point in enumerate(points))
    problem = read(f"DIMENSION:300\nEDGE_WEIGHT_TYPE:{kind}\nNODE_COORD_SECTION\n{lines}")
    expected = list(map(FORMULAS[kind], points, np.roll(points, -1, axis=0), strict=True))
    assert problem.legs(range(300)).tolist() == expected


@pytest.mark.parametrize("layout", ["FULL_MATRIX", *TRIANGLES])
def test_explicit_layouts(layout, read):
    upper = np.triu(np.arange(1, 26).reshape(5, 5), 1)
    matrix = upper + upper.T
    cells = [(b, a) if "COL" in layout else (a, b) for a in range(5) for b in range(5)]
    weights = [
        str(matrix[row, column])
        for row, column in cells
        if "FULL" in layout
        or ("DIAG" in layout if row == column else (row < column) == ("UPPER" in layout))
    ]
    head = f"DIMENSION: 5\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: {layout}\n"
    problem = read(f"{head}EDGE_WEIGHT_SECTION\n{' '.join(weights)}\nEOF")
    assert problem.distances.tolist() == matrix.tolist()


def test_rows_of_an_asymmetric_file_are_origins(read):
    result = shortest_tour(read(MATRIX))
    assert (result.tour.tolist(), result.length) == ([0, 1, 2], 6)
    assert result.problem.coordinates.tolist() == [[0, 0], [1, 1], [2, 0]]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (PLANE.lower().replace(" : ", ":"), "utf-8-sig"),
        (PLANE.replace("\n", " \r\n\r\n").replace(" ", "\t"), "utf-16"),
        (PLANE.replace("corners", "Städte\nCOMMENT: für Grüße").replace("EOF\n", ""), "cp1252"),
        (PLANE.replace(": TSP", ": TSP (invented)").replace("SECTION", "SECTION :"), "ascii"),
    ],
)
def test_files_as_people_save_them(text, encoding, read):
    problem = read(text, encoding)
    assert (problem.title, problem.legs(range(4)).tolist()) == ("invented", [30, 40, 30, 40])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("DIMENSION : 4", "DIMENSION : 5", "ends after 12 numbers. DIMENSION needs 15"),
        ("DIMENSION : 4", "DIMENSION : 3", "line 10.*DIMENSION too low"),
        ("DIMENSION : 4", "DIMENSION : four", "whole number, not 'four'"),
        ("DIMENSION : 4", "DIMENSION : 0", "no places"),
        ("DIMENSION : 4", "DIMENSION : 4\nDIMENSION : 4", "twice"),
        (": TSP", ": CVRP", "'CVRP' is not supported"),
        ("EUC_2D", "XRAY1", "'XRAY1' is not supported"),
        ("EUC_2D", "EXPLICIT", "EDGE_WEIGHT_SECTION is missing"),
        ("3 30 40", "3 30,5 40", "line 9, '30,5' is not a number"),
        ("3 30 40", "2 30 40", "number of its own"),
        ("3 30 40", "3 nan 40", "'3' lacks a coordinate"),
        ("0 0\n2 3.0e+01 0", "0\n2 30 0 7", "line 8.*needs 3 numbers"),
        ("EOF", "FIXED_EDGES_SECTION\n1 2\n-1", "FIXED_EDGES_SECTION is not supported"),
        ("COMMENT", "COMMENT\n" * 1000, "limit of 1,000"),
        (PLANE, "", "EDGE_WEIGHT_TYPE is missing"),
    ],
)
def test_faults_are_named(old, new, message, read):
    with pytest.raises(InputError, match=f"a.tsp: .*{message}"):
        read(PLANE.replace(old, new))


@pytest.mark.parametrize(
    "text",
    [
        PLANE.replace(": 4", ": 200001"),
        PLANE.replace(": 4", f": {'9' * 5000}"),
        MATRIX.replace(": 3", ": 5001"),
    ],
    ids=["coordinates", "absurd", "matrix"],
)
def test_sizes_past_the_limit_are_refused_before_they_are_allocated(text, read, monkeypatch):
    # Reading asks for a buffer as large as its limit, which would hide what parsing takes.
    monkeypatch.setattr("nonself.optimize.tours.tsplib.read_text", lambda _: text)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="past the limit"):
            read(text)
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.filterwarnings("error")
def test_a_damaged_file_is_toured_or_refused(read, rounds=800):
    rng, n_toured = random.Random(0), 0
    odd = [
        "",
        "-1",
        "0",
        "1e308",
        "1e99",
        "-inf",
        "inf",
        "nan",
        "²",
        "٣",
        "\0",
        ":",
        "\n",
        "9" * 30,
    ]
    odd += [*FORMULAS, *TRIANGLES, *(PLANE + MATRIX).split()]
    for _ in range(rounds):
        parts = re.split(r"(\s+)", rng.choice([PLANE, MATRIX]))
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(parts))
            parts[at : at + rng.choice([0, 1, 1, 1, 6])] = [rng.choice(odd)]
        with contextlib.suppress(InputError):
            problem = read("".join(parts))
            result = shortest_tour(problem, max_generations=1, random_state=0)
            assert sorted(result.tour) == list(range(problem.size)) and result.length >= 0
            n_toured += 1
    assert rounds / 20 < n_toured < rounds / 2
