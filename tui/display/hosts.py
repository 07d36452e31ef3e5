"""Formats the state of each host, for `hosts`, `doctor` and the console."""

from collections.abc import Sequence

from routedeck.core import VERSION
from routedeck.core.views.hosts.host import HostStatus
from routedeck.tui.display.layout import formats
from routedeck.tui.display.layout.glyphs import STATUS
from routedeck.tui.display.layout.text import (
    Line,
    Paragraph,
    Span,
    blank,
    fit,
    joined,
    paragraphs,
    span,
)

NO_HOSTS = 'No hosts. Add [hosts.NAME] with ssh = "you@host" to config.toml.'
_MAX_NAME = 24


def describe_hosts(hosts: Sequence[HostStatus]) -> list[Paragraph]:
    width = min(max((len(host.name) for host in hosts), default=0), _MAX_NAME)
    lines = []
    for host in hosts:
        mark = _mark(host)
        lead = [mark, blank(1), *fit([span(host.name, "strong")], width), blank(2)]
        lines.append(Paragraph(joined([span(state_of(host)), span(host.ssh, "dim")]), lead))
        if host.message:
            lines += paragraphs(host.message, mark.tone, [blank(width + 4)])
        if host.hint:
            lines += paragraphs(host.hint, "plain", [blank(width + 4), Span("→ ", "dim")])
    return lines


def state_of(host: HostStatus) -> str:
    if host.state != "connected":
        return (
            f"down, last seen {formats.timestamp(host.last_seen)}" if host.last_seen else host.state
        )
    access = "" if host.access == "operator" else f", {host.access}"
    return f"connected{access}" + ("" if host.version == VERSION else f", version {host.version}")


def hosts_in_short(hosts: Sequence[HostStatus]) -> Line:
    """Return the header's count."""
    connected = sum(host.state == "connected" for host in hosts)
    down = any(host.state == "down" for host in hosts)
    count = Span(f"{connected}/{len(hosts)}", "warn" if down else "ok" if connected else "dim")
    return [Span("hosts ", "dim"), count] if hosts else []


def _mark(host: HostStatus) -> Span:
    if host.state == "connected":
        return STATUS["waiting" if host.reason else "done"]
    return STATUS["failed" if host.state == "down" else "queued"]
