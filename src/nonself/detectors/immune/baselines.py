"""A number's own level and spread for each category, such as each shop, shrunk for small groups."""

import numpy as np

# For each category: its level, its variance as a multiple of the usual one, and how unsure its
# level is. The last row stands for categories that were never seen.
SHIFT, WIDTH, DOUBT = range(3)

_LEAST_SHARE = 0.02
_SIGNIFICANT = 5.0  # standard errors
_MEDIAN_COST = np.pi / 2  # a median's variance against a mean's
_SPREAD_NOISE = 0.8  # the variance of the log of a spread, times the rows that it rests on
_SPREAD_TRUST = 0.7  # a group's own spread may come from its anomalies
_NARROWEST = 0.1


def explained_shares(codes: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """For each row of `amounts`, the share of its variance that lies between categories.

    It is 0 where chance could give as much. Negative codes and NaN amounts take no part.
    """
    shares = np.zeros(len(amounts))
    for at, cells in enumerate(amounts):
        known = (codes >= 0) & (cells == cells)
        groups, cells = codes[known], cells[known].astype(np.float64)
        counts = np.bincount(groups)
        n_groups = np.count_nonzero(counts)
        if n_groups < 2 or len(cells) < n_groups + 5 or not cells.std():
            continue
        cells = (cells - cells.mean()) / cells.std()
        between = (np.bincount(groups, cells) ** 2 / counts.clip(1)).sum()
        within = max(len(cells) - between, 0) / (len(cells) - n_groups)
        error = np.sqrt(2 / (n_groups - 1) + 2 / (len(cells) - n_groups))
        is_clear = between / (n_groups - 1) > within * (1 + _SIGNIFICANT * error + error**2)
        shares[at] = (1 - within) * (is_clear and 1 - within > _LEAST_SHARE)
    return shares


def learn_baselines(codes: np.ndarray, amounts: np.ndarray, n_categories: int) -> np.ndarray:
    """`SHIFT`, `WIDTH` and `DOUBT` of `amounts` for each category, by empirical Bayes."""
    known = (codes >= 0) & (amounts == amounts)
    groups, amounts = codes[known], amounts[known].astype(np.float64)
    counts = np.bincount(groups, minlength=n_categories + 1)
    medians, seen = _medians(groups, amounts, counts), counts > 0
    sizes = np.abs(amounts - medians[groups])
    freedom = (counts - 1).clip(0)
    sizes = sizes.clip(None, 8 * sizes.sum() / max(freedom.sum(), 1))
    usual = max(sizes.sum() / max(freedom.sum(), 1), 1e-6)

    noise = np.where(counts > 2, _MEDIAN_COST, 1) * (np.pi / 2 * usual**2) / counts.clip(1)
    centre = np.median(medians[seen])
    between = max(np.mean((medians[seen] - centre) ** 2 - noise[seen]), 0)
    trust = seen * between / (between + noise)

    spreads = np.bincount(groups, sizes, len(counts)) / freedom.clip(1) / usual
    logs, log_noise = np.log(spreads.clip(_NARROWEST)), _SPREAD_NOISE / freedom.clip(1)
    enough = freedom >= 4
    varied = max(np.mean(logs[enough] ** 2 - log_noise[enough]), 0) if enough.any() else 0.0
    spread_trust = (freedom > 1) * _SPREAD_TRUST * varied / (varied + log_noise)
    # Too narrow a guess would raise alarms, so an unsure spread is taken to be wider.
    widths = np.exp(2 * spread_trust * logs + (1 - spread_trust / _SPREAD_TRUST) * min(varied, 1))
    shifts = centre + trust * (medians - centre)
    return np.column_stack([shifts, widths, between * (1 - trust)])


def _medians(groups: np.ndarray, amounts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    order = amounts.argsort()
    small = groups[order].astype(np.min_scalar_type(len(counts)))  # sorts by radix
    ordered = np.append(amounts[order[small.argsort(kind="stable")]], 0)
    starts = np.cumsum(counts) - counts
    return (ordered[starts + (counts - 1).clip(0) // 2] + ordered[starts + counts // 2]) / 2
