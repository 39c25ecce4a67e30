"""Real agent loops with a scripted model, as a program that a test can kill and start again.

    python -m tests.agents.loops FRAMEWORK FOLDER CALLS

The model makes all of CALLS in one turn. Like a real one, it gives them new ids if it is asked
again. The program prints what each tool answered, by the call's position.
"""

import asyncio
import json
import sys
import uuid
from pathlib import Path


def with_ids(calls):
    return [(name, args, f"{n}-{uuid.uuid4().hex}") for n, (name, args) in enumerate(calls)]


def graph_of(calls, checkpointer, tools):
    from langchain_core.messages import AIMessage
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    def model(state):
        if state["messages"][-1].type == "tool":
            return {"messages": AIMessage("done")}
        asked = [{"name": name, "args": args, "id": id} for name, args, id in with_ids(calls)]
        return {"messages": AIMessage("", tool_calls=asked)}

    graph = StateGraph(MessagesState).add_node(model).add_node("tools", ToolNode(tools))
    graph.add_edge(START, "model").add_edge("tools", "model")
    return graph.add_conditional_edges("model", tools_condition).compile(checkpointer)


def langgraph(folder, calls):
    from langgraph.checkpoint.sqlite import SqliteSaver

    from interlock.adapters.langchain import tools

    with SqliteSaver.from_conn_string(str(folder / "graph.db")) as saver:
        graph, config = graph_of(calls, saver, tools()), {"configurable": {"thread_id": "run"}}
        start = None if graph.get_state(config).next else {"messages": "go"}
        state = graph.invoke(start, config, durability="sync")
    if "__interrupt__" in state:
        sys.stdin.read()  # stay alive, to be killed
    return {m.tool_call_id: m.text for m in state["messages"] if m.type == "tool"}


async def openai_agents(folder, calls):
    from agents import Agent, Runner, RunState
    from agents.testing import ScriptedModel, assistant_message, function_call

    from interlock.adapters.openai_agents import tools

    saved = folder / "state.json"
    asked = [function_call(name, args, call_id=id) for name, args, id in with_ids(calls)]
    model = ScriptedModel([*([] if saved.exists() else [asked]), [assistant_message("done")]])
    agent = Agent("agent", model=model, tools=tools(run_id="run", resumable=True))
    if not saved.exists():
        stopped = await Runner.run(agent, "go")
        state = stopped.to_state()
        for call in stopped.interruptions:
            state.approve(call)
        saved.write_text(state.to_string())
    await Runner.run(agent, await RunState.from_string(agent, saved.read_text()))
    return {item["call_id"]: item["output"] for item in model.last_call.input if "output" in item}


if __name__ == "__main__":
    arguments = Path(sys.argv[2]), json.loads(sys.argv[3])
    is_graph = sys.argv[1] == "langgraph"
    answers = langgraph(*arguments) if is_graph else asyncio.run(openai_agents(*arguments))
    print(json.dumps([answers[call_id] for call_id in sorted(answers)]))
