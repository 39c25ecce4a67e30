"""Interlock against other durable engines, each behind the same HTTP front.

Every engine takes an action through the same four steps (steps.py), and each peer is given the
parts that make Interlock fast. It is spared what Interlock does on top: keys, schemas, limits,
encryption, traces and the Merkle tree.
"""
