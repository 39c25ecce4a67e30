package interlock.verdict_test

import data.interlock.verdict

_silent := {"revision": "r1", "deny": {}, "require_approval": {}, "allow": {}}

_combined(rules) := answer if {
	# regal ignore:with-outside-test-context,external-reference
	answer := verdict.combined with data.interlock.rules as object.union(_silent, rules)
}

test_silence_is_a_denial if _combined({}) == {"result": "DENY", "fired": {}}

test_empty_and_false_rules_have_not_fired if {
	idle := {"a": set(), "b": false, "c": []}

	_combined({"deny": idle, "require_approval": idle, "allow": idle}) == {"result": "DENY", "fired": {}}
}

test_allow_needs_no_other_rule if {
	_combined({"allow": {"a": {"small"}, "b": set()}}) == {"result": "ALLOW", "fired": {"a": {"small"}}}
}

test_every_requirement_is_kept_and_outranks_allow if {
	needs := {"a": {{"role": "finance"}}, "a.b": true}

	_combined({"require_approval": needs, "allow": {"a": true}}) == {"result": "EXCEPTION_REQUIRED", "fired": needs}
}

test_deny_outranks_everything if {
	rules := {"deny": {"a.b.c": true}, "require_approval": {"a": true}, "allow": {"a": true}}

	_combined(rules) == {"result": "DENY", "fired": {"a.b.c": true}}
}

test_a_deny_of_the_wrong_shape_still_denies[sprintf("%v", [value])] if {
	some value in [null, 0, "", {}]

	_combined({"deny": {"a": value}, "allow": {"a": true}}) == {"result": "DENY", "fired": {"a": value}}
}

test_a_batch_has_its_revision_and_a_verdict_for_each_input if {
	answers := verdict.answers with input as `[{"action": "a"}, {"action": "b"}]`
		with data.interlock.rules as _silent

	answers == {"revision": "r1", "verdicts": [{"result": "DENY", "fired": {}}, {"result": "DENY", "fired": {}}]}
}
