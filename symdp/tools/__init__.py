"""Tools around the solver: checks, simulation, sweeps, and translations for other programs."""
