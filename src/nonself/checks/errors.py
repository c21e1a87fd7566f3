"""The errors that nonself raises on purpose. Each message is one line that names the cause."""

import importlib
from types import ModuleType


class NonselfError(Exception):
    """Something that the user can put right."""


class InputError(NonselfError, ValueError):
    """The data, a file or a setting cannot be used."""


class InputTypeError(InputError, TypeError):
    """The data holds something that is neither a number nor text."""


class ModelFileError(InputError):
    """A model file is damaged, foreign or from a newer release."""


class MissingExtraError(NonselfError, ImportError):
    """A feature needs an optional dependency."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs {module.partition('.')[0]}: "
            f'run pip install ".[{extra}]" in the nonself folder.'
        ) from error
