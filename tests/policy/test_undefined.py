"""A `deny` or `require_approval` never vanishes because a value of its result is undefined."""

import pytest

from tests.policy.shop import errors, findings, request, verdicts

PRELUDE = """allow if { input.action in {"refund", "email"}; big }
big if input.params.amount > 100
allow if input.action in {"refund", "email"}
"""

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


@pytest.mark.parametrize("use", ["contains (f)(input.params) if big", "if (f)(input.params)"])
def test_a_function_is_not_called_by_a_name_in_brackets(use):
    (error,) = errors(f"{PRELUDE}f(p) := upper(p.note)\ndeny {use}")
    assert "write `f(...)`" in str(error)


def test_nor_by_a_package_in_brackets():
    main = "package policies.main\nimport data.lib\ndeny contains (lib).f(input.params) if true"
    (error,) = errors({"main.rego": main, "lib.rego": "package lib\nf(p) := upper(p.note)"})
    assert "write `lib.f(...)`" in error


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
    "helper": f"why := {WHY}\ndeny contains why if big",
    "function": 'f(p) := sprintf("no: %s", [p.note])\ndeny contains f(input.params) if big',
    "unused sentence": f'deny if {{ m := {WHY}; big; m != "" }}',
    "untested argument": """f(a, n) := sprintf("%v", [n]) if a > 1
        deny contains m if m := f(input.params.amount, input.params.note)""",
    "argument": "f(n) := upper(n)\ndeny contains f(input.params.note) if big",
    "requirement": 'need := {"role": input.params.note}\nrequire_approval contains need if big',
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


def test_a_field_that_only_another_action_has_is_an_error():
    rule = 'deny contains o if { input.agent.id == "x"; o := input.params.order }'
    assert verdicts(rule, request("email") | {"agent": {"id": "x"}})[0].rule == "policy_error"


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


def test_messages_gathered_from_several_packages_are_safeguarded():
    files = {
        "a.rego": f"package checks.a\nproblems contains {WHY}\nother := input.params.cc",
        "main.rego": "package policies.a\ndeny contains m if m := data.checks[_].problems[_]",
    }
    (verdict,) = verdicts(files, request())
    assert verdict.reason == "a value that a rule needs is undefined at a.rego:2"


PIECE = 'split(input.params.order, "@")[1]'
ITEMS = "some i in input.params.items"
ROLES = 'role := "lead" if input.params.amount < 500\nrole := "cfo" if input.params.amount > 500\n'
# In each, the tests hold for the usual request, and plain `opa` allows it.
LOST = {
    "gap": ROLES + 'require_approval contains {"role": role} if big',
    "gap, assigned first": ROLES + 'require_approval contains {"role": r} if { r := role; big }',
    "gap, no other test": ROLES + 'require_approval contains {"role": role}',
    "gap in a function": 'f(1) := "a"\nf(2) := "b"\ndeny contains f(input.params.amount) if big',
    "piece": f'deny contains m if {{ d := {PIECE}; m := sprintf("到 %s", [d]); big }}',
    "piece in a helper": f"d := {PIECE}\ndeny contains d if big",
    "piece, no other test": f"d := {PIECE}\ndeny contains d",
    "pattern": 'deny contains b if { [_, b] := split(input.params.order, "@"); big }',
    "unified pattern": 'deny contains b if { [_, b] = split(input.params.order, "@"); big }',
    "last argument": "deny contains m if { max([], m); big }",
    "template": f'deny contains $"to {{d}}" if {{ d := {PIECE}; big }}',
    "template as a role": 'require_approval contains {"role": $"{input.params.note}-lead"} if big',
    "with": f'deny contains m if {{ m := {PIECE} with input.now as ""; big }}',
    "member of a builtin": "deny contains m if { big; m := object.union({}, {}).note }",
    "bare set": "notes contains input.params.note if big\ndeny contains m if notes[m]",
    "helper with a body": f"why := m if {{ big; m := {WHY} }}\ndeny contains why",
    "helper as a test": f"why := {WHY} if big\ndeny if why",
    "else": f'why := {WHY} if big else := ""\ndeny contains why if why != ""',
    "default": f"""default d := {{"no": false}}
        d := {{"no": true, "why": {WHY}}} if big
        deny contains d.why if d.no""",
    "deny's else": f"deny := [{PIECE}] if big else := false",
    "call": 'f(p) := {"reason": p.note} if p.amount > 1\ndeny contains m if m := f(input.params)',
    "function's field": "f(p) := p.note if p.amount > 1\ndeny contains m if m := f(input.params)",
    "set": f"problems contains {WHY} if big\ndeny contains m if some m in problems",
    "counted set": f"problems contains {WHY} if big\ndeny if count(problems) > 0",
    "counted field": "found contains input.params.note if big\ndeny if found != set()",
    "any member": "found contains input.params.note if big\ndeny if found[_]",
    "variable under not": f'deny if {{ d := {PIECE}; not d in {{"ours"}}; big }}',
    "whole set": f"problems contains {WHY} if big\ndeny := problems",
    "negated": f"found contains {WHY} if big\nok if count(found) == 0\ndeny if not ok",
    "every": f'found contains {WHY} if big\ndeny if not ok\nok if every f in found {{ f == "" }}',
    "ref head": f"why.large := {WHY} if big\ndeny contains m if some m in why",
    "object's value": f"why[i.sku] := {WHY} if {ITEMS}\ndeny if count(why) > 0",
    "object's key": f"why[{PIECE}] := 1 if big\ndeny if count(why) > 0",
    "comprehension": f"deny := {{m | m := {WHY}; big}}",
    "counted comprehension": f"deny if count([[i.sku, i.name] | {ITEMS}]) > 0",
    "wildcard": 'all contains split(input.params.items[_].sku, "@")[1]\ndeny if count(all) > 0',
    "one owner": f"""owners := {{"S2": "ann"}}
        roles := [owners[i.sku] | {ITEMS}]
        require_approval contains {{"role": r}} if some r in roles""",
    "one name": f"""roles contains i.name if {ITEMS}
        require_approval contains {{"role": r}} if some r in roles""",
    "piece under not": f'deny if {{ not {PIECE} in {{"ours"}}; big }}',
    "entry under not": 't := {"a": ["b"]}\ndeny if not input.params.order in t[input.agent.id]',
}


@pytest.mark.parametrize("rules", LOST.values(), ids=LOST)
def test_a_result_that_is_undefined_though_its_tests_hold_is_a_denial(rules):
    (verdict,) = verdicts(PRELUDE + rules, request())
    assert verdict.rule == "policy_error"
    assert "is undefined at main.rego:" in verdict.reason or "is missing" in verdict.reason


def test_a_value_is_not_needed_until_the_tests_that_follow_it_hold():
    names = ("gap, assigned first", "piece", "pattern", "unified pattern", "last argument", "with")
    rules = "\n".join(LOST[name] for name in (*names, "template", "piece under not"))
    rules = rules.replace("deny if", 'deny contains "x" if')
    assert verdicts(PRELUDE + rules, request(amount=5))[0].result == "ALLOW"


def test_iterating_and_looking_up_remain_tests():
    policy = f"""
    bad contains "x" if input.params.amount < 0
    table := {{"A2": "blocked order"}}
    deny contains sprintf("bad %s", [bad[_]])
    deny contains sprintf("item %s", [input.params.items[_].sku]) if input.params.amount == 7
    deny contains {{"reason": why}} if {{ big; why := table[input.params.order] }}
    deny contains why if {{ big; why := why_not(input.params.order) }}
    deny contains why_not(input.params.order) if input.action == "refund"
    why_not("A3") := "it is frozen"
    hits contains table[i.sku] if {ITEMS}
    deny contains why if some why in hits
    deny contains why if some why in [table[i.sku] | {ITEMS}]
    notes contains lower(input.params.note)
    deny contains "rude" if "fool" in notes
    domain := {PIECE}
    deny contains domain if domain == "evil"
    deny contains d if {{ d := {PIECE}; d != "" }}
    deny contains "named" if count([i.name | {ITEMS}]) > 3
    """
    asked = request(), request(amount=7, items=[]), request(order="A2"), request(order="A3")
    found = verdicts("\n".join([PRELUDE, policy]), *asked)
    assert [one.reason for one in found] == [None, None, "blocked order", "it is frozen"]
    (warning,) = findings(PRELUDE + policy)
    assert "`table[input.params.order]` has no entry" in warning.message


EITHER_WAY = {
    "helper": 'why := "x" if big\ndeny contains {"reason": why} if input.action == "refund"',
    "first found": 'found := [1 | big]\ndeny contains sprintf("%v", [found[0]])',
    "least found": 'found := [1 | big]\ndeny contains sprintf("%v", [min(found)])',
    "named index": 'all contains [n, split(input.params.items[n].sku, "@")[1]]\ndeny := all',
}


@pytest.mark.parametrize("rules", EITHER_WAY.values(), ids=EITHER_WAY)
def test_what_could_be_a_test_or_a_value_is_refused(rules):
    assert "could be a test or only a part of the result" in errors(PRELUDE + rules)[0]


def test_a_list_that_one_absent_field_would_empty_is_refused():
    (error,) = errors('deny if { some t in [input.params.order, input.params.note]; t == "a" }')
    assert "no member of this list is tried when `input.params.note` is missing" in error


def test_not_around_a_call_on_a_field_that_may_be_absent_is_refused():
    policy = """
    deny if not input.params.note in {"a"}
    deny if not startswith(input.claimed.model, "a")
    deny if not lower(input.params.note) == "a"
    deny if not {"a"}[input.params.note]
    deny if { n := input.params; not fine(n.note) }
    deny if { some i in input.params.items; not fine(i.name) }
    deny if not fine(note)
    deny if odd(input.params)
    odd(p) if not p.note > "a"
    deny if { n := input.params.note; not fine(n) }
    note := input.params.note
    fine(text) if text == "a"
    deny if not input.params.note == "a"
    deny if not input.params.note
    deny if not input.params.order in {"a"}
    deny if not object.get(input.params, "note", "") in {"a"}
    deny if { input.params.note; unlisted }
    unlisted if not input.params.note in {"a"}
    """
    found = errors(policy)
    assert [int(error.split(":")[1]) for error in found] == [2, 3, 4, 5, 6, 7, 8, 10, 11]
    assert all("does not hold when `input." in error for error in found)
