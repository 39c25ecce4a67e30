# METADATA
# title: Refunds
# description: Any `deny` wins, then `require_approval`, then `allow`. If nothing fires, the action is denied.
# entrypoint: true
package policies.refunds

refund if input.action == "refund.issue"

allow contains "small" if {
	refund
	input.params.amount > 0
	input.params.amount <= 100
}

require_approval contains {"rule": "large", "reason": "it is over 100", "expires": "4h"} if {
	refund
	input.params.amount > 100
}

deny contains {"rule": "budget", "reason": "this agent may refund 5,000 a day"} if {
	refund
	input.usage.daily_refunds > 5000
}
