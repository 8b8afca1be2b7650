"""Words for messages. Text from a module or a user must not act on a terminal."""


def printable(text: str, limit: int = 200) -> str:
    """One line of at most about `limit` characters, with control characters escaped."""
    if len(text) > limit:
        text = text[:limit] + "..."
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def quoted(name: str) -> str:
    return f"'{printable(name)}'"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
