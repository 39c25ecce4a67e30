"""The gateway's actions as tools of agent frameworks. Each module needs the extra of its name."""
