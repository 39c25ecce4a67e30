package policies.refunds

require_approval contains {"rule": "every_refund", "role": "finance"} if input.action == "refund.issue"
