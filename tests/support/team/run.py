"""Playing a seed: each step is chosen, carried out, and compared with the record."""

from collections import Counter
from functools import partial

from tests.support.team import contents, review_steps, trunk_steps
from tests.support.team.questions import questions_about
from tests.support.team.record import AUTHORS, MAINTAINER
from tests.support.team.script import TeamStep

# Each kind of step has a weight, and a function that lists the ways to take it.
KINDS = {
    "write": (4, review_steps.write),
    "build on": (8, review_steps.build_on),
    "amend": (1, review_steps.amend),
    "amend and submit": (8, review_steps.amend_and_submit),
    "amend after landing": (4, review_steps.amend_after_landing),
    "submit": (6, review_steps.submit),
    "rebase": (16, review_steps.rebase),
    "pull": (8, review_steps.pull),
    "give up": (2, review_steps.give_up),
    "close landed": (4, review_steps.close_landed),
    "push to head": (1, review_steps.push_to_head),
    "amend for author": (2, review_steps.amend_for_author),
    "rebase for author": (2, review_steps.rebase_for_author),
    "land by push": (1, partial(trunk_steps.land, "push", False)),
    "land by merge": (1, partial(trunk_steps.land, "merge", False)),
    "land by importer": (1, partial(trunk_steps.land, "external", False)),
    "bot lands by push": (1, partial(trunk_steps.land, "push", True)),
    "bot lands by merge": (1, partial(trunk_steps.land, "merge", True)),
    "bot lands by importer": (1, partial(trunk_steps.land, "external", True)),
    "apply by hand": (4, trunk_steps.apply_by_hand),
    "squash": (5, trunk_steps.squash),
    "import older version": (8, trunk_steps.import_older_version),
    "rename": (3, trunk_steps.rename),
    "mention in title": (1, trunk_steps.mention_in_title),
    "revert": (7, trunk_steps.revert),
    "reland": (8, trunk_steps.reland),
}


def steps_of(script, kinds):
    """The opening, then one step of each kind, where None is a kind picked by chance.

    A step is in the record by the time that it is handed out.
    """
    review_steps.set_up(script)
    yield script.step
    taken = Counter()
    for kind in kinds:
        ways = {each: list(list_ways(script.record)) for each, (_, list_ways) in KINDS.items()}
        if kind is None:
            weights = [bool(ways[k]) * weight / (1 + taken[k]) for k, (weight, _) in KINDS.items()]
            (kind,) = script.random.choices(list(KINDS), weights)
        assert ways[kind], f"no step of the kind {kind!r} is possible now"
        taken[kind] += 1
        script.step = TeamStep(kind)
        take, *arguments = script.random.choice(ways[kind])
        take(script, *arguments)
        yield script.step


class TeamRun:
    """Takes steps, and logs them with each disagreement.

    To ask everything after each step would leave no time for steps. So it asks about the step's
    subjects, and wherever the right answer has changed. A thorough run also takes the other
    subjects in turn, one to a step, and asks everything at its end.
    """

    def __init__(self, script, people):
        self.log = []
        self.has_failed = False
        self._script, self._record, self._people = script, script.record, people
        self._trunk = []
        self._asked = {}  # the last questions about each subject, least recent first

    def play(self, kinds, is_thorough):
        try:
            steps = steps_of(self._script, kinds)
            self._take(0, next(steps))
            self._asked = {each: questions_about(self._record, each) for each in self._subjects()}
            for number, step in enumerate(steps, 1):
                self._take(number, step)
                others = self._subjects() if number == len(kinds) else list(self._asked)[:1]
                self._ask(step.subjects + others if is_thorough else step.subjects)
            contents.check_stacks(self._people, self._record, self._trunk)
        except AssertionError as failure:
            self._fail(f"the run stops here: {failure}")

    def _subjects(self):
        return [*AUTHORS, *self._record.changes]

    def _fail(self, words):
        self.has_failed = True
        self.log.append(f"     ! {words}")

    def _take(self, number, step):
        people, record, known = self._people, self._record, self._trunk
        self.log += [f"{number:>3}. {step.kind}", *(f"       {words}" for words in step.words)]
        people.transcript.clear()
        try:
            for method, *arguments in step.actions:
                method(people, *arguments)
        finally:
            self.log += [f"         {line}" for line in people.transcript]
        self._trunk = contents.check_trunk(people.github, record, known)
        if known and self._trunk != known:
            people.bot.dispatch(branch="main", old_tip=known[-1])
        people.go_to_trunk(MAINTAINER)
        contents.check_pulls(people.github, record)
        contents.check_stacks(people, record, self._trunk)

    def _ask(self, subjects):
        """A wrong answer changes nothing, so the run goes on and shows the others too."""
        due = []
        for subject in self._subjects():
            questions = questions_about(self._record, subject)
            if subject in subjects:
                self._asked.pop(subject, None)
            due += [each for each in questions if each not in self._asked.get(subject, [])]
            self._asked[subject] = questions
        for question in due:
            for words in question.disagreements(self._people, self._trunk):
                self._fail(f"{question.login}$ {question.command}: {words}")
