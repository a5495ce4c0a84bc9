"""From bytes to text."""

import io
import re
from codecs import BOM_UTF8
from itertools import filterfalse, islice
from typing import NamedTuple

from bs4 import UnicodeDammit

from stability.checks.privacy import Note
from stability.cli.limits import Refusal
from stability.cli.reading.header import SAMPLE_ROWS


class Text(NamedTuple):
    """A file's text, kept as UTF-8 because pandas parses that fastest."""

    utf8: bytes
    #: What the file was in.
    encoding: str
    notes: tuple[str, ...] = ()


def decode(data: bytes, encoding: str | None) -> Text:
    """Use the encoding that the user named, or else Unicode, or else a guess with a note."""
    if encoding:
        try:
            return Text(data.decode(encoding).removeprefix("\ufeff").encode(), encoding)
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise Refusal(f"Line {line:,} is not {encoding} text. Check --encoding.") from None

    # Guessing among all encodings from the start garbles small files.
    found = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    if found.contains_replacement_characters:
        raise Refusal("Its encoding is not known. Save it as UTF-8, or name it in --encoding.")
    text = str(found.unicode_markup)
    name = str(found.original_encoding)
    if name == "utf-8":  # to encode it again would only cost time
        return Text(data.removeprefix(BOM_UTF8), "UTF-8")
    if name.startswith("utf-"):
        return Text(text.encode(), name.upper().removesuffix("LE").removesuffix("BE"))
    name = name.capitalize()
    note = Note(
        f"The file is not all UTF-8. Taken as {name}, it has ",
        _words_to_check(text),
        ". If garbled, save it as UTF-8, or name its encoding, as in --encoding latin2 or "
        "--encoding shift_jis.",
    )
    return Text(text.encode(), name, notes=(note,))


def _words_to_check(text: str) -> list[str]:
    """Find a few words that are not ASCII. Those with symbols come first, as likelier garbled."""
    lines = islice(filterfalse(str.isascii, io.StringIO(text)), SAMPLE_ROWS)
    words = re.split(r'[\t\r\n ,;|"]+', "".join(lines))
    distinct = dict.fromkeys(filterfalse(str.isascii, words))
    return [word[:30] for word in sorted(distinct, key=str.isalpha)[:4]]
