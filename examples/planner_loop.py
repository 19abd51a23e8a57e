"""A planner that acts, learns that its model is wrong, and plans again.

The rover of rover.spudd believes that nine drives in ten succeed. On this ground, far fewer do. The planner
counts its slips and, when its estimate has moved, solves the changed model from the last solution.

    python examples/planner_loop.py        (needs the `gym` extra, for the world that it acts in)
"""

from pathlib import Path

import symdp
import symdp.gym

TRUE_TRACTION = 0.45
WORTH_REPLANNING = 0.05


def main(seed: int = 1, most_steps: int = 200) -> None:
    model = symdp.load(Path(__file__).with_name("rover.spudd"))
    world = symdp.gym.make(model.with_parameters({"traction": TRUE_TRACTION}), strict=True)
    solution = symdp.solve(model)
    successes, drives = 4.5, 5.0  # the prior belief, weighing as much as five drives
    assumed = successes / drives

    state = model.decode(world.reset(seed=seed)[0])
    for step in range(most_steps):
        action = solution.action(state)
        print(f"{step:3}  {', '.join(state.values()):28}{action:12}value {solution.value(state):.1f}")
        before, state = state, model.decode(world.step(model.action_index(action))[0])
        if state["sample"] == "delivered":
            print(f"Delivered after {step + 1} steps.")
            return

        if action.startswith("drive"):
            drives += 1
            successes += state["place"] != before["place"]
        if abs(successes / drives - assumed) > WORTH_REPLANNING:
            assumed = successes / drives
            solution = symdp.solve(
                model.with_parameters({"traction": assumed}), warm_start=solution, timeout=10
            )
            print(f"     Planned again, for traction {assumed:.2f}.")
    print(f"Not delivered in {most_steps} steps.")


if __name__ == "__main__":
    main()
