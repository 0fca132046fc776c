"""The flags that stand for the library's parameters when a command prints a message."""

from lmforge.core.errors import Message, OptionMention

# Any other parameter's flag is its name, with hyphens.
_FLAGS = {"decode_syllables": "--syllables", "output": "-o", "target": "--for", "tests": "--test"}


def with_flags(message: object) -> str:
    """Return a message of the library's, with a flag for each option that it names."""
    return message.render(_format_flag) if isinstance(message, Message) else str(message)


def _format_flag(mention: OptionMention) -> str:
    name = mention.name.replace("_", "-")
    flag = _FLAGS.get(mention.name, f"--{name}")
    if mention.value is False:
        return f"--no-{name}"
    return f"{flag} {mention.value}" if isinstance(mention.value, str) else flag
