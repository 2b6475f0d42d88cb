"""The HTML comments in a PR's text, which GitHub hides from its reviewers."""

import re

_OPEN, _CLOSE = "<!--", "-->"
_LINE_END = re.compile(r"[ \t]*(\n+|\Z)")


def without_html_comments(text: str) -> str:
    """A comment in a code span or block is shown, and so stays."""
    if _OPEN not in text:
        return text
    kept, end = "", 0
    for start in _comment_starts(text):
        if start < end:
            continue
        kept += text[end:start]
        close = text.find(_CLOSE, start + 2)
        end = len(text) if close < 0 else close + len(_CLOSE)
        rest = _LINE_END.match(text, end)
        if rest:  # Leave neither trailing spaces, nor a gap where the comment had its own lines.
            kept = kept.rstrip(" \t")
            is_alone, is_after_gap = kept[-1:] in ("", "\n"), kept[-2:] in ("", "\n\n")
            end = rest.start(1)
            if is_alone:
                end = rest.end() if is_after_gap else end + 1
    return kept + text[end:]


def _comment_starts(text: str) -> list[int]:
    """markdown-it gives no offsets, so each opening is labelled with its own before parsing."""
    from markdown_it import MarkdownIt

    labelled = re.sub(_OPEN, lambda match: f"{_OPEN}{match.start()}:", text)
    blocks = MarkdownIt("commonmark").enable("table").parse(labelled)
    tokens = (token for block in blocks for token in (block, *(block.children or ())))
    html = (token.content for token in tokens if token.type in ("html_block", "html_inline"))
    return [int(start) for each in html for start in re.findall(f"{_OPEN}([0-9]+):", each)]
