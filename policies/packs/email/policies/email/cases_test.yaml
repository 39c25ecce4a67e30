defaults:
  action: email.send
  params: { to: [team@example.com], subject: Weekly report, text: All is well. }

cases:
  - name: mail to colleagues goes out
    params: { cc: [Sales@EXAMPLE.com] }
    verdict: ALLOW

  - name: an outsider in cc needs approval
    params: { cc: [buyer@customer.example] }
    verdict: EXCEPTION_REQUIRED
    rule: external
    approvers: { approver: 1 }

  - name: a domain that only starts like ours is an outsider
    params: { to: [team@example.com.customer.example] }
    verdict: EXCEPTION_REQUIRED

  - name: two addresses cannot pass as one
    params: { to: ["team@example.com, buyer@customer.example"] }
    verdict: DENY
    rule: invalid_params

  - name: a blocked domain covers its subdomains
    params: { to: [jobs@mail.competitor.example] }
    verdict: DENY
    rule: blocked_domain

  - name: a private key is never sent
    params: { text: "It starts -----BEGIN PRIVATE KEY----- and so on" }
    verdict: DENY
    rule: secret

  - name: the thirty-first email of the hour is refused
    usage: { hourly_emails: 31 }
    verdict: DENY
    rule: hourly_budget
