"""The server's log: one JSON object a line, in ASCII, with no secret in it."""

import json
import logging
import re
import threading
import traceback
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import TextIO

from stacktool.model.secrets import HIDDEN, scrubber

_LOGGER = logging.getLogger("stacktool.bot")
_LONGEST = 4000
_OWN_FIELDS = ("outcome", "queue")  # whose values are words of ours
# An App's tokens come and go, so they are known by their shape, also as git is given them.
_APP_TOKEN = re.compile(r"\b(?:ghs_|eyJ|eC1hY2Nlc3MtdG9rZW46)[\w.+/=-]{16,}")
_scrub = scrubber(())


def start(stream: TextIO, secrets: Iterable[str]) -> None:
    """Takes over the process's logging, so that what libraries say has the same form."""
    global _scrub
    _scrub = scrubber(secrets)
    handler = logging.StreamHandler(stream)
    handler.setFormatter(_JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # A log that cannot be written must not stop the work.
    _LOGGER.setLevel(logging.INFO)
    threading.excepthook = lambda death: fail(
        "thread died", thread=death.thread and death.thread.name, trace=trace(death.exc_value)
    )


def note(message: str, **fields: object) -> None:
    _LOGGER.info(message, extra={"fields": fields})


def warn(message: str, **fields: object) -> None:
    _LOGGER.warning(message, extra={"fields": fields})


def fail(message: str, **fields: object) -> None:
    _LOGGER.error(message, extra={"fields": fields})


def trace(error: BaseException | None) -> str:
    return "".join(traceback.format_exception(error)) if error else ""


def clean(text: str) -> str:
    """Scrubbed before it is cut, or the cut could leave half a secret."""
    text = _scrub(_APP_TOKEN.sub(HIDDEN, text))
    half = _LONGEST // 2
    return text if len(text) <= _LONGEST else f"{text[:half]} [...] {text[-half:]}"


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = dict(getattr(record, "fields", {}))
        if record.exc_info:
            fields["trace"] = trace(record.exc_info[1])
        is_ours = record.name == _LOGGER.name
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.msg if is_ours else clean(record.getMessage()),
        }
        shown = {k: v if k in _OWN_FIELDS else _cleaned(v) for k, v in fields.items()}
        return json.dumps(line | shown)


def _cleaned(value: object) -> object:
    if isinstance(value, list | tuple):
        return [_cleaned(each) for each in value]
    return clean(value) if isinstance(value, str) else value
