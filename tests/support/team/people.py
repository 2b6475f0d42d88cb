"""The people of the team, who carry out each step with git, stacktool and the bot."""

from tests.support.landing import EventfulClock, comments_on
from tests.support.person import SkippingClock
from tests.support.team.record import AUTHORS, HAND_OFF, MAINTAINER, REVIEWER
from tests.support.team.trees import files_of

UNTRACKED = "notes.txt"


class People:
    """Everyone's clone, and a transcript of what they run."""

    def __init__(self, github, bot, clone_as):
        self.github, self.bot = github, bot
        self.transcript = []
        self.clones = {}
        self._clone_as = clone_as

    @property
    def maintainer(self):
        return self.clones[MAINTAINER]

    def set_up(self, tree):
        """The trunk starts over with one commit."""
        for login in (*AUTHORS, REVIEWER):
            self.github.sandbox.add_user(login)
        self.clones[MAINTAINER] = self._clone_as(MAINTAINER)
        self._stage(MAINTAINER, tree)
        self.maintainer.git("commit", "--amend", "--message", "Start")
        self.maintainer.git("push", "--force", "origin", "HEAD:main")
        for login in AUTHORS:
            self.clones[login] = self._clone_as(login)
            self.clones[login].git("switch", "--create", "topic")
        for person in self.clones.values():
            person.write({UNTRACKED: "untracked\n"})

    def run(self, login, *words, expect=0):
        self.transcript.append(f"{login}$ stacktool {' '.join(map(str, words))}")
        outcome = self.clones[login].run(*words, "--json", expect=None)
        assert outcome.code == expect, f"exit code {outcome.code}, not {expect}: {outcome.out}"
        return outcome

    def tell_bot(self, number, command):
        self.transcript.append(f"{MAINTAINER} on #{number}: @stackbot {command}")
        reply = self.bot.say(number, f"@stackbot {command}", MAINTAINER)
        self.transcript.append(f"the bot: {' '.join(reply.split()[1:])}")

    def _stage(self, login, tree):
        person, files = self.clones[login], files_of(tree)
        for path in person.path.iterdir():
            if path.name not in (".git", UNTRACKED, *files):
                path.unlink()
        person.write({path: "\n".join(lines) + "\n" for path, lines in files.items()})
        person.git("add", "--all", "--", f":!{UNTRACKED}")

    def commit(self, login, message, tree):
        self._stage(login, tree)
        self.clones[login].git("commit", "--message", message)

    def amend(self, login, depth, tree):
        person = self.clones[login]
        if depth:
            target = person.head(f"HEAD~{depth}")
            person.git("switch", "--detach", target)
        self._stage(login, tree)
        person.git("commit", "--amend", "--no-edit")
        if depth:
            person.git("rebase", "--onto", "HEAD", target, "topic")

    def go_to_trunk(self, login):
        self.clones[login].git("fetch", "origin", "main")
        self.clones[login].git("switch", "--no-track", "--force-create", "topic", "origin/main")

    def check_out(self, login, number):
        self.run(login, "checkout", number)
        self.clones[login].git("switch", "--force-create", "topic")

    def submit(self, login, numbers, *words):
        outcome = self.run(login, "submit", *words)
        sent = [change["pr"] for change in outcome.changes if change["action"] != "skipped"]
        assert sent == numbers, f"it submitted {sent}, not {numbers}"

    def submit_in_vain(self, login, depth, position):
        """The refusal must name the trunk commit at that position."""
        landing = self.github.git("rev-list", "--reverse", "main").split()[position]
        error = self.run(login, "submit", "--no-stack", f"HEAD~{depth}", expect=3).json["error"]
        assert landing[:7] in error["message"], f"it does not name {landing[:7]}: {error}"

    def rebase_and_abort(self, login):
        self.run(login, "rebase", expect=4)
        self.run(login, "rebase", "--abort")

    def approve(self, number):
        self.github.review(number, login=REVIEWER)

    def close(self, number):
        if self.github.pull(number)["state"] == "open":
            self.github.edit(number, state="closed")

    def push_to_pull(self, number, tree):
        branch = self.github.pull(number)["head"]["ref"]
        self.maintainer.check_out(branch)
        self.commit(MAINTAINER, "Apply a suggestion", tree)
        self.maintainer.git("push", "origin", f"HEAD:refs/heads/{branch}")

    def push_to_trunk(self, message, tree):
        self.go_to_trunk(MAINTAINER)
        self.commit(MAINTAINER, message, tree)
        self.maintainer.git("push", "origin", "HEAD:main")

    def revert_with_git(self, position):
        self.go_to_trunk(MAINTAINER)
        commit = self.maintainer.git("rev-list", "--reverse", "HEAD").split()[position]
        self.maintainer.git("revert", "--no-edit", commit)
        self.maintainer.git("push", "origin", "HEAD:main")

    def import_pull(self, number, title, tree):
        link = f"Pull Request resolved: {self.github.pull(number)['html_url']}"
        message = f"{title} (#{number})\n\n{link}\n\nfbshipit-source-id: {number:08x}"
        self.push_to_trunk(message, tree)

    def answer_hand_off(self, imports):
        """`imports` are arguments for `import_pull`, bottom first."""
        comments = comments_on(self.github, imports[-1][0])
        assert any(text.startswith(HAND_OFF) for text in comments), "the importer was not asked"
        for arguments in imports:
            self.import_pull(*arguments)

    def hand_off_and_wait(self, login, imports):
        failures = []

        def importer():
            try:
                self.answer_hand_off(imports)
                for number, *_ in imports:
                    self.close(number)
            except AssertionError as failure:  # stacktool would report it as its own bug.
                failures.append(failure)

        self.clones[login].clock = EventfulClock(importer)
        try:
            self.run(login, "land", imports[-1][0], "--timeout", 1)
        finally:
            self.clones[login].clock = SkippingClock()
            if failures:
                raise failures[0]
