"""The example models are what the manual says that they are."""

from pathlib import Path

import pytest
from oracle import Flat

import symdp
from symdp.render.knowledge import knowledge_for
from symdp.render.units import unit

EXAMPLES = Path(__file__).parents[1] / "examples"
PLANT = symdp.load(EXAMPLES / "power_plant.spudd")
SOLUTION = symdp.solve(PLANT)
FLAT = Flat(PLANT)


def advice(**wanted):
    """By brute force, every action that is optimal in a state with these values."""
    optimal = FLAT.optimal()
    return {
        action.name
        for s in range(FLAT.count)
        if all(FLAT.state(s)[name] in values.split() for name, values in wanted.items())
        for action, is_optimal in zip(PLANT.actions, optimal[s])
        if is_optimal
    }


def test_the_plant_has_the_papers_shape():
    assert (PLANT.state_count, len(PLANT.actions), PLANT.init) == (384, 5, None)
    assert all(action.precondition is None for action in PLANT.actions)
    assert "RECONSTRUCTION" in (EXAMPLES / "power_plant.spudd").read_text().splitlines()[0]


def test_with_no_generation_close_the_feedwater_valve():
    assert advice(G="off", Ffw="high", Pd="3 4 5 6 7 8") == {"close_feedwater"}
    assert "close_feedwater" not in advice(G="on", Ffw="high", Pd="3 4 5 6", d="no")
    assert symdp.explain(SOLUTION, "Pd=4,Fms=5,Ffw=high,G=off,d=no").relevant_variable == "G"


def test_when_the_level_is_returning_to_its_set_point_do_nothing():
    running = {"Pd": "6 7", "Fms": "5", "G": "on", "d": "no"}
    assert advice(Ffw="high", **running) == {"do_nothing"}
    assert "do_nothing" not in advice(Ffw="low", **running)


def test_with_the_pressure_at_its_peak_lower_it():
    assert advice(Pd="8") == {"close_feedwater"}
    assert symdp.explain(SOLUTION, "Pd=8,Fms=5,Ffw=high,G=on,d=no", rule="policy").relevant_variable == "Pd"


@pytest.mark.parametrize(
    ("state", "variable"), [("Pd=4,G=off", "G"), ("Pd=7,G=on", "Ffw"), ("Pd=8,G=on", "Pd")]
)
def test_the_plants_written_units_light_the_variable_of_each_remark(state, variable):
    explanation = symdp.explain(SOLUTION, f"{state},Fms=5,Ffw=high,d=no")
    assert unit(explanation, PLANT, knowledge_for(PLANT)).variable == variable


def test_the_first_model_has_ten_lines_and_repairs_what_is_broken():
    path = EXAMPLES / "first.spudd"
    solution = symdp.solve(symdp.load(path))
    assert len(path.read_text().splitlines()) == 10
    assert [solution.action({"machine": value}) for value in ("good", "broken")] == ["run", "repair"]


def test_the_fare_is_cut_as_the_flight_nears():
    solution = symdp.solve(symdp.load(EXAMPLES / "seats.spudd"))
    assert [solution.action("seats=2,demand=weak", days) for days in (12, 1)] == ["full_fare", "cut_fare"]


def test_the_rover_drills_only_in_the_crater():
    solution = symdp.solve(symdp.load(EXAMPLES / "rover.spudd"))
    assert solution.action("place=crater,battery=5") == "drill"
    assert "drill" not in solution.q_values("place=ridge,battery=5")


def test_the_data_centre_has_billions_of_states_and_starts_with_the_power():
    model = symdp.load(EXAMPLES / "data_centre.spudd")
    assert model.state_count > 10**9
    assert symdp.solve(model).action({v.name: "failed" for v in model.variables}) == "restart_power"
