import pytest

from tests.harness import Project, Reply, Target
from tests.store.conftest import folder

__all__ = ["folder"]

CONFIG = """
[actions.refund]
summary = "Refund {{amount}} on order {{order}}"
subject = {{ type = "order", id = "{{order}}" }}
http = {{ url = "{url}/refunds/{{order}}" }}
facts.order = {{ url = "{url}/orders/{{order}}" }}

[actions.refund.schema]
type = "object"
required = ["order", "amount"]
additionalProperties = true
properties = {{ order = {{ type = "string" }}, amount = {{ type = "number" }} }}

[budgets.daily]
actions = ["refund"]
sum = "amount"
window = "24h"
"""

POLICY = """
package policies.refunds

allow contains "small" if input.params.amount <= 100

require_approval contains {"rule": "large", "reason": "over 100", "role": "finance"} if {
	input.params.amount > 100
}

require_approval contains {"rule": "huge", "role": "finance", "quorum": 2} if {
	input.params.amount > 1000
}
"""


@pytest.fixture(scope="package")
def target():
    with Target() as service:
        service.on("/orders/", lambda request: Reply(body={"seen": request.path}))
        yield service


@pytest.fixture(scope="package")
def shop(tmp_path_factory, target):
    with Project(tmp_path_factory.mktemp("shop"), CONFIG.format(url=target.url), POLICY) as project:
        yield project


@pytest.fixture
def agent(shop):
    return shop.agent()


@pytest.fixture(scope="package")
def finance(shop):
    return shop.person("finance", name="Finance-Lead")


@pytest.fixture(scope="package")
def auditor(shop):
    return shop.person("auditor")
