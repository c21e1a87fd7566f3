"""Maps from model files of format 1."""

from nonself.maps.nssom import NSSOM
from nonself.persist.migration import Record, carry_over, migrates


@migrates("NSSOM")
def _nssom(old: Record) -> NSSOM:
    points, responses = old["witnesses_"], old["witness_responses_"]
    return carry_over(old, NSSOM, held_out_points_=points, held_out_responses_=responses)
