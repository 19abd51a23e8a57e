"""Families of models, each stretched along one dimension. A family maps a size to the model's text."""


def _model(variables, actions, *rest):
    return "\n".join([f"(variables {' '.join(variables)})", *actions, *rest, ""])


def wide_domain(n):
    """A queue with n places, served slowly or fast, under light or heavy arrivals."""
    actions = [
        f"action {name} {cost} queue (load (light [up 0.2 down {rate}])"
        f" (heavy [up 0.4 down {rate}])) endaction"
        for name, cost, rate in [("slow", 0, 0.25), ("fast", 0.3, 0.55)]
    ]
    return _model(
        [f"ordered (queue 1 to {n})", "(load light heavy)"],
        actions,
        "default load (load (light (0.9 0.1)) (heavy (0.3 0.7))) enddefault",
        f"reward [* ({-5 / n}) [nominal queue]]",
        "discount 0.95",
    )


def _line(n, *rest):
    """A line of n stages. Each can be built once the one before it stands, and the last one pays."""
    actions = [
        f"action build{i} 0.01 s{i}"
        f" (s{i - 1} (done (s{i} (todo (0.2 0.8)) (done (0 1)))) (todo (SAMEs{i}))) endaction"
        for i in range(1, n)
    ]
    return _model(
        [f"(s{i} todo done)" for i in range(n)],
        ["action wait endaction", "action build0 0.01 s0 (0 1) endaction", *actions],
        f"reward (s{n - 1} (todo (0)) (done (1)))",
        "discount 0.999",
        *rest,
    )


def many_variables(n):
    """All 2^n states of the line."""
    return _line(n)


def many_variables_from_init(n):
    """The n + 1 states that an empty line can reach."""
    return _line(n, f"init [* {' '.join(f'[is s{i} todo]' for i in range(n))}]")


def idle_variables(n):
    """A small machine among n noisy sensors, which nothing depends on."""
    noise = " ".join(f"x{i} (x{max(i - 1, 0)} (a (0.7 0.3)) (b (0.4 0.6)))" for i in range(n))
    return _machine(10, "discount 0.95", variables=[f"(x{i} a b)" for i in range(n)], tables=noise)


def many_actions(n):
    """Selling from a stock at one of n prices."""
    actions = []
    for i in range(n):
        price = 1 + 9 * i / n
        sells = [round(0.9 * appetite ** (price - 1), 6) for appetite in (0.6, 0.8)]
        actions.append(
            f"action price{i} stock (demand (low [down {sells[0]}]) (high [down {sells[1]}]))"
            f" cost [* [not [is stock 0]]"
            f" (demand (low ({-price * sells[0]})) (high ({-price * sells[1]})))] endaction"
        )
    return _model(
        ["ordered (stock 0 to 20)", "(demand low high)"],
        actions,
        "default demand (demand (low (0.8 0.2)) (high (0.3 0.7))) enddefault",
        "discount 0.95",
    )


def _machine(levels, *rest, variables=(), tables=""):
    """Three parts that wear, and can each be renewed."""
    parts = ["belt", "pump", "valve"]
    wear = " ".join(f"{part} [up {0.05 * (k + 1):g}]" for k, part in enumerate(parts))
    renew = [f"action renew_{part} 4 {part} [is {part}' 1] endaction" for part in parts]
    return _model(
        [*(f"ordered ({part} 1 to {levels})" for part in parts), *variables],
        ["action run endaction", *renew],
        f"default {wear} {tables} enddefault",
        f"reward [* {' '.join(f'[+ (1) [* ({-1 / levels}) [nominal {part}]]]' for part in parts)} (10)]",
        *rest,
    )


def many_states(n):
    """About n states, nearly all of different value."""
    return _machine(round(n ** (1 / 3)), "discount 0.95")


def long_horizon(n):
    return _machine(10, f"horizon {n}", "discount 1")


def patient(n):
    """A discount of 1 - 1/n."""
    return _machine(20, f"discount {1 - 1 / n}")


FAMILIES = {
    wide_domain: (200, 2000),
    many_variables: (50, 500),
    many_variables_from_init: (50, 500),
    idle_variables: (50, 500),
    many_actions: (500, 5000),
    many_states: (50_000, 500_000),
    long_horizon: (1000, 10_000),
    patient: (1000, 10_000),
}
"""Each family's usual size, and ten times it."""
