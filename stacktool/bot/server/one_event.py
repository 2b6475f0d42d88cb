"""One event, with no server: what a workflow in GitHub Actions runs."""

import json
from contextlib import suppress
from pathlib import Path

from stacktool.bot.events import BadPayloadError, Event, guess_event, read_cue
from stacktool.bot.repository import BotRepository, BotSetup
from stacktool.errors import RemoteError
from stacktool.github.tokens import Token
from stacktool.model.runtime import Progress

LARGEST_PAYLOAD = 25 << 20

_LONGEST_PAUSE = 20


def parse_payload(raw: bytes) -> object:
    try:
        return json.loads(raw)
    except (ValueError, RecursionError):
        raise BadPayloadError("The payload is not valid JSON.") from None


def read_event(path: Path, event: str | None, slug: str | None) -> tuple[str | None, Event | None]:
    """`slug` is for a payload that names no repository, as that of a schedule may not."""
    with path.open("rb") as file:
        raw = file.read(LARGEST_PAYLOAD + 1)
    if len(raw) > LARGEST_PAYLOAD:
        raise BadPayloadError(f"{path} is over 25 MB.")
    if not isinstance(payload := parse_payload(raw), dict):
        raise BadPayloadError("The payload is not a JSON object.")
    if slug and not payload.get("repository"):
        payload["repository"] = {"full_name": slug}
    event = event or guess_event(payload)
    return event, read_cue(event or "", payload)


def handle(
    setup: BotSetup, cue: Event, token: Token, progress: Progress, patience: float
) -> list[str]:
    """Waits up to `patience` seconds for another run that holds one of the PRs."""
    from stacktool.bot.dispatch import acknowledge, attend
    from stacktool.bot.leases import BusyError

    deadline, pause = setup.clock.now() + patience, 1
    with suppress(RemoteError), BotRepository(setup, cue.slug, token, progress) as bot_repo:
        acknowledge(bot_repo, cue)  # `attend` reacts too, only later.
    while True:
        try:
            with BotRepository(setup, cue.slug, token, progress) as bot_repo:
                return attend(bot_repo, cue)
        except BusyError as error:
            if (left := deadline - setup.clock.now()) <= 0:
                raise
            progress.relay(f"{error.message} Waiting.")
            setup.clock.sleep(min(pause, left))
            pause = min(2 * pause, _LONGEST_PAUSE)


def describe(cue: Event) -> list[str]:
    """What attending to it would look at."""
    lines = [f"commands on #{number}" for number in cue.comments]
    lines += [f"the lanes of #{number}" for number in cue.heads]
    lines += [f"whether #{number} is ready to land" for number in cue.verdicts]
    others = (
        (cue.commit, f"lands that wait for the checks of {cue.commit}"),
        (cue.branch, f"the branch {cue.branch}, if it is a trunk"),
        (cue.has_run_ended, "the lanes that are running"),
        (cue.is_catch_up, "missed commands, waiting lands and due lanes"),
    )
    return lines + [words for applies, words in others if applies]
