"""Checks a policy and builds its bundle."""

import tempfile
from pathlib import Path

from msgspec import Struct

from interlock import binaries
from interlock.config import Config
from interlock.models.catalogue import Catalogue
from interlock.policy import opa
from interlock.policy.answers import KINDS
from interlock.policy.bundle import bundled_name, own_files, source_name
from interlock.policy.findings import Finding, Refused
from interlock.policy.source import PolicySource, is_rego


class Checked(Struct):
    revision: str
    opa: Path
    bundle: dict[str, str]


def check(source: PolicySource, config: Config, catalogue: Catalogue) -> Checked:
    binary = binaries.find("opa", config.opa.binary)
    files = {bundled_name(name): text for name, text in source.files.items() if is_rego(name)}
    deciding = []
    with tempfile.TemporaryDirectory() as scratch:
        opa.write_files(Path(scratch), files)
        report, _ = opa.run(binary, "check", "--strict", "-f", "json", ".", cwd=Path(scratch))
        for error in report.get("errors", ()):
            place = error["location"]
            found = Finding(
                "error", source_name(place["file"]) or "", place["row"], error["message"]
            )
            raise Refused([found], str(config.gateway.policies))
        for name in files:
            tree, _ = opa.run(binary, "parse", "-f", "json", name, cwd=Path(scratch))
            package = tuple(step["value"] for step in tree["package"]["path"][1:])
            names = {rule["head"].get("name") for rule in tree.get("rules", ())}
            deciding += [(package, k) for k in KINDS if k in names and package[0] == "policies"]
    return Checked(source.revision, binary, files | own_files(source.revision, deciding))
