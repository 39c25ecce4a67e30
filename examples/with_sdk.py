"""The SDK. The stub has the signature of the function in gateway/shop.py, and none of its code."""

from interlock.client import Client, Denied

with Client() as client:
    issue_refund = client.stub("refund.issue")

    print(issue_refund("A-1", 40))
    try:
        issue_refund("A-2", 50_000)
    except Denied as denial:
        print(denial)
    print(issue_refund("A-3", 400))  # logs the inbox link, and waits for a person
