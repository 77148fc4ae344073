"""Synthetic two-hand cases: three neurosurgical procedures at two sites.

An operation is a series of phases. A phase repeats a routine of gestures on one structure.
Procedures share routines and some structures; a site has its own habits for some gestures.
"""

import random
from collections.abc import Iterator

from hf_surg.data.schema import Action, Activity, Case, Data, Origin, activity, case_dataset
from hf_surg.data.splits import with_test_split

ORIGIN = Origin("Synthetic neurosurgical cases", license="apache-2.0", synthetic=True)

# Cases, then the mean and deviation of their length: the sizes of the transfer paper's Table I.
SIZES = {
    ("ACDF", "site A"): (16, 367, 149),
    ("ACDF", "site B"): (48, 244, 76),
    ("LDH", "site A"): (25, 242, 72),
    ("LDH", "site B"): (20, 148, 49),
    ("PA", "site A"): (15, 266, 77),
    ("PA", "site B"): (11, 213, 46),
}
_INSTRUMENTS = {
    "cut": ("scalpel", "scissors", "microscissors"),
    "coagulate": ("bipolar", "monopolar"),
    "dissect": ("dissector", "hook", "elevator"),
    "swab": ("gauze", "cottonoid"),
    "install": ("retractor", "distractor", "speculum"),
    "drill": ("drill", "burr"),
    "remove": ("rongeur", "curette", "punch"),
    "irrigate": ("syringe", "cannula"),
    "place": ("implant", "sponge", "graft"),
    "sew": ("needle holder", "stapler"),
    "hold": ("forceps", "tweezers", "spatula"),
    "aspirate": ("suction", "microsuction"),
}
# The left hand's verb, then the right hand's.
_ROUTINES = {
    "open": ("hold cut", "hold coagulate", "idle swab", "hold dissect", "idle install"),
    "expose": ("aspirate dissect", "aspirate coagulate", "hold cut", "aspirate swab"),
    "drill": ("aspirate drill", "idle irrigate", "aspirate remove", "hold dissect"),
    "resect": ("hold cut", "aspirate remove", "aspirate dissect", "hold remove", "swab idle"),
    "repair": ("aspirate irrigate", "hold place", "aspirate coagulate"),
    "close": ("hold sew", "idle cut", "swab idle"),
}
_PHASES = {
    "ACDF": "open skin, open fascia, expose muscle, resect disc, drill vertebra, "
    "resect ligament, repair disc, close fascia, close skin",
    "LDH": "open skin, open fascia, expose muscle, drill vertebra, resect ligament, "
    "expose nerve root, resect disc, close fascia, close skin",
    "PA": "open mucosa, expose septum, drill sphenoid, drill sella, open dura, "
    "resect tumour, repair sella, close mucosa",
}
_SITE_HABITS, _SLIPS, _SKIPS = 0.25, 0.06, 0.08


def _action(hand: str, verb: str, structure: str, site: str, rng: random.Random) -> Action:
    if verb == "idle":
        return Action(hand, verb)
    habit = random.Random(f"{site} {verb} {structure}")  # The same whatever the seed.
    tools = _INSTRUMENTS[verb]
    usual = habit.choice(tools[1:]) if habit.random() < _SITE_HABITS else tools[0]
    return Action(hand, verb, rng.choice(tools) if rng.random() < 2 * _SLIPS else usual, structure)


def _phase(phase: str, site: str, length: int, rng: random.Random) -> Iterator[list[Action]]:
    routine, structure = phase.split(" ", 1)
    gestures = list(_ROUTINES[routine])
    if random.Random(f"{site} {phase}").random() < _SITE_HABITS:
        gestures[-2:] = gestures[:-3:-1]
    position = 0
    # A phase mostly ends with its routine, so that its end can be foreseen in part.
    while position < length or (length >= len(gestures) and position % len(gestures)):
        left, right = gestures[position % len(gestures)].split()
        if rng.random() < _SLIPS:
            right = rng.choice(("coagulate", "irrigate", "swab"))
        yield [
            _action("left", left, structure, site, rng),
            _action("right", right, structure, site, rng),
        ]
        position += 2 if rng.random() < _SKIPS else 1


def _operation(procedure: str, site: str, length: float, rng: random.Random) -> list[Activity]:
    phases = _PHASES[procedure].split(", ")
    steps: list[Activity] = []
    clock = 0.0
    for phase in phases:
        share = max(2, round(length / len(phases) * rng.uniform(0.7, 1.3)))
        for actions in _phase(phase, site, share, rng):
            step = activity(actions, clock, round(clock + 1 + rng.lognormvariate(2.3, 0.7), 1))
            if not steps or step["label"] != steps[-1]["label"]:
                steps.append(step)
                clock = step["end"] or 0.0
    return steps


def activities(seed: int = 0, scale: float = 1.0) -> Data:
    """135 synthetic cases with train and test splits. `scale` shrinks their number and length."""
    rng = random.Random(seed)
    cases = [
        Case(
            case_id=f"synthetic-{procedure}-{site[-1]}{number:02}",
            procedure=procedure,
            site=site,
            activities=_operation(procedure, site, max(24, scale * rng.gauss(mean, spread)), rng),
        )
        for (procedure, site), (count, mean, spread) in SIZES.items()
        for number in range(1, max(4, round(count * scale)) + 1)
    ]
    data = Data("activity", {"train": case_dataset(cases)}, [ORIGIN], has_splits=False)
    return with_test_split(data, 0.25 if scale < 0.5 else 0.2, seed)
