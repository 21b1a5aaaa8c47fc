"""Small random changes to text and to bytes."""

import re

# fmt: off
NUMBERS = [
    "0", "1", "-1", "2", "7", "13", "60", "255", "256", "1000", "32767", "-32768", "65536",
    "1000000", "2147483647", "-2147483648", "2147483648", "4294967296", "9223372036854775807",
    "-9223372036854775808", "9223372036854775808", "0.5", "-0.0", "1e10", "1e-10", "1e38", "1e308",
    "1e-320", "1e1000", "1e-1000", "1e99999999999999999999", "9" * 40, "9" * 5000, "0" * 5000,
]
ODDITIES = [
    *"'\"\\(){}[],:;.-+*/%_$?&|!<>=@#^~` \t\n\r\0\x7f\xa0éßİ²٣１\u2028\ud800\U0001f600",
    "NaN", "Infinity", "-infinity", "NULL", "''", '""', "\\\\", "\\u0000", "\\ud800", "\\x", "\\0",
    "\\777", "--", "/*", "$$", "::", "e", "0x", "%s", "%%", "$1",
]
# fmt: on
_NUMBER = re.compile(r"\d+")


def splice(random, items, donor):
    """`items` with a stretch dropped, repeated, moved or taken from `donor`: any two sequences."""
    start = random.randint(0, len(items))
    stop = start + random.choice((0, 1, 1, 1, 2, 3, 8))
    other = random.choice((items, donor))
    place = random.randint(0, len(other))
    middle = random.choice(
        (
            items[:0],
            items[start:stop] * random.choice((2, 2, 3, 300)),
            items[start:stop][::-1],
            other[place : place + 1],
            other[place : place + random.randint(1, 12)],
        )
    )
    return items[:start] + middle + (items[stop:] if random.random() < 0.95 else items[:0])


def mutate_text(random, text, donor):
    for _ in range(random.choice((1, 1, 1, 2, 4))):
        choice, numbers = random.random(), list(_NUMBER.finditer(text))
        if choice < 0.35 and numbers:
            start, stop = random.choice(numbers).span()
            text = text[:start] + random.choice(NUMBERS) + text[stop:]
        elif choice < 0.65:
            start = random.randint(0, len(text))
            text = text[:start] + random.choice(ODDITIES) + text[start + random.randint(0, 1) :]
        else:
            text = splice(random, text, donor)
    return text


def mutate_bytes(random, data):
    for _ in range(random.choice((1, 1, 2, 4))):
        if random.random() < 0.3:
            data = splice(random, data, data)
        else:
            edges = b"\0", b"\xff", b"\x80", b"\xff" * 4, b"\x7f\xff\xff\xff", b"\x80\0\0\0"
            patch = random.choice((*edges, b"\0" * 4, b"\x7f" + b"\xff" * 7, random.randbytes(1)))
            start = random.randint(0, len(data))
            data = data[:start] + patch + data[start + len(patch) :]
    return data


def quote(text):
    return "'" + text.replace("'", "''") + "'"
