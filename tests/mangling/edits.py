"""Ways to damage a file. Each takes a random generator, so that a seed gives the same damage again."""

import re
from string import punctuation

_TOKEN = re.compile(r"\d+(?:\.\d+)?(?:e[-+]?\d+)?|[^\W\d]\w*|\s+|.", re.DOTALL)
_NUMBERS = [
    *["0", "1", "2", "3", "-1", "-0", "0.5", "1,5", "100", "1e-320", "1e308", "-1e308", "1e999", "NaN", "inf"],
    *["2147483647", "2147483648", "-2147483649", "999999999999", str(2**63), "9" * 30, "9" * 5000],
    *["0" * 5000 + "1", "\N{SUPERSCRIPT TWO}", "\N{ARABIC-INDIC DIGIT THREE}"],
]  # fmt: skip
_MARKS = [*punctuation, *"\0\t\n\r\f\x1a\x1f\x85\xa0\xdf\u0130\u0301\u2028\ufeff\U0001f438"]
_NESTS = ["()", "[]", "{}", "''", '""', ("-", ""), ("exp(", ")"), ("c(", ")"), ("/*", "*/"), ('{"1":', "}")]
_ENCODINGS = ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "shift_jis", "cp037"]
_LONG, _MANY = 100_000, 1200


def _kind(token):
    return "number" if token[0].isdigit() else "word" if token[0].isalpha() else "mark"


def _place(tokens, random, kind=None):
    places = [place for place, token in enumerate(tokens) if token.strip() and kind in (None, _kind(token))]
    return random.choice(places or range(len(tokens)))


def _span(pieces, random):
    start = random.randrange(len(pieces))
    return slice(start, start + random.choice([1, 1, 2, 3, 4, 8]))


def _drop(pieces, random):
    del pieces[_span(pieces, random)]


def _repeat(pieces, random):
    pieces[_span(pieces, random)] *= 2


def _repeat_often(pieces, random):
    pieces[_span(pieces, random)] *= _MANY


def _swap(pieces, random):
    one, other = (random.randrange(len(pieces)) for _ in range(2))
    pieces[one], pieces[other] = pieces[other], pieces[one]


def _cut(pieces, random):
    del pieces[random.randrange(len(pieces)) :]


def _confuse(tokens, random):
    """A token gives way to another of its kind, which often gets past the parser."""
    place = _place(tokens, random)
    tokens[place] = tokens[_place(tokens, random, _kind(tokens[place]))]


def _odd_number(tokens, random):
    tokens[_place(tokens, random, random.choice(["number"] * 4 + ["word"]))] = random.choice(_NUMBERS)


def _odd_mark(tokens, random):
    tokens.insert(random.randrange(len(tokens)), random.choice(_MARKS))


def _lengthen(tokens, random):
    place = random.randrange(len(tokens))
    tokens[place] += random.choice([tokens[place][-1], random.choice(" \n#a1([")]) * _LONG


def _nest(tokens, random):
    (opening, closing), depth = random.choice(_NESTS), random.choice([1, 2, 40, 90, 500, 20_000])
    place = _place(tokens, random)
    tokens[place] = opening * depth + tokens[place] + closing * depth


def _odd_byte(data, random):
    data[random.randrange(len(data))] = random.randrange(256)


_OF_ANY = [_drop, _drop, _repeat, _swap, _cut]
_OF_TOKENS = [*_OF_ANY, *[_confuse, _odd_number] * 5, _odd_mark, _odd_mark, _repeat_often, _lengthen, _nest]


def with_mangled_bytes(data, random):
    data = bytearray(data)
    if data:
        random.choice([*_OF_ANY, *[_odd_byte] * 5])(data, random)
    return bytes(data)


def mangled(text, random):
    for _ in range(random.choice([1, 1, 1, 2, 3])):
        by_line = random.random() < 0.15
        pieces = text.splitlines(keepends=True) if by_line else _TOKEN.findall(text)
        # Two edits that each make it long would multiply.
        if 0 < len(text) < _LONG / 10:
            random.choice(_OF_ANY if by_line else _OF_TOKENS)(pieces, random)
        text = "".join(pieces)
    data = text.encode(random.choice(_ENCODINGS) if random.random() < 0.05 else "utf-8", "replace")
    return with_mangled_bytes(data, random) if random.random() < 0.08 else data
