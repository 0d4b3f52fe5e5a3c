import numpy as np
import pandas as pd
import pytest

import survcore as sc
from survcore.estimators.alleles import COLUMNS, align


def variants(*rows):
    """Each row is `name effect other` and maybe a frequency; `?` is an allele that is not known."""
    cells = [[*row.split(), np.nan][:4] for row in rows]
    table = pd.DataFrame(cells, columns=["feature", *COLUMNS]).replace("?", None)
    return table.astype({COLUMNS[2]: float}).set_index("feature")


def signs(ours, theirs):
    found = align(variants(*ours), variants(*theirs))
    return np.where(found.rows < 0, 0, np.where(found.swapped, -1, 1)).tolist()


@pytest.mark.parametrize(
    ("ours", "theirs", "sign"),
    [
        *(("G A", "G A", 1), ("G A", "A G", -1), ("G A", "a g", -1), ("A a", "a A", -1), ("AT A", "A AT", -1)),
        *(("G A", "C T", 1), ("G A", "T C", -1)),  # the other strand
        *(("G A", "0 A", 1), ("G A", ". G", -1), ("G A", "A ?", -1), ("G ?", "A ?", -1), ("G ?", "0 A", 1)),
        *(("G A", "C A", 0), ("AT A", "I D", 0), ("A T", "C G", 0), ("G A", "? ?", 0), ("? ?", "G A", 0)),
    ],
)
def test_alleles_of_one_variant(ours, theirs, sign):
    assert signs([f"rs1 {ours}"], [f"rs1 {theirs}"]) == signs([f"rs1 {theirs}"], [f"rs1 {ours}"]) == [sign]
    assert len(align(variants(f"rs1 {ours}"), variants(f"rs1 {theirs}")).problems) == (sign == 0)


def test_names_that_hold_the_alleles_still_meet():
    ours = variants("1:5:A:G G A", "rs2 T C", "rs3_A A ?", "rs4 G A", "1:9:A:AT AT A", "1:7:A:G G A", "rs5 G A")
    theirs = variants(
        *("rs2:G G C", "rs2:T T C", "chr1_5_G_A A G", "rs3_G G ?", "rs4 C A", "rs4#2 G A", "1:9:AT:A A AT"),
        "1:7:A:C C A",
    )
    found = align(ours, theirs)
    assert found.rows.tolist() == [2, 1, 3, 5, -1, -1, -1]
    assert ours.index[found.swapped].tolist() == ["1:5:A:G", "rs3_A"]
    assert found.problems.to_dict() == {"1:7:A:G": "the alleles are C/A instead of G/A"}


@pytest.mark.parametrize(
    ("same", "flipped", "frequency", "sign"),
    [(0, 0, 0.5, 1), (0, 0, 0.22, 1), (0, 0, 0.78, -1), (5, 0, 0.78, 1), (5, 1, 0.78, -1), (5, 1, 0.5, 0)],
)
def test_a_strand_ambiguous_variant_follows_the_others_or_its_frequency(same, flipped, frequency, sign):
    ours = ["x A T 0.2", *(f"rs{i} G A" for i in range(same + flipped))]
    theirs = [f"x A T {frequency}", *(f"rs{i} {'G A' if i < same else 'C T'}" for i in range(same + flipped))]
    assert signs(ours, theirs) == [sign] + [1] * (same + flipped)
    assert ("'x'" in " ".join(align(variants(*ours), variants(*theirs)).notes(["x"]))) == bool(sign)


def scan(beta, *rows):
    columns = {"model": "cause_specific", "cause": "death", "per": "unit", "beta": beta, "se": 0.1, "q": 0.001}
    return variants(*rows).reset_index().assign(**columns)


def test_a_meta_analysis_pools_the_effects_of_one_allele():
    scans = {
        "first": scan([0.5, 0.5, 0.5, 0.5], "rs1 G A", "1:5:C:T T C", "rs3 A T", "rs4 G A"),
        "second": scan([0.7, -0.3, -0.3, -0.3, 0.9], "rs5 G A", "rs1 A G", "1:5:T:C C T", "rs3 T A", "rs4 C A"),
        "third": scan([-0.5], "rs5 A G"),
    }
    found = sc.meta_analysis(scans).set_index("feature")
    assert found["beta"].to_dict() == pytest.approx({"rs1": 0.4, "1:5:C:T": 0.4, "rs3": 0.4, "rs4": 0.5, "rs5": 0.6})
    assert found["signs"].tolist() == ["++?", "++?", "++?", "+??", "?++"]
    assert found["effect_allele"].tolist() == list("GTAGG")
    assert found["note"].dropna().to_dict() == {
        "rs3": "Strand-ambiguous (A/T or C/G).",
        "rs4": "Not pooled with second: the alleles are C/A instead of G/A.",
    }
    with pytest.raises(sc.InputError, match="second does not say which alleles"):
        sc.meta_analysis(scans | {"second": scans["second"].drop(columns=COLUMNS)})
    with pytest.raises(sc.InputError, match="no variant of third can be aligned"):
        sc.meta_analysis(scans | {"third": scan([1], "rs1 1 2")})
