"""Puts the plugin's routes, records and tasks into our config, journal and requests."""

import contextlib
import shlex
from unittest.mock import patch

import msgspec
import tomlkit

from routedeck.core.base.errors import Problem, Refusal
from routedeck.core.base.home import Home
from routedeck.core.config.catalog import RouteCatalog
from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model.providers import independent
from routedeck.core.model.records.routes import Attestation, Evidence
from routedeck.core.model.requests import Delegate
from routedeck.core.roles.library import with_role
from routedeck.core.routing.route_query import RouteQuery
from routedeck.core.rules.attestations import check_statement
from tests.conformance.vectors import code_units

ROUTES = {
    "codex-luna": ("codex", "gpt-5.6-luna", "medium"),
    "codex-terra": ("codex", "gpt-5.6-terra", "medium"),
    "codex-sol": ("codex", "gpt-5.6-sol", "high"),
    "codex-astra": ("codex", "gpt-6-astra", "xhigh"),
    "claude-sonnet": ("claude", "claude-sonnet-5", "medium"),
    "claude-opus": ("claude", "claude-opus-5", "high"),
    "claude-fable": ("claude", "claude-fable-5-1", "xhigh"),
    "deepseek-v4-flash": ("deepseek-official", "deepseek-v4-flash", "high"),
    "deepseek-v41-flash": ("deepseek-official", "deepseek-flash", "high"),
    "deepseek-v4-pro": ("deepseek-official", "deepseek-v4-pro", "high"),
    "kimi-k3-256k": ("moonshotai", "kimi-k2.6", "high"),
    "kimi-k3": ("moonshotai", "kimi-k3", "high"),
    "kimi-coding": ("moonshotai", "kimi-k2.7-code", "high"),
    "kimi-highspeed": ("moonshotai", "kimi-k2.7-code-highspeed", "high"),
}
_POOLS = {
    "economy": ["codex-luna", "deepseek-v4-flash", "kimi-k3-256k", "claude-sonnet"],
    "balanced": ["codex-terra", "claude-sonnet", "deepseek-v41-flash"],
    "advanced": ["codex-sol", "claude-opus", "kimi-k3"],
    "long-horizon": ["claude-fable", "codex-astra", "kimi-k3"],
}
_TASK_FIELDS = {"dataClass": "data_class"} | {
    name: name for name in ("risk", "complexity", "escalate", "pool", "capabilities")
}
_FLAGS = ("available", "transportPassed", "textPassed", "toolPassed", "imagePassed")


class Product:
    """A real home, whose journal holds one vector's records at a time."""

    def __init__(self, folder):
        self.home = Home(folder)
        routes = {
            name: {"backend": provider, "provider": provider, "model": model, "effort": effort}
            for name, (provider, model, effort) in ROUTES.items()
        }
        routes["kimi-k3"]["efforts"] = {"long-horizon": "max"}
        backends = {
            provider: {"type": "api", "base_url": f"http://127.0.0.1/{provider}"}
            for provider, _, _ in ROUTES.values()
        }
        config = {"backends": backends, "routes": routes, "pools": _POOLS}
        self.home.config.write_text(tomlkit.dumps(config))
        self.catalog, self.journal = RouteCatalog(self.home, {}, {}), JournalWriter(self.home)

    def answer(self, vector):
        options = vector["options"]
        try:
            request = msgspec.convert(_request(vector.get("task"), options), Delegate)
            request, _ = with_role(request, self.home)
        except (msgspec.ValidationError, Problem):
            return {"reason": "INVALID_INPUT"}
        key = "true" if options.get("spread") is True else options.get("spread") or ""
        choice = RouteQuery.of_request(self.catalog, request, code_units(str(key)))
        now = vector["now"] if type(vector.get("now")) is int else 0
        with (
            self._holding(records_in(vector)) as ids,
            patch("routedeck.core.routing.route_query.now", lambda: now),
        ):
            return self._told(choice.selection(self.journal), request, ids)

    @contextlib.contextmanager
    def _holding(self, records):
        """Yields each record by the id of its evidence. A journal holds them oldest first."""
        ids = {}
        self.journal.database.execute("BEGIN")
        try:
            for number, record in enumerate(sorted(records, key=age)):
                name = next(name for name, one in ROUTES.items() if one[0] == record["provider"])
                route = self.catalog.route(name, model=record["model"], effort=record["effort"])
                evidence = _evidence(record, route, number)
                ids[self.journal.add("route.probed", evidence).id] = record
                if isinstance(record.get("attestation"), dict):
                    self.journal.add("attestation", _attestation(record, route, number))
            yield ids
        finally:
            self.journal.database.rollback()

    def _told(self, selection, request, ids):
        routing, authors = selection.routing, selection.requirements.authors
        rejections = [
            (*self._named(one.route), one.reason, self._asked_by(one.hint))
            for one in selection.rejections
        ]
        told = {"pool": routing.pool, "role": request.task.role, "grounds": list(routing.grounds)}
        told["refusals"] = rejections
        try:
            chosen = selection.chosen()
        except Refusal as refusal:
            return told | {"reason": refusal.reason}
        apart = [
            self._named(one.route.id)[0]
            for one, _ in selection.candidates
            if independent(one.route.provider, authors)
        ]
        return told | {
            "reason": routing.reason,
            "route": self._named(chosen.route.id),
            "evidence": ids[chosen.evidence.id]["issuedAt"],
            "standby": [self._named(name) for name in routing.standby],
            "spread": routing.spread,
            "independence": authors and (self._named(chosen.route.id)[0] in apart, sorted(apart)),
        }

    def _named(self, route_id):
        return route_id.partition("@")[0], self.catalog.routes[route_id].effort

    def _asked_by(self, hint):
        """The route that a hint's commands name, and their options."""
        words = shlex.split(hint)
        pairs = list(zip(words, [*words[1:], None], strict=True))
        (route,) = {after for word, after in pairs if word in ("qualify", "attest")}
        options = {after for word, after in pairs if word in ("--probe", "--data-class")}
        return self._named(route), options | {"domain" for word in words if word == "--domain"}


def records_in(vector):
    """Those that name a route."""
    records = vector.get("qualifications")
    return [
        one
        for one in (records if isinstance(records, list) else ())
        if isinstance(one, dict)
        and one.get("provider") in (provider for provider, _, _ in ROUTES.values())
        and all(one.get(name) and isinstance(one[name], str) for name in ("model", "effort"))
    ]


def age(record):
    """A record without a date cannot be called older than another."""
    issued = record.get("issuedAt")
    return issued if type(issued) is int and issued >= 0 else float("inf")


def _request(task, options):
    request = {"prompt": "Go.", "scope": {"cwd": "/"}, "spread": bool(options.get("spread"))}
    request["avoid_provider"] = options.get("avoidProvider")
    if not isinstance(task, dict):
        return request | {"task": task}
    ours = {name: task[theirs] for theirs, name in _TASK_FIELDS.items() if theirs in task}
    if isinstance(wanted := ours.get("capabilities"), list):
        # Every delegation uses text and tools.
        ours["capabilities"] = [name for name in wanted if name not in ("text", "tools")]
    return (
        request | {name: task[name] for name in ("role", "intent") if name in task} | {"task": ours}
    )


def _evidence(record, route, number):
    cases = [one for one in record.get("caseResults") or () if isinstance(one, dict)]

    def shown(case, *flags):
        results = [one.get("passed") for one in cases if one.get("name") == case]
        passed = [result is True for result in results] == [True]
        return passed and all(record.get(flag) for flag in flags)

    probes = {
        "text": shown("text", "available", "transportPassed", "textPassed"),
        "tools": shown("native-tool-roundtrip", "available", "transportPassed", "toolPassed"),
        "image": shown("image", "imagePassed"),
        "structured-output": shown("structured-output"),
    }
    evidence = Evidence(
        id=f"unsealed-{number}",
        route=f"{route.id}/{number}",
        fingerprint=route.fingerprint,
        issued_at=record.get("issuedAt"),
        expires_at=record.get("expiresAt"),
        duration_ms=record.get("durationMs"),
        probes=probes,
    )
    return evidence.sealed() if _bears_the_plugins_marks(record) else evidence


def _bears_the_plugins_marks(record):
    """Its constants and its layout show that the plugin wrote a record, as our seal does for ours.

    Times are passed on as they are, for the product to judge.
    """
    issuer = record.get("issuer") or {}
    constants = record.get("schemaVersion"), record.get("qualificationType")
    constants += issuer.get("kind"), issuer.get("service")
    names = issuer.get("runtimeId"), record.get("runtimeBuildId"), record.get("adapterFingerprint")
    return (
        constants == (1, "smoke", "plugin-service", "orchestration-v3")
        and all(isinstance(name, str) and 0 < len(name) <= 256 for name in names)
        and all(type(record.get(flag)) is bool for flag in (*_FLAGS, "domainEvidence"))
        and all(type(record.get(name)) is list for name in ("caseResults", "allowedDataClasses"))
    )


def _attestation(record, route, number):
    stated = record["attestation"]
    attestation = Attestation(
        id=f"at-{number}",
        route=route.id,
        identity=route.identity,
        state="attested" if stated.get("kind") == "operator-attestation" else "requested",
        created_at=0,
        data_classes=tuple(record.get("allowedDataClasses") or ()),
        domain=bool(record.get("domainEvidence")),
        by=stated.get("attestedBy") or "",
        basis=stated.get("basis") or "",
    )
    try:
        check_statement(
            attestation.by, attestation.basis, attestation.data_classes, domain=attestation.domain
        )
    except Refusal:
        return msgspec.structs.replace(attestation, state="denied")
    return attestation


def their_answer(result):
    """In the form of `Product.answer`."""
    if result["reason"] == "INVALID_INPUT":
        return {"reason": "INVALID_INPUT"}
    told = {name: result[name] for name in ("reason", "pool", "role", "grounds")}
    told["refusals"] = [_their_refusal(one) for one in result["reasons"]]
    if result["status"] != "SELECTED":
        return told
    apart = result.get("independence") or []
    return told | {
        "route": (result["route"], result["effort"]),
        "evidence": result["qualification"]["issuedAt"],
        "standby": [(one["route_id"], one["effort"]) for one in result["standby"]],
        "spread": result["selectionOrder"] == "SPREAD",
        "independence": apart and (apart["independent"], sorted(apart["alternativesConsidered"])),
    }


def _their_refusal(refusal):
    named, hint = (refusal["id"], refusal["effort"]), None
    if mend := refusal.get("requalify"):
        stated = mend.get("attestation", {})
        options = {*mend.get("capabilities", ()), *stated.get("dataClasses", ())[2:]}
        options |= {"domain"} if stated.get("domainEvidence") else set()
        hint = (mend["route_id"], mend["effort"]), options
    return *named, refusal["reason"], hint
