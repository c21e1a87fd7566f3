import shutil

import numpy as np
import polars as pl
import pytest

import nonself


def readings(count, seed, **shifts):
    """Invented rows of a machine, with `shifts` added to some columns."""
    rng = np.random.default_rng(seed)
    columns = {name: rng.normal(50, 1, count) for name in ("heat", "flow", "noise")}
    return pl.DataFrame(
        {"id": [f"R{seed}-{at}" for at in range(count)]}
        | {name: cells + shifts.get(name, 0) for name, cells in columns.items()}
        | {"shift": rng.choice(["day", "night"], count)}
    )


@pytest.fixture(scope="session")
def make_readings():
    return readings


@pytest.fixture(scope="session")
def detector():
    """It knows "overheating", and has never met a leak."""
    model = nonself.ImmuneDetector(random_state=0).fit(readings(600, 0))
    return model.teach(readings(8, 1, heat=12), "overheating")


@pytest.fixture(scope="session")
def new_rows():
    return pl.concat([readings(300, 2), readings(15, 3, heat=12), readings(25, 4, flow=-14)])


@pytest.fixture(scope="session")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    # The shell has the same engine, and opens a page in a third of the time.
    if not (chromium := shutil.which("chromium-headless-shell") or shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Open a file offline. The test fails if the page logs an error or asks for anything else."""
    context, faults = browser.new_context(offline=True), []
    context.set_default_timeout(20_000)

    def visit(path, width=1280):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        page.on("pageerror", faults.append)
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda asked: asked.url == path.as_uri() or faults.append(asked.url))
        page.goto(path.as_uri())
        return page

    yield visit
    context.close()
    assert faults == []
