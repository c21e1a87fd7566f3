"""Schemas from model files of format 1."""

from nonself.data.schema import Schema
from nonself.persist.migration import Record, carry_over, migrates


@migrates("Schema")
def _schema(old: Record) -> Schema:
    return carry_over(old, Schema, keys=None, marks={}, units={})
