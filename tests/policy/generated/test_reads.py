"""OPA is sent only what a policy can read, and must answer as it does for the whole input."""

import json
from random import Random

import pytest

from interlock_core.policy import opa
from interlock_core.policy.analysis.program import Program
from interlock_core.policy.analysis.reads import input_reads, pruned
from interlock_core.processes import binaries
from tests.policy.shop import request, verdicts

NAMES = ["a", "b", "c d"]
# Each gives `seen` a value that depends on the reference REF.
USES = [
    "seen := REF",
    "seen if not REF",
    "seen := count(REF)",
    "seen contains [k, v] if some k, v in REF",
    "seen contains v if v := REF[_].a",
    "seen := REF[input.params.key]",
    "seen := REF[0]",
    "seen contains path if walk(REF, [path, _])",
    "seen if { every v in REF { v != 1 } }",
    "seen := [v | v := REF.b]",
    'seen := $"{REF}"',
    "seen := v.a if v := REF",
    'seen := v if { {"a": v} = REF }',
    "f(x) := x.b\nseen := f(REF)",
    "seen := 1 if false else := REF",
    "seen[REF] := 1",
    "seen := data.table[REF]",
    "seen := [REF][0].a",
    'seen := object.get(REF, "a", input.params.key)',
    'seen := object.get(REF, ["a", "b"], 0)',
    'seen := object.get(REF, ["a", 0], 0)',
    "seen := object.get(REF, [], 0)",
    "seen := object.get(REF, input.params.key, 0)",
    'seen := object.get(object.get(REF, "a", {}), "b", 0)',
    'seen := v if object.get(REF, "b", 0, v)',
    'seen := [object.get, REF, "a", 0] if object := {"get": 1}',
    'object.get(x, _, _) := x\nseen := object.get(REF, "a", 0)',
    'f(x, _, _) := x\nseen := v if v := object.get(REF, "a", 0) with object.get as f',
    "g := input.a\nseen := v if v := g with input as REF",
    "import REF as p\nseen := p.a",
    "import REF as p\nseen := [p, [p | p := 1]]",
    "import input.params\nseen := params.a.b",
    "test_helper := REF\nseen := test_helper",
    "test_helper(_) := REF\nseen := (test_helper)(1)",
    "g := REF\nseen := v if v := g with input.params.a.b as input.params.key",
    "g := REF\nseen := v if v := g with input.params.b.a.b as 1",
    "g := data.given.a\nseen := v if v := g with data.given as REF",
    "f(x) := 1\nseen := v if v := f(REF) with f as json.marshal",
    "# METADATA\n# custom: {type: ref, value: x}\nseen := REF",
]


def reference(random):
    steps = random.choices(NAMES, k=random.randint(0, 2))
    return "input.params" + "".join(f'["{step}"]' for step in steps)


def value(random, depth):
    if depth and random.random() < 0.75:
        return {name: value(random, depth - 1) for name in NAMES if random.random() < 0.85}
    return random.choice([1, 2, "a", None, False, [], [{"a": 1, "b": 2}, 3]])


def reads_of(*bodies):
    files = {f"{n}.rego": f"package policies.p{n}\n{body}" for n, body in enumerate(bodies)}
    return input_reads(Program(binaries.find("opa", None), files))


def test_opa_sees_the_same_in_a_pruned_input_as_in_the_whole():
    random, binary = Random(0), binaries.find("opa", None)
    files, cases = {"data.json": '{"table": {"a": "found"}}'}, []
    for number, use in enumerate(USES * 2):
        file = {f"{number}.rego": f"package p{number}\n{use.replace('REF', reference(random))}"}
        files |= file
        reads = input_reads(Program(binary, file))
        for _ in range(25):
            params = {name: value(random, 3) for name in NAMES} | {"key": random.choice(NAMES)}
            whole = {"action": "x", "params": params}
            cases.append((f"p{number}", whole, pruned(whole, reads)))

    query = "[[[s | s := data[c[0]].seen with input as one] | some one in [c[1], c[2]]]"
    with opa.scratch(files) as folder:
        arguments = ("eval", "--format=raw", "-I", "--data=.", f"{query} | some c in input]")
        seen, errors = opa.run(binary, *arguments, cwd=folder, stdin=json.dumps(cases).encode())

    assert isinstance(seen, list), errors
    assert [case for case, (all_, part) in zip(cases, seen, strict=True) if all_ != part] == []
    assert sum(whole != part for _, whole, part in cases) > len(cases) / 2
    assert sum(bool(all_) for all_, _ in seen) > len(cases) / 2


@pytest.mark.parametrize(
    ("rego", "params"),
    [
        ("deny if input.params.a.b > input.params.c", {"a": {"b": None}, "c": None}),
        ('deny if object.get(input.params, "a", false)', {"a": None}),
        ("deny if input.params.a\ntest_it if deny with input as {}", {"a": None}),
        ("deny if input.params.a\ntest_it if deny with input.params as {}", {"a": None}),
        ("deny if input.params.a.b\ndeny if count(input.params) > 1", None),
    ],
)
def test_only_what_a_policy_names_is_read(rego, params):
    assert reads_of(rego) == {"action": None, "params": params}


def test_each_package_adds_to_what_is_sent():
    policy = {
        "small.rego": 'package policies.a\nallow if input.action == "refund"',
        "items.rego": 'package policies.b\ndeny if { some i in input.params.items; i.sku == "X" }',
    }
    answers = verdicts(policy, request(), request(items=[{"sku": "S"}, {"sku": "X"}]))
    assert [answer.result for answer in answers] == ["ALLOW", "DENY"]
