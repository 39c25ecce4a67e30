"""What agents may ask for. Only the gateway runs this, and only once policy has agreed."""

from typing import Annotated

from pydantic import Field

import interlock


@interlock.action(
    name="refund.issue",
    summary="Refund {amount} on order {order}",
    subject={"type": "order", "id": "{order}"},
)
def issue_refund(order: str, amount: Annotated[float, Field(gt=0)]) -> dict[str, object]:
    """Refund part or all of an order."""
    # Call your payment provider here, with `interlock.action_id()` as its idempotency key.
    return {"order": order, "refunded": amount, "pretend": True}
