"""Asks opencode's own API how its last reply ended, since ACP hides a token limit."""

import base64
import json
from collections.abc import Mapping
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from urllib.parse import quote

import psutil

from routedeck.core.base.process_id import ProcessId
from routedeck.core.base.processes import ChildProcess

PASSWORD_VARIABLE = "OPENCODE_SERVER_PASSWORD"
_SECONDS = 5


def met_token_limit(child: ChildProcess, env: Mapping[str, str], session: str) -> bool | None:
    """Whether the last reply hit the token limit. None if opencode does not say. Blocks."""
    login = f"{env.get('OPENCODE_SERVER_USERNAME', 'opencode')}:{env[PASSWORD_VARIABLE]}"
    headers = {"Authorization": f"Basic {base64.b64encode(login.encode()).decode()}"}
    try:
        with closing(HTTPConnection("127.0.0.1", _ports(child)[0], timeout=_SECONDS)) as api:
            api.request("GET", f"/session/{quote(session)}/message?limit=1", headers=headers)
            return bool(json.load(api.getresponse())[-1]["info"].get("finish") == "length")
    except (OSError, HTTPException, psutil.Error, ValueError, LookupError, TypeError):
        return None


def _ports(child: ChildProcess) -> list[int]:
    """The ports of the oldest listening process. A launcher may be opencode's parent."""
    members = sorted(child.members, key=lambda member: member.born)
    for process in filter(None, map(ProcessId.find, members[:1])):
        for candidate in sorted((process, *process.children(True)), key=psutil.Process.create_time):
            links = candidate.net_connections("tcp")
            if ports := [link.laddr.port for link in links if link.status == psutil.CONN_LISTEN]:
                return ports
    return []
