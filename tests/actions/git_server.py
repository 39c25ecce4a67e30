"""The published `mcp-server-git`, on a repository made for the test."""

import json
import subprocess
import sys


class GitServer:
    def __init__(self, folder):
        self.path = str(folder)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "README").write_text("hello\n")
        self.git("init", "--initial-branch=main")
        self.git("config", "user.name", "Test")
        self.git("config", "user.email", "test@example.com")
        self.git("add", ".")
        self.git("commit", "--message=First commit")

    @property
    def config(self):
        """Its tools become `git.git_log`, `git.git_create_branch` and so on."""
        command = [sys.executable, "-m", "mcp_server_git", "--repository", self.path]
        return (
            f'[mcp.git]\ncommand = {json.dumps(command)}\nread_only = ["git_log", "git_status"]\n'
        )

    def git(self, *words):
        return subprocess.check_output(["git", *words], cwd=self.path, text=True)

    def branches(self):
        return set(self.git("branch", "--format=%(refname:short)").split())
