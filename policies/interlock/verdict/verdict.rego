# METADATA
# title: The combiner
# description: |
#   Turns the rules of every policy package into one verdict. `data.interlock.rules` is generated
#   at load: for each kind of rule, it maps a package's name to that rule's value.
package interlock.verdict

# METADATA
# description: A verdict for each input of a batch, which is a JSON array held in a string.
# entrypoint: true
answers := {
	"revision": data.interlock.rules.revision,
	"verdicts": [answer |
		some request in json.unmarshal(input)

		# regal ignore:with-outside-test-context,comprehension-term-assignment
		answer := combined with input as request
	],
}

# METADATA
# description: |
#   Any `deny` wins, then `require_approval`, then `allow`. Silence is a denial. Short of a denial
#   every rule is evaluated, so that an error in any of them is seen.
combined := {"result": "DENY", "fired": denials} if {
	denials := _fired(data.interlock.rules.deny)
	denials != {}
} else := _undenied(_fired(data.interlock.rules.require_approval), _fired(data.interlock.rules.allow))

_undenied(requirements, grants) := {"result": "EXCEPTION_REQUIRED", "fired": requirements} if {
	requirements != {}
} else := {"result": "ALLOW", "fired": grants} if {
	grants != {}
} else := {"result": "DENY", "fired": {}}

# A value of the wrong shape counts as fired, so that the gateway sees it and denies the action.
_fired(packages) := {name: value |
	some name, value in packages
	not value in {false, set(), []}
}
