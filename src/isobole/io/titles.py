"""What the title of a matrix, or the name of a sheet or file, says of the wells under it."""

import re
from typing import NamedTuple

from isobole.io.tables.headers import SUMMARY, is_mean

_RUN = re.compile(
    r"(?i)(?<![a-z])(?:(?:bio(?:logical)?|tech(?:nical)?)[ _.]*)?"
    r"(?:exp(?:t|eriment)?|rep(?:licate|eat)?|run|day|plate|trial|set|block|matrix|batch|week|n ?=)"
    r"(?:[ _.#-]*\d+|[ _.#-]+(?:[a-f]|i{1,3}|iv))(?![a-z\d])|^(?:[rn#]\d|\d{1,2})$|"
    r"\d{4}-\d\d-\d\d(?: 00:00:00)?|\d{1,2}[./]\d{1,2}[./]\d{2,4}|"
    r"\b(?:mon|tues|wednes|thurs|fri|satur|sun)day\b"
)
_DURATION = re.compile(r"(?i)(?<![a-z\d.])(\d+(?:\.\d+)?) ?(h|hrs?|hours?|days?)(?![a-z\d])")
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:[a-z]*(?:ary|ber)|ch|il|e|y|ust|t)?"
_FILLER = re.compile(
    rf"(?i)\b(?:\d\d? {_MONTH}|{_MONTH} \d\d?|{_MONTH}(?= \d{{4}}))\b(?:,? \d{{4}})?|"
    r"%|(?<![a-z\d])(?:percent|cell line|cells?|viability|inhibition|survival|response|raw|"
    r"normali[sz]ed|relative|of control|luminescence|fluorescence|absorbance|od ?\d*|rlu|rfu|mtt|"
    r"mts|ctg|celltiter-?glo|data|results?|values?|conc(?:entration)?s?|doses?|[nµμum]m|"
    r"(?:sheet|tabelle|feuil|hoja|foglio|blad|table|tab|fig(?:ure)?|page) ?\d*[a-z]?|"
    r"redo|repeat|final|experiment|matrix|checkerboard|combination|screen|assay)(?![a-z\d])"
)
_NAME = re.compile(r"(?=.*[A-Za-z]).*\d.*|.*\b\S*[A-Z]\S*[A-Z].*|\d+-\d+")


class Title(NamedTuple):
    run: str
    duration: str
    summary: str
    """A word such as Mean or SD, which shows that the numbers were calculated from others."""
    rest: str

    @property
    def may_be_a_name(self) -> bool:
        """Jurkat is a name and Hypoxia is not, but they look alike."""
        return self.is_a_name or (self.rest.isalpha() and self.rest.istitle())

    @property
    def is_a_name(self) -> bool:
        """Whether the rest looks like a cell line's or a strain's name, and not like a remark."""
        words = self.rest.split()
        remark = sum(word.islower() and word.isalpha() for word in words) or len(words) > 3
        return not remark and _NAME.fullmatch(self.rest) is not None


def read_title(text: str) -> Title:
    found = []
    for pattern in (_RUN, _DURATION, SUMMARY, _FILLER):
        found.append(pattern.search(text))
        text = pattern.sub("", text)
    run, duration, summary, _ = (match[0] if match else "" for match in found)
    rest = " ".join(re.sub(r"[(\[]\W*[)\]]", " ", text).split()).strip(" -–_,:;.")
    title = Title(run, duration, summary, rest)
    headed = found[2] and not found[2].start() and is_mean(summary)
    return title if headed or not rest or title.may_be_a_name else title._replace(summary="")
