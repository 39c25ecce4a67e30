import pytest

from tests.harness.postgres import shared_postgres

BUDGET = '[budgets.hourly]\nactions = ["pay"]\nsum = "amount"\nwindow = "1h"\n'


@pytest.fixture(params=["sqlite", "postgres"])
def folder(request, tmp_path):
    is_embedded = request.param == "sqlite"
    store = "" if is_embedded else f'[store]\nurl = "{shared_postgres().new_database()}"\n'
    (tmp_path / "interlock.toml").write_text(store + BUDGET)
    return tmp_path
