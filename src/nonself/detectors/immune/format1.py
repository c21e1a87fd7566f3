"""A detector of format 1 had another kind of score. It is learned again from the rows it kept."""

import warnings

import numpy as np

from nonself.detectors.immune.detector import ImmuneDetector
from nonself.detectors.immune.learning import Inheritance, learn
from nonself.persist.archive import require
from nonself.persist.migration import Record, migrates, upgrade

_SETTINGS = "false_alarm_rate", "suspect_share", "n_jobs", "random_state", "n_cells", "lifespan"
_COLUMN_FACTS = "n_features_in_", "feature_names_in_"


@migrates("ImmuneDetector")
def _immune_detector(old: Record) -> ImmuneDetector:
    model = ImmuneDetector(**{name: old[name] for name in _SETTINGS})
    schema, lessons, kept = upgrade(old["schema_"]), upgrade(old["lessons_"]), old["tolerance_"]
    rows, n_held_out = np.ascontiguousarray(kept["rows"], dtype=np.float64), len(kept["scores"])
    clocks = np.array([kept["ages"], kept["idle"]], dtype=int)
    require(rows.shape[1:] == lessons.rows.shape[1:] == (len(schema.names),), "columns")
    require(clocks.shape == (2, len(rows)) and 2 <= n_held_out <= len(rows), "remembered rows")
    settings = model._settings(schema, model.suspect_share)
    inheritance = Inheritance(clocks, veterans=np.arange(n_held_out, len(rows)))
    # A file must open the same way every time, whatever seed it was made with.
    learned = learn(rows, settings, np.random.default_rng(0), inheritance)
    for name in old.state.keys() & _COLUMN_FACTS:
        setattr(model, name, old[name])
    model._adopt(schema, learned.reference, lessons, np.random.default_rng(0))
    model.n_first_rows_, model.notes_ = old["n_first_rows_"], learned.notes
    model._check_state()
    warnings.warn(
        "This detector is from an earlier release, and was learned again from the rows and "
        "lessons in its file. Its scores differ. Save it to keep it so, or better, fit it again.",
        stacklevel=2,
    )
    return model
