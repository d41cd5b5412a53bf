"""Solvents' names, and which of them are mostly water."""

import re

DMSO = "DMSO"

_SPELLINGS = {
    DMSO: r".*dmso.*|dimethyl ?sul.*",
    "ethanol": r"(100 ?% |absolute )?(ethanol|etoh|ethyl alcohol)",
    "methanol": r"(100 ?% )?(methanol|meoh)",
    "DMF": r"dmf|(n,n-)?dimethylformamide",
    "water": r"(sterile |distilled |milli-?q )?(water|d{0,2}h2o)",
    "saline": r"(0[.,]9 ?% |normal )?(saline|nacl)",
    "PBS": r"(1 ?x )?pbs",
}
_WATERY = r"water|h2o|saline|nacl|pbs|hbss|hepes|tris|buffer|medi(um|a)|dmem|rpmi|aqueous|bsa"
_ORGANIC = r"dmso|anol|etoh|meoh|alcohol|dmf|acetonitrile|acetone|peg|cremophor"


def solvent_name(text: str) -> str:
    """One spelling for each of the usual solvents. A mixture with DMSO counts as DMSO."""
    spelled = " ".join(text.lower().split())
    return next((name for name, form in _SPELLINGS.items() if re.fullmatch(form, spelled)), text)


def is_aqueous(solvent: str) -> bool:
    """A solvent that is not known to be harmless is treated as an organic one."""
    return bool(re.search(_WATERY, solvent, re.I)) and not re.search(_ORGANIC, solvent, re.I)
