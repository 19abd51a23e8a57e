# cython: language_level=3
"""Traces a backup once, into a tape. Searching forward from the first states is the same pass.

What a state and an action lead to is an *outlook*: an outcome (see `Outcomes`) for each variable, packed
into a few words. An outlook that is certain of every variable is a state. Any other is a *slot* of the
tape: the mean of the outlooks that fix its first uncertain variable. Equal outlooks are traced once, which
shares work across states and actions. A reference is a state's number, or ``~k`` for slot k.

Given a partition, rows are its blocks instead: only the variables that it asks about are fixed, and an
outlook forgets those that it has passed.
"""

import cython
import numpy as np

from symdp.limits import checkpoint

MASK = cython.declare(cython.ulonglong, 0xFFFFFFFFFFFFFFFF)
GOLDEN = cython.declare(cython.ulonglong, 0x9E3779B97F4A7C15)
UNKNOWN = cython.declare(cython.int, -0x7FFFFFFF)
Value = cython.fused_type(cython.uchar, cython.int)


def longer(view: object, size: int) -> memoryview:
    """A copy with room for at least `size` items."""
    old = np.asarray(view)
    checkpoint(old.nbytes + old.itemsize * max(size - len(old), 0))
    new = np.zeros(max(size, 2 * len(old)), old.dtype)
    new[: len(old)] = old
    return new.data


@cython.final
@cython.cclass
class Tracer:
    """Slot 0 is always worth 0, and stands for an action that is not allowed."""

    # Where each variable's outcome lies in an outlook.
    word: cython.int[::1]
    shift: cython.int[::1]
    mask: cython.ulonglong[::1]
    remembered: cython.ulonglong[::1]  # per variable, the bits that matter from its level down
    words: cython.Py_ssize_t
    # The outcomes.
    variables: cython.int[::1]
    uncertain: cython.int[::1]
    sizes: cython.int[::1]
    offsets: cython.int[::1]
    bounds: cython.int[::1]
    targets: cython.int[::1]
    awaits: cython.int[::1]
    # The tables, as roots into one code: first each variable's usual one, then those that depart from it.
    code: cython.int[::1]
    leaves: cython.int[::1]
    roots: cython.int[::1]
    subjects: cython.int[::1]
    departures: cython.int[::1]
    departure_bounds: cython.int[::1]
    preconditions: cython.int[::1]
    partition: cython.int[::1]
    partition_root: cython.int
    blocks: cython.bint
    # Work space.
    row: cython.int[::1]
    changes: cython.ulonglong[::1]
    outlooks: cython.ulonglong[::1]  # a stack
    pending: cython.int[::1]  # a stack of references
    table: cython.ulonglong[::1]  # open addressing: the hash's upper half, then the reference
    state_keys: cython.ulonglong[::1]
    slot_keys: cython.ulonglong[::1]
    # The tape.
    kinds: cython.int[::1]
    operands: cython.int[::1]
    references: cython.int[::1]
    actions: cython.Py_ssize_t
    states = cython.declare(cython.Py_ssize_t, visibility="readonly")
    traced = cython.declare(cython.Py_ssize_t, visibility="readonly")
    slots = cython.declare(cython.Py_ssize_t, visibility="readonly")
    entries = cython.declare(cython.Py_ssize_t, visibility="readonly")
    most_entries: cython.Py_ssize_t

    def __init__(self, outcomes: object, partition: object = None) -> None:
        layout = outcomes.layout
        self.word, self.shift, self.mask = layout.word.data, layout.shift.data, layout.mask.data
        self.blocks = partition is not None
        self.words = layout.words + self.blocks  # the last word of a block's outlook is its place
        if self.blocks:
            self.partition, self.partition_root = partition.code.data, partition.roots[0]
            self.remembered = layout.remembered.data
        self.variables, self.uncertain = outcomes.variables.data, outcomes.uncertain.data
        self.sizes, self.offsets, self.bounds = (
            outcomes.sizes.data,
            outcomes.offsets.data,
            outcomes.bounds.data,
        )
        self.targets, self.awaits = outcomes.targets.data, outcomes.awaits.data
        self.code, self.leaves = outcomes.flat.code.data, outcomes.flat.leaves.astype(np.int32).data
        self.roots, self.subjects = np.array(outcomes.flat.roots, np.int32).data, outcomes.subjects.data
        self.departures, self.departure_bounds = outcomes.departures.data, outcomes.departure_bounds.data
        self.preconditions = outcomes.preconditions.data
        self.actions = len(self.preconditions)
        self.row = np.zeros(len(self.sizes), np.int32).data
        self.changes = np.zeros(len(self.subjects), np.uint64).data
        self.outlooks = np.zeros((len(self.variables) + 3) * self.words, np.uint64).data
        self.pending = np.zeros(sum(self.sizes) + 1, np.int32).data
        self.table = np.zeros(256, np.uint64).data
        self.state_keys, self.slot_keys = np.zeros(256, np.uint64).data, np.zeros(256, np.uint64).data
        self.kinds, self.operands = np.zeros(256, np.int32).data, np.zeros(256, np.int32).data
        self.references = np.zeros(256, np.int32).data
        self.states, self.traced, self.slots, self.entries = 0, 0, 1, 0

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def outcome(self, at: cython.Py_ssize_t, x: cython.int) -> cython.int:
        return (self.outlooks[at + self.word[x]] >> self.shift[x]) & self.mask[x]

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def assign(self, at: cython.Py_ssize_t, x: cython.int, outcome: cython.int) -> cython.void:
        change: cython.ulonglong = self.outcome(at, x) ^ outcome
        self.outlooks[at + self.word[x]] ^= change << self.shift[x]

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def read(self, table: cython.int) -> cython.int:
        at: cython.int = self.roots[table]
        while at >= 0:
            at = self.code[at + 1 + self.row[self.code[at]]]
        return self.leaves[~at]

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def hashed(self, at: cython.Py_ssize_t) -> cython.ulonglong:
        key: cython.ulonglong = 0
        w: cython.Py_ssize_t
        for w in range(self.words):
            key ^= self.outlooks[at + w]
            key = ((key ^ (key >> 31)) * GOLDEN) & MASK
        return (((key ^ (key >> 29)) * GOLDEN) & MASK) >> 32 | 0x80000000

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def look_up(self, at: cython.Py_ssize_t, key: cython.ulonglong) -> cython.int:
        last: cython.Py_ssize_t = len(self.table) - 1
        place: cython.Py_ssize_t = key & last
        while self.table[place]:
            if self.table[place] >> 32 == key:
                reference: cython.int = cython.cast(cython.longlong, self.table[place] & 0xFFFFFFFF) + UNKNOWN
                w: cython.Py_ssize_t = 0
                while w < self.words and self.outlooks[at + w] == (
                    self.state_keys[reference * self.words + w]
                    if reference >= 0
                    else self.slot_keys[~reference * self.words + w]
                ):
                    w += 1
                if w == self.words:
                    return reference
            place = (place + 1) & last
        return UNKNOWN

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def enter(self, entry: cython.ulonglong) -> cython.void:
        last: cython.Py_ssize_t = len(self.table) - 1
        place: cython.Py_ssize_t = (entry >> 32) & last
        while self.table[place]:
            place = (place + 1) & last
        self.table[place] = entry

    @cython.cfunc
    def grow(self, entries: cython.int) -> cython.int:
        i: cython.Py_ssize_t
        if 2 * (self.states + self.slots) > len(self.table):
            old: cython.ulonglong[::1] = self.table
            checkpoint(16 * len(old))
            self.table = np.zeros(2 * len(old), np.uint64).data
            for i in range(len(old)):
                if old[i]:
                    self.enter(old[i])
        # The other arrays keep ahead of the table, so that filling it is the one thing to test for.
        room: cython.Py_ssize_t = len(self.table) // 2 + 2
        if len(self.kinds) < room:
            self.kinds = longer(self.kinds, room)
        if len(self.state_keys) < room * self.words:
            self.state_keys = longer(self.state_keys, room * self.words)
            self.slot_keys = longer(self.slot_keys, room * self.words)
        if self.entries + entries > len(self.operands):
            self.operands = longer(self.operands, self.entries + entries)
        return 0

    @cython.cfunc
    @cython.inline
    def record(self, at: cython.Py_ssize_t, key: cython.ulonglong, entries: cython.int) -> cython.int:
        """Number a new outlook: a slot with this many entries or, with none, a state."""
        if (
            2 * (self.states + self.slots) > len(self.table)
            or self.entries + entries > len(self.operands)
            or not self.states + self.entries
        ):
            self.grow(entries)
        reference: cython.int = ~self.slots if entries else self.states
        w: cython.Py_ssize_t
        for w in range(self.words):
            if entries:
                self.slot_keys[self.slots * self.words + w] = self.outlooks[at + w]
            else:
                self.state_keys[self.states * self.words + w] = self.outlooks[at + w]
        self.slots += entries > 0
        self.states += entries == 0
        self.enter(
            key << 32 | cython.cast(cython.ulonglong, cython.cast(cython.longlong, reference) - UNKNOWN)
        )
        return reference

    @cython.cfunc
    @cython.exceptval(check=False)
    def ready(self, at: cython.Py_ssize_t, x: cython.int) -> cython.int:
        """The variable to fix in order to learn x: itself, or a same-step ancestor. -1 if x is certain."""
        while self.outcome(at, x) >= self.sizes[x]:
            kind: cython.int = self.offsets[x] + self.outcome(at, x)
            if self.awaits[kind] < 0:
                return x
            first: cython.int = self.ready(at, self.awaits[kind])
            if first >= 0:
                return first
            self.assign(at, x, self.targets[self.bounds[kind] + self.outcome(at, self.awaits[kind])])
        return -1

    @cython.cfunc
    @cython.exceptval(-0x7FFFFFFE, check=False)
    def visit(self, at: cython.Py_ssize_t, start: cython.int, height: cython.int) -> cython.int:
        """The reference of the outlook at `at`, in which the uncertain variables before `start` are fixed.

        UNKNOWN if the tape has reached its allowance. What was traced before that stays valid.
        """
        x: cython.int = -1
        w: cython.Py_ssize_t
        if self.blocks:
            while start >= 0:  # here `start` is a place in the partition
                asked: cython.int = self.partition[start]
                if self.outcome(at, asked) >= self.sizes[asked] and (x := self.ready(at, asked)) >= 0:
                    break
                start = self.partition[start + 1 + self.outcome(at, asked)]
            if start < 0:
                return ~start
            for w in range(self.words - 1):
                self.outlooks[at + w] &= self.remembered[self.partition[start] * (self.words - 1) + w]
            self.outlooks[at + self.words - 1] = start
        key: cython.ulonglong = self.hashed(at)
        reference: cython.int = self.look_up(at, key)
        if reference != UNKNOWN:
            return reference
        if self.entries >= self.most_entries:
            return UNKNOWN
        below: cython.Py_ssize_t = at + self.words
        if not self.blocks:
            for w in range(self.words):
                self.outlooks[below + w] = self.outlooks[at + w]
            while start < len(self.uncertain) and (x := self.ready(at, self.uncertain[start])) < 0:
                start += 1
            for w in range(self.words):
                if self.outlooks[below + w] != self.outlooks[at + w]:  # same-step arcs were resolved
                    return self.visit(at, start, height)
            if x < 0:
                return self.record(at, key, 0)
        kind: cython.int = self.offsets[x] + self.outcome(at, x)
        count: cython.int = self.bounds[kind + 1] - self.bounds[kind]
        e: cython.int
        for e in range(count):
            for w in range(self.words):
                self.outlooks[below + w] = self.outlooks[at + w]
            self.assign(below, x, self.targets[self.bounds[kind] + e])
            reference = self.visit(below, start, height + count)
            if reference == UNKNOWN:
                return UNKNOWN
            self.pending[height + e] = reference
        reference = self.record(at, key, count)
        self.kinds[~reference] = kind
        for e in range(count):
            self.operands[self.entries + e] = self.pending[height + e]
        self.entries += count
        return reference

    @cython.cfunc
    def trace_row(self) -> cython.bint:
        """Trace each action from the state in `row`. The usual outlook lies at 0, and each action's after it."""
        a: cython.Py_ssize_t
        t: cython.int
        w: cython.Py_ssize_t
        if (self.traced + 1) * self.actions > len(self.references):
            self.references = longer(self.references, (self.traced + 1) * self.actions)
        for w in range(self.words):
            self.outlooks[w] = 0
        for t in range(len(self.subjects)):
            x: cython.int = self.subjects[t]
            change: cython.ulonglong = self.read(t) ^ self.outcome(0, x)
            self.changes[t] = change << self.shift[x]
            if t < len(self.variables):
                self.outlooks[self.word[x]] |= self.changes[t]
        usual: cython.int = UNKNOWN
        for a in range(self.actions):
            reference: cython.int = -1
            if self.read(self.preconditions[a]):
                departs: cython.ulonglong = 0
                for w in range(self.words):
                    self.outlooks[self.words + w] = self.outlooks[w]
                for w in range(self.departure_bounds[a], self.departure_bounds[a + 1]):
                    t = self.departures[w]
                    self.outlooks[self.words + self.word[self.subjects[t]]] ^= self.changes[t]
                    departs |= self.changes[t]
                reference = usual
                if departs or usual == UNKNOWN:
                    reference = self.visit(self.words, self.partition_root, 0)
                    if reference == UNKNOWN:
                        return False
                if not departs:
                    usual = reference
            self.references[self.traced * self.actions + a] = reference
        self.traced += 1
        return True

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def unpack(self, state: cython.Py_ssize_t) -> cython.void:
        i: cython.Py_ssize_t
        for i in range(len(self.variables)):
            x: cython.int = self.variables[i]
            self.row[x] = (self.state_keys[state * self.words + self.word[x]] >> self.shift[x]) & self.mask[x]

    # What Python calls

    def numbers(self, rows: cython.const[cython.int][:, ::1], add: cython.bint) -> np.ndarray:
        """Each row's state number. A new state is added, or else gets a negative number."""
        found: cython.int[::1] = np.zeros(rows.shape[0], np.int32).data
        i: cython.Py_ssize_t
        j: cython.Py_ssize_t
        for i in range(rows.shape[0]):
            for j in range(self.words):
                self.outlooks[j] = 0
            for j in range(len(self.variables)):
                self.assign(0, self.variables[j], rows[i, self.variables[j]])
            key: cython.ulonglong = self.hashed(0)
            found[i] = self.look_up(0, key)
            if add and found[i] == UNKNOWN:
                found[i] = self.record(0, key, 0)
        return np.asarray(found)

    def search(self, most_rows: cython.Py_ssize_t, most_entries: cython.Py_ssize_t) -> None:
        """Trace more of the states found so far, up to these totals."""
        self.most_entries = most_entries
        while self.traced < min(self.states, most_rows):
            self.unpack(self.traced)
            if not self.trace_row():
                break

    def trace(self, rows: cython.const[cython.int][:, ::1], most_entries: cython.Py_ssize_t) -> bool:
        """Trace a state of each block. False if the tape would be too long."""
        i: cython.Py_ssize_t
        j: cython.Py_ssize_t
        self.most_entries = most_entries
        for i in range(rows.shape[0]):
            for j in range(rows.shape[1]):
                self.row[j] = rows[i, j]
            if not self.trace_row():
                return False
            if i & 0xFFF == 0:
                checkpoint()
        return True

    def write_rows(self, rows: Value[:, ::1]) -> None:
        i: cython.Py_ssize_t
        j: cython.Py_ssize_t
        for i in range(self.states):
            self.unpack(i)
            for j in range(rows.shape[1]):
                rows[i, j] = self.row[j]

    def tape(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each slot's kind, their operands, and the reference of each row and action."""
        references = np.asarray(self.references)[: self.traced * self.actions].reshape(-1, self.actions)
        return np.asarray(self.kinds)[1 : self.slots], np.asarray(self.operands)[: self.entries], references
