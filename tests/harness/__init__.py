"""Drives the real gateway as its users do. Only the services that actions call are mocked."""

from tests.harness.caller import Caller
from tests.harness.project import Project
from tests.harness.target import Reply, Target
from tests.harness.waiting import eventually, free_port

__all__ = ["Caller", "Project", "Reply", "Target", "eventually", "free_port"]
