"""Model-labelled mechanisms for two public screens. Drugs that could not be placed have none."""


def _by_drug(classes):
    return {drug: kind for kind, drugs in classes.items() for drug in drugs.split()}


ONEIL = _by_drug(
    {
        "antimetabolite": "5-FU Gemcitabine Methotrexate",
        "DNA adducts": "Carboplatin Oxaliplatin Cyclophosphamide Mitomycine Temozolomide",
        "topoisomerase": "Doxorubicin Etoposide SN-38 Topotecan",
        "PARP": "ABT-888 MK-4827",
        "checkpoint": "AZD1775 MK-8776",
        "PI3K pathway": "BEZ-235 MK-2206 MK-8669",
        "EGFR or MEK": "Erlotinib Lapatinib PD325901",
        "several kinases": "Dasatinib Sorafenib Sunitinib",
        "mitosis": "Paclitaxel Vinblastine Vinorelbine MK-5108",
        "protein turnover": "Bortezomib geldanamycin",
    }
)

CACACE = _by_drug(
    {
        "beta-lactam": "AMX AMXCLA CTX CXA FEP IPM LEX MEC OXA PEN",
        "other cell wall": "BAC DCS FOF ORI TEC VAN",
        "membrane": "BZK DAP DAPC HEX NSN",
        "proton motive force": "CCCP MON NIC",
        "aminoglycoside": "GEN STR",
        "tetracycline": "CTC DOX TGC",
        "50S subunit": "AZM CHL CLI CLR ERI LIN LZD PRI SPI TEL TZD VIR",
        "gyrase": "CIP MXF NVB",
        "DNA damage": "DXR MMC MTR NIT PLM STZ",
        "folate": "MTX SMX SMXTMP TMP",
        "fatty acids": "CER TRI",
        "oxidative stress": "AUR PQ PYO",
        "anti-inflammatory": "ASA CEL IBU NAP",
    }
)
