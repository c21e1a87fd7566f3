"""Figures as summaries spell them."""


def percent(share: float) -> str:
    """0.0123 as 1.23%."""
    return f"{100 * share:.3g}%"
