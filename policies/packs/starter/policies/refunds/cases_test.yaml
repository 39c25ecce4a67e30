# Run with `interlock policy test`.
defaults:
  action: refund.issue
  params: { order: A-1001 }

cases:
  - name: a small refund goes through
    params: { amount: 100 }
    verdict: ALLOW
    rule: small

  - name: a larger one waits for a person
    params: { amount: 100.01 }
    verdict: EXCEPTION_REQUIRED
    approvers: { approver: 1 }

  - name: small refunds stop when the day's budget is spent
    params: { amount: 20 }
    usage: { daily_refunds: 5001 }
    verdict: DENY
    rule: budget
