"""A `deny` or `require_approval` never vanishes because its result reads a missing field."""

import pytest

from tests.policy.shop import errors, findings, request, verdicts

PRELUDE = 'allow if input.action in {"refund", "email"}\nbig if input.params.amount > 100\n'

FIRES = {
    "inline": 'deny contains sprintf("no: %s", [input.params.note]) if big',
    "assigned": 'deny contains m if { big; m := sprintf("no: %s", [input.params.note]) }',
    "assigned first": 'deny contains m if { m := sprintf("no: %s", [input.params.note]); big }',
    "unified": 'deny contains m if { big; sprintf("no: %s", [input.params.note]) = m }',
    "output argument": 'deny contains m if { big; sprintf("no: %s", [input.params.note], m) }',
    "concat": 'deny contains concat(" ", ["no:", input.params.note]) if big',
    "member": 'deny contains {"é": 1, "reason": sprintf("no: %s", [input.params.note])} if big',
    "builtin": 'deny contains sprintf("no: %s", [upper(input.params.note)]) if big',
    "brackets": 'deny contains sprintf("no: %v", [(input.params.extra.n + 1) * 2]) if big',
    "alias": 'deny contains sprintf("no: %s", [p.note]) if { p := input.params; p.amount > 1 }',
    "item": 'deny contains sprintf("no: %s", [i.name]) if { some i in input.params.items }',
    "index": 'deny contains sprintf("no: %s", [input.params.items[3].sku]) if big',
    "claimed": 'deny contains sprintf("no: %s", [input.claimed.context.ticket]) if big',
    "fact": 'deny contains sprintf("no: %s", [input.facts.risk.why]) if big',
    "two steps": """deny contains {"reason": m} if {
        big
        m := sprintf(
            "no: %s", [input.params.address.city],
        )
    }""",
    "looked at": 'deny contains m if { big; m := sprintf("no: %s", [input.params.note]); m != "" }',
    "import": 'import input.params.note\ndeny contains sprintf("no: %s", [note]) if big',
    "piece": 'deny contains sprintf("no: %s", [split(input.params.order, "@")[1]]) if big',
    "helper's value": 'n := input.params.note\ndeny contains sprintf("no: %s", [n]) if big',
    "table": 't := {"a": "b"}\ndeny contains sprintf("no: %s", [t[input.params.order]]) if big',
    "table in a helper": """t := {"a": "b"}
        owner := t[input.params.order]
        deny contains sprintf("no: %s", [upper(owner)]) if big""",
    "merged": """p := object.union({"a": 1}, input.params)
        deny contains sprintf("no: %s", [p.note]) if big""",
    "defaulted helper": """default p := {}
        p := input.params if big
        deny contains sprintf("no: %s", [p.note]) if big""",
    "empty": 'deny contains sprintf("no: %s", [max([n | some n in input.params.extra])]) if big',
    "printed": 'deny contains m if { big; m := sprintf("no: %s", [input.params.note]); print(m) }',
}


@pytest.mark.parametrize("rule", FIRES.values(), ids=FIRES)
def test_a_read_inside_the_rules_own_message_takes_a_stand_in(rule):
    (verdict,) = verdicts(PRELUDE + rule, request())
    assert (verdict.result, verdict.reason) == ("DENY", "no: (missing)")


def test_a_stand_in_changes_nothing_else():
    present, small = verdicts(PRELUDE + FIRES["inline"], request(note="late"), request(amount=5))
    assert (present.reason, small.result) == ("no: late", "ALLOW")


def test_a_requirement_survives_a_missing_reason_but_not_a_missing_role():
    policy = """
    require_approval contains {"role": "finance", "reason": input.params.note} if big
    require_approval contains {"role": sprintf("%s-lead", [input.params.cc])} if {
        input.action == "email"
    }"""
    refund, email = verdicts(PRELUDE + policy, request(), request("email"))
    assert (refund.result, refund.requirements[0].role) == ("EXCEPTION_REQUIRED", "finance")
    assert (email.result, email.rule) == ("DENY", "policy_error")


WHY = 'sprintf("no: %s", [input.params.note])'
REFUSED = {
    "whole": "deny contains input.params.note if big",
    "variable": 'deny contains sprintf("no: %s", [n]) if { big; n := input.params.note }',
    "two variables": "deny contains m if { big; n := input.params.note; m := upper(n) }",
    "reordered": "deny contains m if { big; m = upper(n); n = input.params.note }",
    "destructured": 'deny contains b if { big; [_, b] := split(input.params.note, "@") }',
    "iterated literal": "deny contains m if { big; some m in [input.params.note] }",
    "template": 'deny contains m if { big; n := input.params.note; m := $"no: {n}" }',
    "with": 'deny contains m if { big; m := input.params.note with input.now as "" }',
    "bare set": "notes contains input.params.note if big\ndeny contains m if notes[m]",
    "helper": f"why := {WHY}\ndeny contains why if big",
    "helper with a body": f"why := m if {{ big; m := {WHY} }}\ndeny contains why",
    "function": 'f(p) := sprintf("no: %s", [p.note])\ndeny contains f(input.params) if big',
    "argument": "f(n) := upper(n)\ndeny contains f(input.params.note) if big",
    "set": f"problems contains {WHY} if big\ndeny contains m if some m in problems",
    "counted set": f"problems contains {WHY} if big\ndeny if count(problems) > 0",
    "whole set": f"problems contains {WHY} if big\ndeny := problems",
    "comprehension": f"deny := {{m | big; m := {WHY}}}",
    "requirement": 'need := {"role": input.params.note}\nrequire_approval contains need if big',
    "gathered": f"why.large := {WHY} if big\ndeny contains m if some m in why",
    "negated": f"found contains {WHY} if big\nok if count(found) == 0\ndeny if not ok",
    "cases": """role := "cfo" if input.params.note == "x"
        role := "finance" if input.params.note != "x"
        require_approval contains {"role": role} if big""",
    "defaulted parent": """c := object.get(input.params, "extra", {})
        deny contains c.note if big""",
}


@pytest.mark.parametrize("rules", REFUSED.values(), ids=REFUSED)
def test_a_read_that_could_be_a_test_is_refused(rules):
    (error,) = errors(PRELUDE + rules)
    assert "would not fire when `input.params." in error and ".note` is missing" in error


def test_a_read_in_another_package_is_placed_there():
    (error,) = errors(
        {
            "lib.rego": 'package lib\n\nwhy(p) := sprintf("by %s", [p.claimed.model])',
            "main.rego": "package policies.a\nimport data.lib\ndeny contains lib.why(input)",
        }
    )
    assert error.startswith("lib.rego:3: the `deny` at main.rego:3 would not fire")


def test_a_field_that_only_another_action_requires_is_refused():
    (error,) = errors('deny contains o if { input.agent.id == "x"; o := input.params.order }')
    assert "`input.params.order` is missing" in error


ORDINARY = """
import data.lib

deny contains m if { big; o := input.params.order; m := sprintf("order %s", [o]) }
deny contains m if { input.params.cc; c := input.params.cc; m := sprintf("cc %s", [c]) }
deny contains m if { n := input.params.note; contains(n, "x"); m := sprintf("note %s", [n]) }
deny contains m if { big; m := object.get(input.params, "note", "none") }
deny contains m if { m := data.blocked[input.params.cc] }
deny contains m if { some i in input.params.items; s := i.sku; m := sprintf("item %s", [s]) }
deny contains m if { "note" in object.keys(input.params); m := input.params.note }
deny contains m if { object.get(input.params, "note", "") != ""; m := input.params.note }
deny contains m if { input.action != "email"; m := input.params.order }
deny contains m if { not input.action in {"email"}; m := input.params.order }
deny contains m if { some m in input.facts.risk.flags }
deny contains key if { cc := input.params.cc; key := sprintf("%s %s", [cc, who]); key == "a b" }
deny contains lib.why(input.params) if big
deny contains lib.check(input.params) if big
deny contains m if { some m in problems }
deny contains m if { big; t := input.facts.order.customer.tier; m := sprintf("tier %s", [t]) }
deny contains m if { big; u := input.usage.daily; m := sprintf("%v by %s", [u, who]) }
deny contains sprintf("to %s", [r]) if { some r in recipients; endswith(r, ".test") }
deny contains sprintf("%d too many", [count(recipients)]) if count(recipients) > 5
deny contains sprintf("with %s", [note]) if big
deny contains sprintf("with %s", [label]) if big
deny contains sprintf("with %s", [either]) if big
deny contains $"note {input.params.note}" if big
deny contains "ticket" if not input.claimed.context.ticket.id
deny contains "free-form" if input.params.extra.a.b == input.facts.risk.score
deny contains "empty" if input.claimed == {"model": "m"}
deny contains "null" if input.params.note == null
deny contains "all" if every i in input.params.items { i.name == "x" }
deny contains "shadow" if {
    i := input.params.address
    [i.sku | some i in input.params.items] == [i.city]
}
require_approval contains {"role": role, "quorum": count(input.params.items)} if big

problems contains sprintf("order %s", [input.params.order]) if big
recipients contains input.params.to
recipients contains input.params.cc
who := input.agent.id
default note := "none"
note := input.params.note
label := input.params.note if big else := "none"
either := input.params.note
either := "none" if not input.params.note
role := "cfo" if input.params.amount > 1000
role := "finance" if input.params.amount <= 1000
"""
LIBRARY = """
package lib
why(p) := sprintf("order %s", [p.order])
check(p) := "rude note" if p.note == "rude"
"""


def test_ordinary_ways_of_writing_messages_are_accepted():
    main = "package policies.main\n" + ORDINARY + PRELUDE
    assert findings({"main.rego": main, "lib.rego": LIBRARY, "blocked.json": '{"a": "b"}'}) == []


TABLE = 'table := {"A2": "ann"}\n'
NO_ENTRY = {
    "computed": "deny contains m if { big; b := json.unmarshal(input.params.order); m := b.note }",
    "computed at once": "deny contains m if { big; m := json.unmarshal(input.params.order).note }",
    "whole": "require_approval contains table[input.params.order] if big",
    "helper": 'why := sprintf("ask %s", [table[input.params.order]])\ndeny contains why if big',
    "only test": 'deny contains {"reason": table[input.params.order]} if input.action == "refund"',
}


@pytest.mark.parametrize("rules", NO_ENTRY.values(), ids=NO_ENTRY)
def test_a_lookup_that_can_take_no_stand_in_is_refused(rules):
    (error,) = errors(PRELUDE + TABLE + rules)
    assert "` has no entry" in error


def test_a_role_that_the_table_lacks_is_a_denial():
    rule = 'require_approval contains {"role": table[input.params.order]} if big'
    listed, unlisted = verdicts(PRELUDE + TABLE + rule, request(order="A2"), request())
    assert (listed.requirements[0].role, unlisted.rule) == ("ann", "policy_error")


def test_an_item_keeps_its_schema_through_a_comprehension():
    rules = "all := [i | some i in input.params.items]\ndeny contains i.%s if some i in all"
    assert errors(PRELUDE + rules % "sku") == []
    assert "`input.params.items[_].name` is missing" in errors(PRELUDE + rules % "name")[0]


def test_messages_gathered_from_several_packages_are_checked():
    (error,) = errors(
        {
            "a.rego": f"package checks.a\nproblems contains {WHY}\nother := input.params.cc",
            "main.rego": "package policies.a\ndeny contains m if m := data.checks[_].problems[_]",
        }
    )
    assert error.startswith("a.rego:2: the `deny` at main.rego:2 would not fire")


def test_iterating_and_looking_up_remain_conditions():
    policy = """
    bad contains "x" if input.params.amount < 0
    table := {"A2": "blocked order"}
    deny contains sprintf("bad %s", [bad[_]])
    deny contains sprintf("item %s", [input.params.items[_].sku]) if input.params.amount == 7
    deny contains {"reason": why} if { big; why := table[input.params.order] }
    require_approval contains {"role": role} if input.action == "refund"
    role := "cfo" if input.params.amount > 1000
    found := [item.sku | some item in input.params.items; item.sku == "S2"]
    deny contains {"reason": found[0]} if big
    deny contains {"reason": min(found)} if input.action == "refund"
    deny contains {"reason": first} if big
    first := sku if some sku in found
    deny contains {"reason": why_not(input.params.order)} if big
    why_not("A3") := "it is frozen"
    """
    asked = request(), request(amount=7, items=[]), request(order="A2")
    assert [v.result for v in verdicts(PRELUDE + policy, *asked)] == ["ALLOW", "ALLOW", "DENY"]
    (warning,) = findings(PRELUDE + policy)
    assert "`table[input.params.order]` has no entry" in warning.message
