import pytest

from tests.core.shop import shop_in
from tests.harness import Target


@pytest.fixture(scope="package")
def target():
    with Target() as service:
        yield service


@pytest.fixture(scope="package")
def shop(tmp_path_factory, target):
    with shop_in(tmp_path_factory.mktemp("shop"), target) as project:
        yield project


@pytest.fixture
def agent(shop):
    return shop.agent()


@pytest.fixture(scope="package")
def approver(shop):
    return shop.person("approver")
