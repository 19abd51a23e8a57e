"""The instructor's pages: the overview, the study's groups, replays and CSV."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from flask import Blueprint, Response, render_template, request

from symdp.trainer.export import attempts_csv, steps_csv
from symdp.trainer.records import LONGEST_NAME
from symdp.trainer.study import GROUPS, commonest_errors, learning_curves
from symdp.trainer.web import panels
from symdp.trainer.web.charts import Learning
from symdp.trainer.web.context import choice, course, field, see, whole

if TYPE_CHECKING:
    from flask.typing import ResponseReturnValue as Answer

pages = Blueprint("instructor", __name__, url_prefix="/instructor")

_PAGE = 25  # attempts


@pages.get("")
def overview() -> Answer:
    records = course().records
    with records.unchanging():
        attempts, trainees, tallies = records.attempts(), records.trainees(), records.tallies()
    last_page = max(1, -(-len(attempts) // _PAGE))
    page = whole("page", last_page) if "page" in request.args else 1
    curves = learning_curves(attempts)
    return render_template(
        "instructor.html",
        attempts=attempts[::-1][(page - 1) * _PAGE : page * _PAGE],
        page=page,
        last_page=last_page,
        tallies=tallies,
        trainees={trainee.id: trainee for trainee in trainees},
        made=Counter(attempt.trainee for attempt in attempts),
        groups=GROUPS,
        longest=LONGEST_NAME,
        curves=curves,
        chart=Learning(curves),
        errors=commonest_errors(records),
    )


@pages.post("/groups")
def assign() -> Answer:
    """Put a trainee in a group. One who has not signed in yet is added."""
    records, group = course().records, choice("group", GROUPS)
    records.assign(records.enrol(field("name")).id, group)
    return see(".overview", _anchor="trainees")


@pages.get("/attempts/<int:number>")
def replay(number: int) -> Answer:
    run, records = course().run(number), course().records
    at = whole("step", run.due) if "step" in request.args else 1
    step = run.steps[at - 1] if at < run.due else None
    lesson = panels.correction(run.attempt, step, "explanations") if step else None
    return render_template(
        "replay.html",
        run=run,
        trainee=records.trainee(run.attempt.trainee),
        at=at,
        step=step,
        lesson=lesson,
        asked=[question for question in records.questions(number) if question.number == at],
        process=panels.process(run.states[:at], lesson),
    )


@pages.get("/<any(attempts, steps):table>.csv")
def export(table: str) -> Answer:
    text = (attempts_csv if table == "attempts" else steps_csv)(course().records)
    # Without the byte-order mark, Excel garbles accented names.
    download = {"Content-Disposition": f"attachment; filename={table}.csv"}
    return Response(text.encode("utf-8-sig"), mimetype="text/csv", headers=download)
