package system.authz_test

import data.system.authz

_answers := ["v1", "data", "interlock", "verdict", "answers"]

test_verdicts_may_be_asked_for if authz.allow with input as {"method": "POST", "path": _answers}

test_nothing_else_may[sprintf("%s %v", [method, path])] if {
	some [method, path] in [
		["PUT", _answers],
		["PATCH", _answers],
		["PUT", ["v1", "policies", "mine"]],
		["GET", ["v1", "policies"]],
		["POST", ["v1", "data"]],
		["POST", ["v1", "query"]],
	]

	not authz.allow with input as {"method": method, "path": path}
}
