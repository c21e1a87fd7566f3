import numpy as np
import pytest

from nonself.data.labels import find_others


@pytest.mark.parametrize("dtype", [object, str])
def test_other_labels_are_found_by_their_text_and_not_their_identity(dtype):
    labels = np.array(["normal", "leak", "".join(["nor", "mal"]), "", "normal", "jam"], dtype)
    assert find_others(labels, "normal").tolist() == [1, 3, 5]
    assert find_others(labels[::-2], "normal").tolist() == [0, 1, 2]
