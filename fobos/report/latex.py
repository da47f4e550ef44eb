"""Text for LaTeX that pdflatex sets without any package."""

import re
import unicodedata

from fobos.report.text import one_line

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi - pi rho varsigma "
    "sigma tau upsilon phi chi psi omega"
)
_COMMANDS = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",  # babel makes it a command in German and other languages
    # At the start of a row, the line break before it would take these for its options.
    "[": "{[}",
    "*": "{*}",
    **{
        chr(code): "o" if name == "-" else f"$\\{name}$"
        for code, name in enumerate(_GREEK.split(), ord("\N{GREEK SMALL LETTER ALPHA}"))
    },
}
# Latin letters, dashes and quotes, less those that the default fonts lack.
_KNOWN = re.compile("(?![«»ÐÞðþĄąĐđĘęĦħĮįĸĿŀŉŊŋŦŧŲų])[ -\u017e\u2010-\u2014\u2018\u2019“”…€]")


def as_latex(text: str) -> str:
    """A character that would stop pdflatex becomes its code, as in U+540D."""
    composed = unicodedata.normalize("NFC", one_line(text))
    return re.sub("-(?=-)", "-{}", "".join(map(_character, composed)))


def _character(sign: str) -> str:
    return _COMMANDS.get(sign) or (sign if _KNOWN.match(sign) else f"(U+{ord(sign):04X})")
