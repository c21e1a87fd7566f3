from nonself.data.notation import _ambiguity as ambiguity  # noqa: F401
