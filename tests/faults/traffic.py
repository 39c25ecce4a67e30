"""Agents that ask without pause, and approvers who vote, noting all that they send and hear."""

import asyncio
from collections import Counter, defaultdict
from typing import NamedTuple

from benchmarks.load import request, submission
from interlock_core import clock
from tests.faults import scenario
from tests.faults.gateways import Gateways


class Heard(NamedTuple):
    number: int  # of the request
    action_id: str
    status: str


class Yes(NamedTuple):
    approver: str
    amount: int  # that they approved
    amends: bool


class Traffic:
    """`with Traffic(...)` starts everyone. After `stop_asking`, no new errand is begun."""

    def __init__(self, background, project, urls, *, seed, callers, pause=0.0, wait=0.5):
        self.requests, self.heard, self.refused = [], [], []
        self.acknowledged = 0
        self.approvals = defaultdict(dict)  # action's id -> Yes -> when it was first sent
        self.taken_votes = Counter()  # an action's id, an approver and a decision -> its 2xx
        self._background, self._gateways = (
            background,
            Gateways(urls, seed, wait),
        )
        self.codes = self._gateways.codes
        self._callers, self._pause, self._wait = callers, pause, wait
        self._errands = scenario.errands(seed)
        self._agent, self._app = project.agent(), project.app()
        self._people = [project.person("finance") for _ in range(scenario.QUORUM)]
        self._asking = True
        self._kinds_finished = set()

    def __enter__(self):
        start = self._background.start
        self._agents = [start(self._run_errands()) for _ in range(self._callers)]
        self._approvers = [start(self._vote(person)) for person in self._people]
        return self

    def __exit__(self, *_):
        for running in (*self._agents, *self._approvers):
            if not running.cancel():
                running.result()  # a fault of the test's own must not pass for a quiet caller
        self._background.run(self._gateways.hang_up())

    def stop_asking(self):
        self._asking = False

    def has_run_each_errand(self):
        return len(self._kinds_finished) == len(scenario.ERRANDS)

    def is_quiet(self):
        return all(agent.done() for agent in self._agents)

    async def _run_errands(self):
        ways = {"lookup": self._work_in_a_task, "granting": self._reuse_an_approval}
        while self._asking:
            self.requests += (errand := next(self._errands))
            kinds = tuple(asked.params["kind"] for asked in errand)
            await ways.get(kinds[0], self._ask_alone)(*errand)
            self._kinds_finished.add(kinds)
            await asyncio.sleep(self._pause)

    async def _ask_alone(self, asked):
        number, token = asked.params["number"], self._agent.token
        if not (action := await self._ask(token, asked)):
            return
        if asked.params["kind"] == "cancelled":
            cancel = request("POST", f"/v1/actions/{action['id']}/cancel", token)
            await self._try(number, cancel)
        elif asked.key and number % 20 == 0:  # a needless repeat
            await self._try(number, self._submission(token, asked))

    async def _work_in_a_task(self, lookup, to_stranger, *rest):
        *vouched, late = rest
        opening = request("POST", "/v1/tasks", self._app.token, {"text": scenario.PRIVATE})
        if not (task := self._body(lookup, await self._gateways.insist(opening))):
            return
        token = task["token"]
        if await self._ending(token, lookup, await self._ask(token, lookup)) == "executed":
            sent = [await self._ask(token, to_stranger)]
            sent += await asyncio.gather(*(self._ask(token, mail) for mail in vouched))
            if to_stranger.params["kind"] in scenario.APPROVED:  # or else the closing races them
                for mail, action in zip((to_stranger, *vouched), sent, strict=True):
                    await self._ending(token, mail, action)
        closing = request("POST", f"/v1/tasks/{task['id']}/close", self._app.token)
        if self._body(lookup, await self._gateways.insist(closing)):
            await self._ask(token, late)

    async def _reuse_an_approval(self, granting, *later):
        token = self._agent.token
        if await self._ending(token, granting, await self._ask(token, granting)) == "executed":
            await asyncio.gather(*(self._ask(token, each) for each in later))

    async def _ask(self, token, asked):
        send = self._gateways.insist if asked.key else self._gateways.call
        action = self._body(asked, await send(self._submission(token, asked)))
        self.acknowledged += bool(action)
        return self._hear(asked.params["number"], action)

    def _submission(self, token, asked):
        return submission(token, asked.action, asked.params, wait=self._wait, key=asked.key)

    async def _ending(self, token, asked, action):
        """Follows the action to its final status."""
        while action and not action.get("ended_at"):
            look = request("GET", f"/v1/actions/{action['id']}?wait={self._wait}", token)
            action = self._body(asked, await self._gateways.insist(look))
            self._hear(asked.params["number"], action)
        return action and action["status"]

    async def _vote(self, person):
        while True:
            page = await self._gateways.insist(request("GET", "/v1/approvals", person.token))
            await asyncio.gather(*(self._decide(person, each) for each in page.json()["items"]))
            await asyncio.sleep(self._wait / 2)

    async def _decide(self, person, action):
        """The first person amends what is to be amended, and the last rejects the unapproved."""
        params = action["params"]
        number, kind = params["number"], params["kind"]
        self._hear(number, action)
        vote = {"reason": "looked at it", "params_hash": action["params_hash"]}
        if kind not in scenario.APPROVED and person is self._people[-1]:
            vote["decision"] = "reject"
        else:
            vote |= {"decision": "approve", "reuse": kind == "granting"}
            if kind == "amended" and person is self._people[0]:
                params = scenario.amended(self.requests[number].params)
                vote["params"] = {"amount": params["amount"]}
            yes = Yes(person.name, params["amount"], "params" in vote)
            self.approvals[action["id"]].setdefault(yes, clock.now())
        data = request("POST", f"/v1/approvals/{action['id']}", person.token, vote)
        if await self._try(number, data):
            self.taken_votes[action["id"], person.name, vote["decision"]] += 1

    async def _try(self, number, data):
        """For a call that may come too late, and be refused for it."""
        if (response := await self._gateways.call(data)) and response.code < 300:
            return self._hear(number, response.json())
        return None

    def _body(self, asked, response):
        """A refusal has none, and is noted for the checker."""
        if response and response.code >= 300:
            self.refused.append((asked.params["number"], response.code))
            return None
        return response and response.json()

    def _hear(self, number, action):
        if action:
            self.heard.append(Heard(number, action["id"], action["status"]))
        return action
