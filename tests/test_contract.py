"""What every public estimator promises."""

import pickle
import sys
from importlib import import_module

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numba.extending import is_jitted
from numpy.testing import assert_array_equal
from sklearn.base import clone, is_regressor
from sklearn.utils.estimator_checks import check_estimator

import nonself

TOLERATES_SELF = dict.fromkeys(
    ["check_outliers_fit_predict", "check_outliers_train"],
    "These want alarms among the training rows, which negative selection never matches.",
)
# Each entry: the package, settings that keep the checks quick, and checks that cannot apply.
ESTIMATORS = {
    "ImmuneDetector": ("detectors", {}, {}),
    "NegativeSelection": ("detectors", {}, TOLERATES_SELF),
    # Its training rows find themselves, so at 1% none of 300 need alarm, as two checks demand.
    "PositiveSelection": ("detectors", {"false_alarm_rate": 0.1}, {}),
    "VDetector": ("detectors", {"n_detectors": 100}, TOLERATES_SELF),
    "NeuralDetector": ("detectors", {"n_steps": 4, "false_alarm_rate": 0.1}, {}),
    "NetworkDetector": ("bayes", {}, {}),
    "SelfOrganizingMap": ("maps", {}, {}),
    "NSSOM": ("maps", {}, {}),
    "ImmuneClassifier": ("classifiers", {"n_generations": 3, "n_lineages": 3}, {}),
    "SelectionCascade": ("classifiers", {}, {}),
    "ClonalClassifier": ("classifiers", {}, {}),
    "AIRS": ("classifiers", {}, {}),
    "ImmuneNetwork": ("classifiers", {}, {}),
    "ClassifierSystem": ("classifiers", {}, {}),
    "FuzzyRuleClassifier": ("fuzzy", {}, {}),
    "FuzzyRuleRegressor": ("fuzzy", {}, {}),
    "EarlyWarning": ("distress", {}, {}),
}


def build(name):
    package, settings, _ = ESTIMATORS[name]
    return getattr(import_module(f"nonself.{package}"), name)(random_state=0, **settings)


def answers(model, table):
    methods = ("score_samples", "predict_proba", "transform", "predict")
    return next(getattr(model, name) for name in methods if hasattr(model, name))(table)


def mixed_table(n_rows=160):
    rng = np.random.default_rng(0)
    size = rng.lognormal(8, 1, n_rows)
    columns = {
        "size": size,
        "level": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(size=n_rows)),
        "colour": rng.choice(["red", "green", "blue"], n_rows).tolist(),
        "open": rng.random(n_rows) < 0.5,
        "constant": np.full(n_rows, 3.0),
    }
    return columns, np.log(size) + rng.normal(0, 0.3, n_rows)


def fit(model, table, amounts):
    return model.fit(table, amounts if is_regressor(model) else (amounts > 8.3).astype(int))


@pytest.fixture(scope="module", params=ESTIMATORS)
def fitted(request):
    columns, amounts = mixed_table()
    frame = pd.DataFrame(columns)
    return fit(build(request.param), frame, amounts), frame


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.thorough(every=9)
def test_scikit_learn_checks(name):
    check_estimator(build(name), expected_failed_checks=ESTIMATORS[name][2])


def test_same_seed_gives_the_same_model_from_polars_and_leaves_global_state(fitted):
    model, frame = fitted
    columns, amounts = mixed_table()
    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    again = fit(clone(model), pl.DataFrame(columns), amounts)
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002
    assert_array_equal(answers(again, pl.DataFrame(columns)), answers(model, frame))


def test_columns_are_matched_by_name(fitted):
    model, frame = fitted
    shuffled = frame[frame.columns[::-1]].rename(columns=str.upper).assign(extra=1)
    assert_array_equal(answers(model, shuffled), answers(model, frame))
    with pytest.raises(nonself.InputError, match="size"):
        answers(model, frame.drop(columns="size"))


def test_a_row_does_not_depend_on_its_batch(fitted):
    model, frame = fitted
    singly = np.concatenate([answers(model, frame[row : row + 1]) for row in range(5)])
    np.testing.assert_allclose(singly, answers(model, frame)[:5], rtol=1e-9, atol=1e-12)


def test_strange_cells_get_finite_answers(fitted):
    model, frame = fitted
    strange = frame[:4].assign(
        colour=["mauve", None, "RED", "red"], size=[1e300, -np.inf, np.nan, 0], constant=4.0
    )
    assert np.isfinite(answers(model, strange)).all()


def test_a_saved_model_answers_identically(fitted, tmp_path):
    model, frame = fitted
    model.save(tmp_path / "model.nonself")
    loaded = nonself.load(tmp_path / "model.nonself")
    assert type(loaded) is type(model)
    assert_array_equal(answers(loaded, frame), answers(model, frame))


def test_a_model_that_is_unpickled_read_only_compiles_nothing(fitted):
    """As Dask and joblib give it to their workers."""
    model, frame = fitted
    expected, buffers = answers(model, frame), []
    content = pickle.dumps(model, 5, buffer_callback=buffers.append)
    twin = pickle.loads(content, buffers=[bytes(buffer.raw()) for buffer in buffers])
    modules = [module for name, module in sys.modules.items() if name.startswith("nonself.")]
    kernels = [one for module in modules for one in vars(module).values() if is_jitted(one)]
    before = [len(kernel.signatures) for kernel in kernels]
    assert_array_equal(answers(twin, frame), expected)
    assert [one for one, n in zip(kernels, before, strict=True) if len(one.signatures) > n] == []
