"""The trainee's pages. Every change is a form, which is committed before the page that shows it is made."""

from __future__ import annotations

from itertools import zip_longest
from typing import TYPE_CHECKING

from flask import Blueprint, render_template, request

from symdp.render.units import LEVELS
from symdp.trainer.course import QUESTIONS, Run
from symdp.trainer.records import LONGEST_NAME, is_name
from symdp.trainer.study import next_trial
from symdp.trainer.web import panels
from symdp.trainer.web.context import choice, course, field, see, whole

if TYPE_CHECKING:
    from flask.typing import ResponseReturnValue as Answer

pages = Blueprint("trainee", __name__)


@pages.route("/", methods=["GET", "POST"])
def start() -> Answer:
    sent = request.method == "POST"
    name, level = (field("name"), choice("level", LEVELS)) if sent else ("", LEVELS[0])
    if is_name(name):
        return see(".show", attempt=course().begin(course().enrol(name, level)).id)
    form = {"name": name, "level": level, "levels": LEVELS, "longest": LONGEST_NAME, "refused": sent}
    return render_template("start.html", **form), 400 if sent else 200


@pages.post("/trainees/<int:trainee>/attempts")
def begin(trainee: int) -> Answer:
    cases = course().authored
    chosen = cases[whole("case", len(cases)) - 1] if "case" in request.form else None
    return see(".show", attempt=course().begin(course().records.trainee(trainee), chosen).id)


@pages.post("/attempts/<int:attempt>/steps")
def act(attempt: int) -> Answer:
    course().act(attempt, whole("step"), field("action"))
    return see(".show", attempt=attempt)


@pages.post("/attempts/<int:attempt>/questions")
def ask(attempt: int) -> Answer:
    if "why_not" in request.form:
        course().ask(attempt, whole("step"), "why_not", field("why_not"))
    else:
        course().ask(attempt, whole("step"), field("question"))
    return see(".show", attempt=attempt)


@pages.post("/attempts/<int:attempt>/stop")
def stop(attempt: int) -> Answer:
    course().records.stop(course().records.attempt(attempt).id)
    return see(".show", attempt=attempt)


@pages.get("/attempts/<int:attempt>")
def show(attempt: int) -> Answer:
    run = course().run(attempt)
    return _debrief(run) if run.attempt.outcome else _console(run)


def _console(run: Run) -> str:
    attempt, records = run.attempt, course().records
    last = run.steps[-1] if run.steps and attempt.aid != "none" else None
    if asked := [question for question in records.questions(attempt.id) if question.number == run.due]:
        lesson: panels.Lesson | None = panels.answer(attempt, run.state, asked[-1])
    else:
        lesson = panels.correction(attempt, last, attempt.aid) if last else None
    return render_template(
        "attempt.html",
        run=run,
        trainee=records.trainee(attempt.trainee),
        last=last,
        lesson=lesson,
        process=panels.process(run.states, lesson),
        actions=course().allowed(run.state),
        questions=QUESTIONS[attempt.aid],
        danger=course().task.is_critical(course().model.encode(run.state)),
    )


def _debrief(run: Run) -> str:
    attempt, records, model = run.attempt, course().records, course().model
    trainee, start = records.trainee(attempt.trainee), model.encode(attempt.start)
    earlier = records.attempts(trainee.id)
    plan = course().task.plan(start, model.horizon)
    planned = [model.decode(row) for row in (*(step.row for step in plan.steps), plan.end)]
    lessons = {step.number: panels.correction(attempt, step, attempt.aid) for step in run.steps}
    return render_template(
        "debrief.html",
        run=run,
        trainee=trainee,
        beside=list(zip_longest(run.steps, plan.steps)),
        expected=course().task.distance(start),
        lessons=[(step, lessons[step.number]) for step in run.steps if lessons[step.number]],
        process=panels.process(run.states, lessons.get(len(run.steps)), planned),
        busy=earlier[-1].outcome is None,
        change=course().next_grade(trainee) - earlier[-1].grade,
        authored=course().authored if next_trial(trainee.study_group, earlier)[0] == "practice" else [],
    )
