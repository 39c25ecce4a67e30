"""Stand-ins for a SIEM and for Stratl. Stratl's follows SRF's description and its SDK's client."""

from base64 import b64decode, b64encode
from hashlib import sha256

import jcs
import orjson
from standardwebhooks import Webhook

from tests.harness.target import Reply, Target

SECRET = b64encode(b"only for the tests of a webhook sink").decode()
API_KEY = "ingest-key-of-the-tests"


class _Sink(Target):
    """`trouble(records)` may give a Reply, which is sent in place of taking them."""

    def __init__(self, **options):
        self.records, self.originals, self.trouble = [], {}, lambda records: None
        super().__init__(**options)

    def first_arrivals(self):
        """Without exact repeats."""
        return [orjson.loads(each) for each in dict.fromkeys(map(orjson.dumps, self.records[:]))]


class Siem(_Sink):
    def section(self, name="siem", url=None):
        return f'[sinks.{name}]\nwebhook = "{url or self.url}/ledger"\nsecret = "{SECRET}"\n'

    def answer(self, request):
        if len(request.body) < int(request.headers["Content-Length"]):  # its sender was killed
            return Reply(hang_up=True)
        data = Webhook(SECRET).verify(request.body, dict(request.headers))["data"]
        if reply := self.trouble(data["records"]):
            return reply
        self.originals |= {name: b64decode(b) for name, b in data.get("originals", {}).items()}
        self.take(data["records"])
        return Reply(body={})

    def take(self, records):
        self.records += records


class Stratl(_Sink):
    def section(self, name="audit"):
        return f'[sinks.{name}]\nstratl = "{self.url}"\napi_key = "{API_KEY}"\n'

    def answer(self, request):
        from stratl.srf import Decision

        self.requests.append(request)
        if request.headers["Authorization"] != f"Bearer {API_KEY}":
            return Reply(401, {})
        if (request.method, request.path) == ("POST", "/v1/ingest/srf"):
            Decision.model_validate(request.json)
            if reply := self.trouble([request.json]):
                return reply
            self.records.append(request.json)
            return Reply(201, {"record_hash": _fingerprint(jcs.canonicalize(request.json))})
        if (request.method, request.path) == ("POST", "/v1/artifacts/check"):
            return Reply(body={"missing": [*set(request.json["hashes"]) - set(self.originals)]})
        name = _fingerprint(request.body)
        if (request.method, request.path) != ("PUT", f"/v1/artifacts/{name[7:]}"):
            return Reply(422, {})
        self.originals[name] = request.body
        return Reply(body={})


def _fingerprint(data):
    return f"sha256:{sha256(data).hexdigest()}"
