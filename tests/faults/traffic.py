"""Agents that ask without pause, and approvers who vote, noting all that they send and hear."""

import asyncio
from collections import defaultdict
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
            self._hear(number, await self._gateways.call(cancel))
        elif asked.key and number % 20 == 0:  # a needless repeat
            self._hear(number, await self._gateways.call(self._submission(token, asked)))

    async def _work_in_a_task(self, lookup, to_stranger, *rest):
        *vouched, late = rest
        task = await self._as_the_app("/v1/tasks", {"text": f"Write {scenario.PRIVATE}."})
        token = task["token"]
        if await self._ending(token, lookup, await self._ask(token, lookup)) == "executed":
            sent = [await self._ask(token, to_stranger)]
            sent += await asyncio.gather(*(self._ask(token, mail) for mail in vouched))
            if to_stranger.params["kind"] in scenario.APPROVED:  # or else the closing races them
                for mail, action in zip((to_stranger, *vouched), sent, strict=True):
                    await self._ending(token, mail, action)
        await self._as_the_app(f"/v1/tasks/{task['id']}/close")
        await self._ask(token, late)

    async def _as_the_app(self, path, body=None):
        response = await self._gateways.insist(request("POST", path, self._app.token, body))
        assert response.code < 300, response
        return response.json()

    async def _reuse_an_approval(self, granting, *later):
        token = self._agent.token
        if await self._ending(token, granting, await self._ask(token, granting)) == "executed":
            await asyncio.gather(*(self._ask(token, each) for each in later))

    async def _ask(self, token, asked):
        send = self._gateways.insist if asked.key else self._gateways.call
        response, number = await send(self._submission(token, asked)), asked.params["number"]
        if action := self._hear(number, response):
            self.acknowledged += 1
        elif response:
            self.refused.append((number, response.code))
        return action

    def _submission(self, token, asked):
        return submission(token, asked.action, asked.params, wait=self._wait, key=asked.key)

    async def _ending(self, token, asked, action):
        """Follows the action to its final status."""
        while action and not action.get("ended_at"):
            response = await self._gateways.insist(
                request("GET", f"/v1/actions/{action['id']}?wait={self._wait}", token)
            )
            assert response.code < 300, response
            action = self._hear(asked.params["number"], response)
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
        self.heard.append(Heard(number, action["id"], action["status"]))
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
        self._hear(number, await self._gateways.call(data))

    def _hear(self, number, response):
        """Returns the action, if that is what the answer is."""
        if not response or response.code >= 300:
            return None
        action = response.json()
        self.heard.append(Heard(number, action["id"], action["status"]))
        return action
