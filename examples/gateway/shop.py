"""The gateway's side of the examples. Only its worker imports this; no agent does."""

from decimal import Decimal
from pathlib import Path

import interlock

PAID = Path(__file__).with_name("refunds.log")  # stands in for a payment provider


@interlock.action(
    name="refund.issue",
    summary="Refund {amount} on order {order}",
    subject={"type": "order", "id": "{order}"},
)
def issue_refund(order: str, amount: Decimal, currency: str = "EUR") -> dict:
    """Refund part or all of an order."""
    with PAID.open("a", encoding="utf-8") as paid:
        print(interlock.action_id(), amount, repr(currency), repr(order), file=paid)
    return {"refunded": amount, "currency": currency}
