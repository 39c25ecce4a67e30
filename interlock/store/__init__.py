"""The facts: actions, verdicts, votes, claims, budgets, originals and the ledger."""

from interlock.store.opening import open_store, store_exists
from interlock.store.store import Store
from interlock.store.transaction import Transaction

__all__ = ["Store", "Transaction", "open_store", "store_exists"]
