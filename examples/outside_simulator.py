"""The training assistant with no server, fed by an outside simulator.

The plant is a reconstruction. Run this with ``python examples/outside_simulator.py``.
"""

from pathlib import Path

import symdp
from symdp.trainer import Assistant

# What a simulator might report, step by step: the state, and what its operator then did.
LOG = [
    ({"Pd": 4, "Fms": 3, "Ffw": "high", "G": "off", "d": "no"}, "open_steam"),
    ({"Pd": 5, "Fms": 4, "Ffw": "high", "G": "off", "d": "no"}, "close_feedwater"),
    ({"Pd": 4, "Fms": 4, "Ffw": "low", "G": "off", "d": "no"}, "open_steam"),
    ({"Pd": 4, "Fms": 5, "Ffw": "low", "G": "on", "d": "no"}, "open_feedwater"),
]

model = symdp.load(Path(__file__).with_name("power_plant.spudd"))
assistant = Assistant(symdp.solve(model), level="novice")

for state, action in LOG:
    feedback = assistant.observe(state, action)
    print(f"[{feedback.verdict.kind}] {feedback.text}")
    if feedback.verdict.error:
        print(f"  Light up: {feedback.unit.component}")
    if feedback.verdict.critical:
        break

print(f"Completed: {assistant.completion(LOG[0][0], state):.0%}")
