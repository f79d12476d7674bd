"""Writes pairs of answers and Math-Verify's verdicts on them, for tests/it/math.rs to match.

Each random answer is set against its other forms, and against those of a slightly different one.

Usage: python scripts/reference_math.py > tests/fixtures/math.json
"""

import json
import random

import sympy
from math_verify import parse, verify

SHAPES = [
    r"\frac{A}{B}",
    r"-\frac{A}{BC}",
    r"A.B",
    r"\sqrt{AB}",
    r"\frac{A}{\sqrt{B}}",
    r"\frac{A}{B+\sqrt{C}}",
    r"\sqrt[3]{AB}",
    r"(A+\sqrt{B})^2",
    r"A^{-B}",
    r"\frac{A\pi}{B}+C",
    r"(Ax+B)(x-C)",
    r"\frac{A}{x}+\frac{B}{x+C}",
]
FRAMES = [
    "#",
    r"\left( #, 1 \right)",
    r"[-100, #)",
    r"\{#, 100\}",
    r"\begin{pmatrix} # \\ 2 \end{pmatrix}",
]


def forms(shape: str, digits: list[int]) -> list[str]:
    text = shape.translate(str.maketrans("ABC", "".join(map(str, digits))))
    value = sympy.nsimplify(parse(f"${text}$")[0].doit(), rational=True)
    others = [sympy.expand(sympy.radsimp(value)), sympy.factor(value)]
    return list(dict.fromkeys([text, *map(sympy.latex, others)]))


def main() -> None:
    draw = random.Random(0)
    cases = []
    for shape in SHAPES:
        for frame in FRAMES * 2:
            digits = [draw.randint(2, 8) for _ in range(3)]
            reference, *equal = forms(shape, digits)
            digits[draw.randrange(2)] += 1
            for form in [*equal, draw.choice(forms(shape, digits))]:
                pair = [frame.replace("#", text) for text in (form, reference)]
                ours, theirs = (parse(f"${text}$") for text in pair)
                cases.append([*pair, verify(theirs, ours, float_rounding=15)])
    print(json.dumps(cases, separators=(",", ":")))


if __name__ == "__main__":
    main()
