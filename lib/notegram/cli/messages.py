"""One-line messages on standard error."""

import sys


def replace_unprintable(text: str) -> str:
    """Replace line breaks and control characters, with which a file could alter the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def print_notice(message: str) -> None:
    print(f"notegram: {replace_unprintable(message)}", file=sys.stderr)
