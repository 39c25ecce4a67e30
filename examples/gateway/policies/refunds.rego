# METADATA
# description: Small refunds run, large ones wait for a person, and huge ones are denied.
package policies.refunds

refund if input.action == "refund.issue"

allow contains "small" if {
	refund
	input.params.amount > 0
	input.params.amount <= 100
}

require_approval contains {"rule": "large", "reason": "refunds over 100 need approval"} if {
	refund
	input.params.amount > 100
}

deny contains {"rule": "huge", "reason": "no refund may be over 10000"} if {
	refund
	input.params.amount > 10000
}
