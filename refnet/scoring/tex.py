"""Text as ASCII that LaTeX sets with no package, and about how wide it comes out."""

import re
import unicodedata
from typing import Optional

ARTICLE_POINTS, NAME_POINTS = 345, 120  # the text's width, and the most that a column of names takes
_COMMANDS = (
    r"\ textbackslash ^ textasciicircum ~ textasciitilde < textless > textgreater | textbar † dag ‡ ddag § S ¶ P "
    "ø o Ø O ß ss æ ae Æ AE œ oe Œ OE ł l Ł L ı i ‘ textquoteleft ’ textquoteright “ textquotedblleft "
    "” textquotedblright – textendash — textemdash … dots ¡ textexclamdown ¿ textquestiondown £ pounds "
    "© copyright ® textregistered ™ texttrademark ° textdegree € texteuro ` textasciigrave"
)
_T1_COMMANDS = 'þ th Þ TH ð dh Ð DH đ dj Đ DJ ŋ ng Ŋ NG « guillemotleft » guillemotright „ quotedblbase " textquotedbl'
_MATH_COMMANDS = (
    "± pm × times · cdot ≤ leq ≥ geq ≈ approx → rightarrow µ mu α alpha β beta γ gamma δ delta ε epsilon η eta "
    "θ theta κ kappa λ lambda μ mu π pi ρ rho σ sigma τ tau φ phi ω omega Δ Delta Σ Sigma Ω Omega"
)
_T1 = r"{\fontencoding{T1}\selectfont%s}"  # for what the default font lacks
_SYMBOLS = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    **{
        character: form % f"\\{name}"
        for listed, form in ((_COMMANDS, "%s{}"), (_T1_COMMANDS, _T1), (_MATH_COMMANDS, "$%s$"))
        for character, name in zip(listed.split()[::2], listed.split()[1::2])
    },
}
_OGONEK = "\u0328"
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327" + _OGONEK, "`'^~=u.\"rHvdck")
)


def _command(character: str) -> Optional[str]:
    if character in _SYMBOLS or " " <= character <= "~":
        return _SYMBOLS.get(character, character)
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if not (re.fullmatch("[A-Za-z]", letter) and len(marks) == 1 and marks[0] in _ACCENTS):
        return None
    accented = f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return _T1 % accented if marks[0] == _OGONEK else accented


def _character(character: str) -> str:
    """What has no command is given by its code."""
    return _command(character) or f"[U+{ord(character):04X}]"


def _points(character: str) -> float:
    if not _command(character):
        return 48
    if character.isupper() or character in "mw#%&+<=>@—…™©®±×≤≥≈→æœ":
        return 9 if character in "MWÆŒ—…™©®→" else 7.2
    return 3 if character in " .,:;()fijlr-" else 4.9


def points(text: str) -> float:
    """Its width in `\\footnotesize`, a little on the safe side."""
    return sum(map(_points, unicodedata.normalize("NFC", text)))


def escaped(text: str) -> str:
    """A word that is wider than a column of names may break anywhere. Two hyphens do not become a dash."""
    words = unicodedata.normalize("NFC", text).split(" ")
    written = ((r"\allowbreak{}" * (points(word) > NAME_POINTS)).join(map(_character, word)) for word in words)
    return re.sub(r"([-'])(?=\1)", r"\1{}", " ".join(written))
