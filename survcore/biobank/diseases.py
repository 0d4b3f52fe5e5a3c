"""The diseases of the simulated biobank's atlas, common and rare, and the proteins that raise their rates."""

from typing import NamedTuple

import pandas as pd


class Disease(NamedTuple):
    label: str
    category: str
    codes: str  # as the atlas lists them
    recorded: str  # the longer code that the hospital gives
    rate: float  # per 1,000 years, at age 55
    driver: str | None = None
    sex: str | None = None


DISEASES = {
    "heart_failure": Disease("heart failure", "Circulatory", "I50", "I509", 4, "protein_01"),
    "angina": Disease("angina", "Circulatory", "I20", "I209", 5, "protein_01"),
    "aortic_stenosis": Disease("aortic stenosis", "Circulatory", "I35", "I350", 1.5),
    "embolism": Disease("pulmonary embolism", "Circulatory", "I26", "I269", 2),
    "aneurysm": Disease("aortic aneurysm", "Circulatory", "I71", "I714", 0.2),
    "lung_cancer": Disease("lung cancer", "Cancer", "C33-C34", "C341", 1.5, "protein_02"),
    "bowel_cancer": Disease("bowel cancer", "Cancer", "C18-C20", "C187", 1.5),
    "breast_cancer": Disease("breast cancer", "Cancer", "C50", "C509", 4, sex="Female"),
    "mesothelioma": Disease("mesothelioma", "Cancer", "C45", "C450", 0.05),
    "copd": Disease("COPD", "Respiratory", "J43, J44", "J449", 4, "protein_02"),
    "asthma": Disease("asthma", "Respiratory", "J45", "J459", 5),
    "kidney_disease": Disease("chronic kidney disease", "Urinary", "N18", "N183", 4, "protein_03"),
    "large_prostate": Disease("enlarged prostate", "Urinary", "N40", "N40", 8, sex="Male"),
    "gout": Disease("gout", "Joints", "M10", "M109", 2, "protein_03"),
    "rheumatoid": Disease("rheumatoid arthritis", "Joints", "M05-M06", "M069", 1.5),
    "dementia": Disease("dementia", "Nervous", "F00-F03, G30", "G309", 1.5, "protein_04"),
    "parkinson": Disease("Parkinson's disease", "Nervous", "G20", "G20", 0.8),
    "epilepsy": Disease("epilepsy", "Nervous", "G40", "G409", 1),
    "cirrhosis": Disease("cirrhosis", "Digestive", "K70, K74", "K746", 0.8),
    "diverticular": Disease("diverticular disease", "Digestive", "K57", "K573", 8),
}


def disease_list() -> pd.DataFrame:
    """The table that an endpoint's `for_each` reads."""
    rows = [
        {
            "name": name,
            "label": disease.label,
            "category": disease.category,
            "codes": disease.codes,
            "include": f"sex == '{disease.sex}'" if disease.sex else "",
        }
        for name, disease in DISEASES.items()
    ]
    return pd.DataFrame(rows)
