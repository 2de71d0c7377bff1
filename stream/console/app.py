"""The console's pages. `actions.py` has what changes anything."""

import io
import logging
import time
from collections import Counter
from dataclasses import replace
from typing import Any

from flask import Flask, get_flashed_messages, redirect, request, send_file, url_for
from werkzeug.exceptions import HTTPException, InternalServerError
from werkzeug.wrappers import Response

from ..alerts.kinds import KINDS
from ..errors import FlowprismError
from ..feedback.graphml import graphml, window_of
from ..flows import SECOND
from .actions import add_actions, found
from .board import Board
from .charts import over_time
from .filters import Filters
from .guard import Guard
from .pages import render
from .story import story_of

log = logging.getLogger(__name__)

LARGEST_REQUEST = 16 << 10  # bytes
_PAGE = 50  # incidents
_EXAMPLES = 3  # rejected records of each reason
_RULES = 200


def make_app(board: Board, guard: Guard) -> Flask:
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = LARGEST_REQUEST
    guard.watch(app)
    add_actions(app, board)
    index = board.index

    def page(template: str, **values: Any) -> str:
        # A page that is only being refreshed must not use up a message that another tab waits for.
        notices = [] if "Refresh-Of" in request.headers else get_flashed_messages()
        filters = Filters.of(request.args)
        return render(template, board=board, url_for=url_for, notices=notices, filters=filters, **values)

    @app.get("/")
    def incidents() -> tuple[str, int]:
        revision, filters = board.revision, Filters.of(request.args)
        try:
            counts = index.counts(filters)
            pages = max(-(-counts["total"] // _PAGE), 1)
            number = min(max(request.args.get("page", 1, int), 1), pages)
            listed = index.incidents(filters, _PAGE, (number - 1) * _PAGE)
        except FlowprismError as error:
            return page("incidents", mistake=str(error)), 400
        return page(
            "incidents", incidents=listed, counts=counts, number=number, pages=pages, revision=revision
        ), 200

    @app.get("/incidents/<identifier>")
    def incident(identifier: str) -> str:
        revision = board.revision
        return page(
            "incident", story=story_of(index, found(board, identifier), identifier), revision=revision
        )

    @app.get("/incidents/<identifier>/next")
    def following(identifier: str) -> Response:
        """The next in the list that has no verdict, and after the last the first."""
        filters = Filters.of(request.args)
        waiting = [own.id for own in index.incidents(replace(filters, verdict="unjudged"), 10 * _PAGE)]
        place = waiting.index(identifier) if identifier in waiting else -1
        given: dict[str, Any] = filters.given
        if others := waiting[place + 1 :] + waiting[: max(place, 0)]:
            return redirect(url_for("incident", identifier=others[0], **given), 303)
        return redirect(url_for("incidents", **given), 303)

    @app.get("/alerts/<identifier>.graphml")
    def graph(identifier: str) -> Response:
        stored, _ = index.alerts(found(board, identifier).id, identifier)
        alert, written = next((pair for pair in stored if pair[0].id == identifier), stored[0])
        content = io.BytesIO(graphml(window_of(board.source.store, alert, written), alert.incident))
        return send_file(content, "application/graphml+xml", True, f"{alert.id}.graphml")

    @app.get("/health")
    def health() -> str:
        rejections, pipeline = board.rejections, board.pipeline
        reasons = [
            (reason, count, [own for own in reversed(rejections) if own.reason == reason][:_EXAMPLES])
            for reason, count in Counter(own.reason for own in rejections).most_common(20)
        ]
        rates = {round(at * SECOND): rate for at, rate in pipeline.rates} if pipeline else {}
        chart = rates and over_time("Messages read a second", rates, limits=(0, max(rates.values())))
        return page("health", pipeline=pipeline, chart=chart, reasons=reasons, revision="always")

    @app.get("/models")
    def models() -> str:
        return page("models", revision=board.revision, versions=board.versions)

    @app.get("/allowlist")
    def allowlist() -> str:
        revision, wanted = board.revision, request.args.get("find", "").strip()
        rules = [r for r in reversed(board.rules.standing.values()) if wanted.casefold() in r.node.casefold()]
        return page(
            "allowlist",
            rules=rules[:_RULES],
            count=len(rules),
            wanted=wanted,
            kinds=KINDS,
            now=time.time() * SECOND,
            revision=revision,
        )

    @app.get("/revision")
    def revision() -> dict[str, str]:
        return {"revision": board.revision}

    @app.route("/login", methods=["GET", "POST"])
    def login() -> Response | tuple[str, int]:
        if request.method == "POST" and guard.admit(request.form.get("token", "")):
            wanted = request.args.get("incident")
            return redirect(url_for("incident", identifier=wanted) if wanted else url_for("incidents"), 303)
        return render("login", url_for=url_for, wrong=request.method == "POST"), 401

    @app.errorhandler(Exception)
    def failed(error: Exception) -> tuple[str, int]:
        """It shows nothing of the board, since the guard's refusals come here too."""
        if isinstance(error, FlowprismError):
            title, text, status = "That did not work", f"{str(error)[:1].upper()}{str(error)[1:]}.", 422
        elif isinstance(error, HTTPException) and not isinstance(error, InternalServerError):
            title, text, status = error.name, str(error.description), error.code or 400
        else:
            log.error("%r cannot be shown: %r", request.path, error)
            text = "What is stored is not as Flowprism writes it. `flowprism alerts` prints it as it is."
            title, status = "This page cannot be shown", 500
        return render("error", title=title, text=text), status

    return app
