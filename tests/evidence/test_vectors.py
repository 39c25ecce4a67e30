"""Published test vectors, and agreement with a reference implementation."""

import itertools
import json
from base64 import b64decode
from pathlib import Path

import pytest
import rfc8785
from hypothesis import given, settings
from hypothesis import strategies as st

from interlock._shared import jsonio
from interlock_core.evidence import merkle

VECTORS = Path(__file__).parents[3] / "shared" / "vectors"
needs_vectors = pytest.mark.skipif(not VECTORS.is_dir(), reason="../shared/vectors is absent")


def merkle_cases(kind):
    paths = sorted((VECTORS / "rfc6962" / kind).rglob("*.json"))
    assert len(paths) > 50
    for path in paths:
        case = json.loads(path.read_bytes())
        yield path, case, [b64decode(digest) for digest in case["proof"] or []]


@needs_vectors
def test_rfc6962_inclusion_vectors():
    for path, case, proof in merkle_cases("inclusion"):
        leaf, root = b64decode(case["leafHash"]), b64decode(case["root"])
        accepted = merkle.proves_inclusion(proof, leaf, case["leafIdx"], case["treeSize"], root)
        assert accepted != case["wantErr"], path


@needs_vectors
def test_rfc6962_consistency_vectors():
    for path, case, proof in merkle_cases("consistency"):
        old, new = b64decode(case["root1"]), b64decode(case["root2"])
        accepted = merkle.proves_consistency(proof, case["size1"], old, case["size2"], new)
        assert accepted != case["wantErr"], path


def test_every_proof_made_from_stored_nodes_verifies():
    frontier, rows, roots = [], [], {}
    for position in range(40):
        rows.append(merkle.append(frontier, position, merkle.leaf_hash(bytes([position]))))
        roots[position + 1] = merkle.root(frontier)

    def prove(spans):
        wanted = [node for span in spans for node in merkle.nodes_of(span)]
        return merkle.hashes(spans, {n: rows[merkle.last_leaf(n)][n[0]] for n in wanted})

    for size, root in roots.items():
        assert prove([(0, size)]) == [root]
        for at in range(size):
            proof = prove(merkle.inclusion_spans(at, size))
            assert merkle.proves_inclusion(proof, rows[at][0], at, size, root)
            proof = prove(merkle.consistency_spans(at + 1, size))
            assert merkle.proves_consistency(proof, at + 1, roots[at + 1], size, root)


@needs_vectors
def test_rfc8785_vectors():
    inputs = sorted((VECTORS / "rfc8785" / "input").iterdir())
    assert inputs
    for path in inputs:
        expected = (VECTORS / "rfc8785" / "output" / path.name).read_bytes()
        assert jsonio.canonical(jsonio.parse(path.read_bytes())) == expected, path


# Characters on which serialisers and key orders differ, and ones that look like parts of numbers.
texts = st.text(
    '"\\:,]}e-+.01a\x00\x1f\x7f\u2028\ud7ff\ue000\uffff\U00010000\U0001f600', max_size=4
)
numbers = (
    st.integers(-(2**53) + 1, 2**53 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.builds(
        lambda digits, power: float(f"{digits}e{power}"), st.integers(), st.integers(-30, 30)
    )
)
values = st.recursive(
    st.none() | st.booleans() | numbers | texts | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=4),
    max_leaves=6,
)


@given(values)
@settings(max_examples=500, derandomize=True, deadline=None, database=None)
def test_canonical_form_agrees_with_the_reference(value):
    assert jsonio.canonical(value) == rfc8785.dumps(value)


@pytest.mark.parametrize("digits", ["1", "-1", "1.5", "9.999", "1.2345678901234567"])
def test_canonical_numbers_agree_with_the_reference_at_every_magnitude(digits):
    for power in range(-324, 308):
        number = float(f"{digits}e{power}")
        for value in (number, [number, 0], {"a": number}):
            assert jsonio.canonical(value) == rfc8785.dumps(value)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"b": [25.0, -0.0, 0.5], "a": "1.0,"}, b'{"a":"1.0,","b":[25,0,0.5]}'),
        ([1.0, 2.0**53, 1e21, 1e-7], b"[1,9007199254740992,1e+21,1e-7]"),
        ({"\uff01": 1.0, "\U0001f600": 2.0}, '{"\U0001f600":2,"\uff01":1}'.encode()),
    ],
)
def test_a_whole_float_loses_its_point_and_nothing_else_changes(value, expected):
    assert jsonio.canonical(value) == expected


def test_whole_floats_are_told_from_strings_that_look_like_them():
    parts = [1.0, -0.0, -10.0, 1e-6, "1.0,", "-0.0]", '"', "\\", '\\"', '".0}', ""]
    for value in itertools.product(parts, repeat=3):
        assert jsonio.canonical(value) == rfc8785.dumps(value)
