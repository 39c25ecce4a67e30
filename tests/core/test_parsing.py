"""A long body is read a quicker way, which must take and refuse just what the plain way does."""

from random import Random

from interlock._shared.jsonio import canonical, check_limits, parse, parse_within_limits
from interlock.errors import InvalidInput

STRINGS = [
    r'"a"',
    r'"\u0061"',
    r'""',
    r'"\""',
    r'"\u0022"',
    r'"\\"',
    r'"\\\""',
    r'"]"',
    r'"[["',
    r'"}{"',
    r'"e+"',
    r'"é"',
    r'"\ud83d\ude00"',
]
SOUND = [
    "0",
    "-0",
    "-0.0",
    "1.5",
    "1e3",
    "1E-7",
    "1e-999",
    "9007199254740991",
    "-9007199254740991.0",
    "true",
    "null",
    "{}",
    "[]",
]
UNSOUND = [
    *f"{2**53} -{2**53} {2**53}.0 9007199254740991.9 {2**64} {10**30} 9.1e15 -1e16 1e999".split(),
    *[
        r"NaN",
        r"Infinity",
        r'"\ud800"',
        r'"\udc00a"',
        r'"\x"',
        r"01",
        r"1.",
        r"+1",
        r"[1,]",
        r"/**/1",
    ],
    '"\t"',
    "\ufeff1",
]


def text(random, depth):
    if not depth or random.random() < 0.3:
        return random.choice(UNSOUND if random.random() < 0.04 else SOUND + STRINGS)
    members = [text(random, depth - 1) for _ in range(random.randint(1, 3))]
    if random.random() < 0.5:
        return f"[{', '.join(members)}]"
    return "{" + ",".join(f"{random.choice(STRINGS)}: {one}" for one in members) + "}"


def read_plainly(data):
    check_limits(value := parse(data))
    return value


def reading(read, data):
    try:
        return "taken", canonical(read(data))
    except InvalidInput as error:
        return "refused", str(error)


def test_a_body_of_many_members_is_read_as_any_other():
    random, taken = Random(0), 0
    for _ in range(5000):
        data = text(random, 3)
        for _ in range(random.choice([0, 0, 60, 61, 62, 63])):
            data = random.choice(["[%s]", '{"]":%s}', '["]]",%s,[]]']) % data
        data = f'[{data},"{"," * 5000}"]'.encode()
        plainly = reading(read_plainly, data)
        assert reading(parse_within_limits, data) == plainly, data
        taken += plainly[0] == "taken"
    assert 1500 < taken < 3500
