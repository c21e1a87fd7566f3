import random

import pytest

from nonself import InputError
from nonself.fuzzy import FuzzySystem, FuzzyVariable, terms
from nonself.fuzzy.inference.parsing import MAX_BYTES
from nonself.fuzzy.inference.rules import FuzzyClause

NAMES = ["low", "very low", "no change", "2", "rock and roll", 'a "b"', "größer", "10%"]
INPUT = FuzzyVariable("room size", (0, 1), dict.fromkeys(NAMES, terms.ramp(0, 1)))
OUTPUTS = [FuzzyVariable(name, (0, 1), {"on": terms.constant(1)}) for name in ("fan", "lamp")]


def read(text):
    return FuzzySystem([INPUT], OUTPUTS, text).rules


@pytest.mark.parametrize(
    ("phrase", "term", "hedges"),
    [
        ("LOW", "low", ()),
        ("very low", "very low", ()),
        ('very "low"', "low", ("very",)),
        ("not Very no  change", "no change", ("not", "very")),
        ("2", "2", ()),
        ("10%", "10%", ()),
        ("größer^1.5", "größer", (1.5,)),
        ('"rock and roll"', "rock and roll", ()),
        ('NOT "a ""b"""', 'a "b"', ("not",)),
    ],
)
def test_terms_and_hedges_are_read_and_written_back(phrase, term, hedges):
    (rule,) = read(f"if Room Size is {phrase} then fan is on")
    assert rule.condition == FuzzyClause("room size", term, hedges)
    assert read(str(FuzzySystem([INPUT], OUTPUTS, [rule]))) == (rule,)


def test_rules_as_people_type_them():
    rules = read(
        """# a comment
        RULE 1: IF room size IS low
                THEN fan IS on AND lamp IS on WITH .5;  // another
        If room size is 2 then fan is on with 0.2, lamp is on with 1e-1.
        """
    )
    assert [(len(rule.conclusions), rule.weight) for rule in rules] == [
        (2, 0.5),
        (1, 0.2),
        (1, 0.1),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("IF size IS low THEN fan IS on", "no input 'size'. It has room size"),
        ("IF room size IS tall THEN fan IS on", "no term 'tall'"),
        ("IF room size IS rather low THEN fan IS on", "hedge 'rather' is not supported"),
        ("IF room size = low THEN fan IS on", "Expected .*IS.* found '='"),
        ("IF (room size IS low THEN fan IS on", r"Expected .*'\)'"),
        ("IF room size IS low", "found the end"),
        ("IF room size IS low THEN fan IS on WITH 2", "from 0 to 1"),
        ("IF room size IS low THEN fan IS on WITH much", "'much'.* not supported"),
        ("IF room size IS low THEN fan IS NOT on", "Sugeno output is not supported"),
        ("IF " + "(" * 100_000, "nested more than 50"),
        (
            "IF " + ("NOT " * 40 + "(") * 40 + "room size IS 2" + ")" * 40 + " THEN fan IS on",
            "nested more than 50",
        ),
        ("IF room size IS " + "very " * 1000 + "low THEN fan IS on", "more than 50 hedges"),
    ],
    ids=range(12),
)
def test_errors_name_the_line(text, message):
    with pytest.raises(InputError, match=f"^Line 3: .*{message}"):
        read(f"\nIF room size IS low THEN fan IS on\n{text}")


def test_an_error_in_a_list_names_the_rule():
    with pytest.raises(InputError, match=r"^Rule 2: .*no output 'door'"):
        read(["IF room size IS low THEN fan IS on", "IF room size IS low THEN door IS on"])


def test_limits_of_size(monkeypatch):
    with pytest.raises(InputError, match="limit of 4 MB"):
        read(" " * (MAX_BYTES + 1))
    with pytest.raises(InputError, match="1,000,000 words"):
        read("IF " + "NOT " * 1_000_000)
    monkeypatch.setattr("nonself.fuzzy.inference.parsing.MAX_RULES", 100)
    with pytest.raises(InputError, match="limit of 100 rules"):
        read("IF room size IS low THEN fan IS on\n" * 1000)
    nested = "(room size IS 2 OR " * 49 + "room size IS low" + ")" * 49
    assert len(read(f"IF {nested} THEN fan IS on")) == 1


def test_flat_rules_read_as_the_grammar_reads_them():
    rng = random.Random(0)
    words = ["IF", "then", "and", "or", "not", "is", "with", "very", "low", "2", "0.5", "fan", ";"]
    usual = "RULE 1: IF room size IS NOT low AND room size IS very low THEN fan IS on WITH 0.5"

    def outcome(text):
        try:
            return read(text)
        except InputError as error:
            return str(error)

    for _ in range(600):
        line = usual.split()
        for _ in range(rng.randrange(3)):
            at = rng.randrange(len(line))
            line[at : at + rng.randrange(2)] = rng.sample(words, rng.randrange(3))
        assert outcome(" ".join(line)) == outcome(" ".join(line) + " # which is not flat")
