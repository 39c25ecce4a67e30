"""Interlock: a policy-enforcing gateway for the risky things that AI agents do."""
