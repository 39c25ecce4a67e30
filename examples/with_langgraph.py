"""LangGraph. The refund that needs approval interrupts the graph, which is resumed afterwards."""

import os
import uuid

from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from interlock.adapters.langchain import tools
from interlock.client import Client

os.environ["LANGSMITH_TRACING"] = "false"


def model(state: MessagesState) -> dict:
    """Scripted, so that this needs no API key. A real one is `llm.bind_tools(tools(client))`."""
    if state["messages"][-1].type == "tool":
        return {"messages": AIMessage("Done.")}
    calls = [
        {"id": f"call-{order}", "name": "refund_issue", "args": {"order": order, "amount": amount}}
        for order, amount in {"A-1": 40, "A-2": 50_000, "A-3": 400}.items()
    ]
    return {"messages": AIMessage("", tool_calls=calls)}


client = Client()
builder = StateGraph(MessagesState).add_node(model).add_node("tools", ToolNode(tools(client)))
builder.add_edge(START, "model").add_edge("tools", "model")
builder.add_conditional_edges("model", tools_condition)
graph = builder.compile(InMemorySaver())  # with a durable checkpointer, it survives a kill too

config = {"configurable": {"thread_id": str(uuid.uuid4())}}
state = graph.invoke({"messages": "Refund the broken orders."}, config, durability="sync")
while pauses := state.get("__interrupt__"):
    print("Waiting for", pauses[0].value["inbox_url"], flush=True)
    client.wait(pauses[0].value["id"])
    # All three calls are made again, and each gets the action that it already has.
    state = graph.invoke(None, config, durability="sync")

for message in state["messages"][2:]:
    print(message.text)
