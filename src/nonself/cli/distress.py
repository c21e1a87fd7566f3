"""`nonself distress`"""

from cyclopts import App

app = App(name="distress", help="Warn of company failure from financial statements.")

_COMMANDS = {
    "ratios": ("figures", "Turn statements into ratios and their changes."),
    "scores": ("figures", "Give the Altman, Ohlson and Zmijewski scores."),
    "rate": ("rate", "Give each firm a probability of failure and a grade, with no training."),
    "fit": ("fit", "Learn an early warning from firms whose fate is known."),
    "predict": ("predict", "Say which firms are in trouble, and why."),
    "compare": ("compare", "Test the early warning against the classic scores and other methods."),
    "validate": ("validate", "Test a model out of time, and write its model document."),
}
for _rank, (_name, (_module, _summary)) in enumerate(_COMMANDS.items()):
    app.command(
        f"nonself.cli.distress_{_module}:{_name}", name=_name, help=_summary, sort_key=_rank
    )
