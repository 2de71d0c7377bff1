"""What the console can change: verdicts and the allowlist. Both are written as the commands write them."""

import time
from contextlib import suppress
from typing import Any

from flask import Flask, abort, flash, redirect, request, url_for
from werkzeug.wrappers import Response

from ..alerts.allowlist import Rule
from ..alerts.kinds import KINDS
from ..errors import FlowprismError
from ..feedback import verdicts
from ..feedback.rules import read_node
from ..feedback.store import Log
from ..flows import SECOND
from .board import Board
from .filters import Filters
from .index import Incident

_LONGEST_NOTE, _LONGEST_NAME = 1000, 200
_SAID = {"attack": "Marked {} as an attack.", "benign": "Marked {} as benign.", "none": "{} has no verdict."}
_DAYS = ("", "1", "7", "30")


def found(board: Board, identifier: str) -> Incident:
    if not (incident := board.index.find(identifier)):
        waiting = "The alerts are still being read; try again in a moment."
        abort(
            404, "No incident or alert has this id. " + (waiting if board.loading else "It may have expired.")
        )
    return incident


def _field(name: str, longest: int = _LONGEST_NAME) -> str:
    if len(value := request.form.get(name, "")) > longest:
        raise FlowprismError(f"the {name} may have at most {longest:,} characters")
    return value


def add_actions(app: Flask, board: Board) -> None:
    store = board.source.store

    def done(log: Log, text: str, undo: tuple[str, dict[str, str]] | None, home: str) -> Response:
        """Back to the page that the form was on. `undo` is an address and the fields to post to it."""
        with suppress(FlowprismError):  # it is written, and the page will say if the source has gone since
            board.catch_up(log)
        given: dict[str, Any] = Filters.of(request.args).given
        if at := request.args.get("at"):
            back = url_for("incident", identifier=at, **given)
        else:
            back = url_for(home, page=request.args.get("page", type=int), **given)
        flash({"text": text, "undo": undo})  # type: ignore[arg-type]
        return redirect(back, 303)

    def here(endpoint: str, **values: Any) -> str:
        place = {name: request.args.get(name, "")[:16] or None for name in ("at", "page")}
        values |= Filters.of(request.args).given | place
        return url_for(endpoint, **values)

    @app.post("/incidents/<identifier>/verdict")
    def judge(identifier: str) -> Response:
        incident, word = found(board, identifier), _field("verdict")
        if word not in verdicts.MEANINGS:
            raise FlowprismError("the verdict must be attack, benign or none")
        note = _field("note", _LONGEST_NOTE).strip()
        store.append("feedback", [verdicts.to_message(id=incident.id, verdict=word, note=note)])
        # A verdict on some windows must not come back as one on all of them.
        before = incident.verdict if incident.whole else "none"
        undo = here("judge", identifier=incident.id), {"verdict": before, "undoing": "1"}
        text = _SAID[word].format(incident.node[:_LONGEST_NAME])
        return done("feedback", text, None if _field("undoing") else undo, "incidents")

    @app.post("/allowlist")
    def allow() -> Response:
        try:
            node = read_node(_field("node"))
        except ValueError as error:
            raise FlowprismError(str(error)) from None
        kind, days = _field("kind") or None, _field("days")
        if kind not in (None, *KINDS) or days not in _DAYS:
            raise FlowprismError("choose the kind and the time from the form's lists")
        until = round(time.time() + int(days) * 86_400) * SECOND if days else None
        rule = Rule(node, kind, until, _field("site") or None, _field("note").strip())
        board.catch_up("allowlist")
        is_new = rule.key not in board.rules.standing
        board.rules.add(store, [rule])
        undo = here("disallow"), {"node": node, "kind": kind or "", "site": rule.site or ""}
        return done("allowlist", f"Added {node} to the allowlist.", undo if is_new else None, "allowlist")

    @app.post("/allowlist/remove")
    def disallow() -> Response:
        board.catch_up("allowlist")
        key = request.form.get("node"), request.form.get("kind") or None, request.form.get("site") or None
        if not (rule := board.rules.standing.get(key)):
            abort(404, "The allowlist has no such rule. Someone may just have removed it.")
        board.rules.remove(store, [rule])
        return done(
            "allowlist", f"Removed {rule.node[:_LONGEST_NAME]} from the allowlist.", None, "allowlist"
        )
