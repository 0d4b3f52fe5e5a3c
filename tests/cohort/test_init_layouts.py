"""`init` on tables with several rows for a person."""

import pytest

from survcore.biobank import simulate_biobank
from survcore.cohort.check import check_study
from survcore.cohort.init.template import study_template
from survcore.readers import glimpse
from survcore.study.load import load_study, read_yaml

PEOPLE = [f"p{number}" for number in range(6)]


def proposed(bench, samples, others=(), **keys):
    path = bench.folder / "study.yaml"
    paths = ([bench.folder / name for name in names] for names in (samples, others))
    path.write_text(study_template(*paths, [], bench.folder, **keys), encoding="utf-8")
    return read_yaml(path)


def test_gdcs_rows_are_merged_and_its_follow_up_summarised(bench):
    clinical = {
        "cases.submitter_id": PEOPLE * 2,
        "treatments.treatment_id": range(12),
        "demographic.vital_status": ["Dead", "Alive"] * 6,
        "demographic.days_to_death": [9, "'--"] * 6,
    }
    bench.write("clinical.csv", **clinical)
    bench.write("visits.csv", **{"cases.submitter_id": PEOPLE * 2, "follow_ups.days_to_follow_up": [3] * 6 + [7] * 6})
    study = proposed(bench, ["clinical.csv", "visits.csv"])
    assert study["samples"]["id"] == "cases.submitter_id"
    assert study["samples"]["join"][0]["summarise"] == {"follow_ups.days_to_follow_up": "max"}
    assert study["endpoints"]["outcome"]["time"] == ["demographic.days_to_death", "follow_ups.days_to_follow_up"]


def test_rows_with_different_outcomes_are_chosen_among_and_never_combined(bench):
    bench.write("adsl.csv", USUBJID=PEOPLE, AGE=range(6))
    bench.write(
        "adtte.csv", USUBJID=PEOPLE * 2, PARAMCD=["PFS"] * 6 + ["OS"] * 6, AVAL=range(12), CNSR=[0, 0, 0, 1] * 3
    )
    (joined,) = proposed(bench, ["adsl.csv"], ["adtte.csv"])["samples"]["join"]
    assert joined["where"] == "PARAMCD == 'OS'" and "summarise" not in joined


def test_parameters_are_chosen_among_even_if_their_statuses_agree(bench):
    bench.write("adtte.csv", USUBJID=PEOPLE * 2, PARAMCD=["PFS"] * 6 + ["OS"] * 6, AVAL=range(12), CNSR=[0, 1] * 6)
    assert proposed(bench, ["adtte.csv"])["samples"]["where"] == "PARAMCD == 'OS'"


def test_visits_that_end_in_death_are_combined_and_not_chosen_among(bench):
    status = ["Alive"] * 9 + ["Dead"] * 3
    bench.write("visits.csv", patient=PEOPLE * 2, visit=[1] * 6 + [2] * 6, days=range(12), vital_status=status)
    samples = proposed(bench, ["visits.csv"])["samples"]
    assert samples["summarise"] == {"days": "max", "vital_status": "last"} and "where" not in samples


def test_an_assay_that_repeats_its_samples_names_is_still_an_assay(bench):
    header = ["Hybridization REF", *(person for person in "abcdef" for _ in range(2))]
    rows = [header, ["miRNA_ID", *["read_count", "per_million"] * 6], ["let-7", *map(str, range(12))]]
    (bench.folder / "mirna.txt").write_text("".join("\t".join(row) + "\n" for row in rows))
    assert list(proposed(bench, ["samples.csv"], ["mirna.txt"])["assays"]) == ["mirna"]
    assert "Set `measure`" in " ".join((bench.folder / "study.yaml").read_text().replace("#", "").split())


def test_a_table_of_samples_with_a_site_code_is_no_records(bench):
    bench.write("tubes.csv", PATIENT_ID="abcdef", SITE_CODE=["BP", "B0", "CJ"] * 2, taken=["2020-01-01"] * 6)
    assert "records" not in proposed(bench, ["samples.csv"], ["tubes.csv"])


def test_redcaps_forms_give_an_endpoint_of_dates(bench):
    days = {"dx_date": ["2015-01-01"] * 6 + [None] * 6, "last_contact": [None] * 6 + ["2018-01-01"] * 6}
    bench.write("export.csv", record_id=PEOPLE * 2, status=[None] * 6 + [0, 1] * 3, **days)
    endpoint = proposed(bench, ["export.csv"])["endpoints"]["outcome"]
    assert (endpoint["origin_date"], endpoint["time"], endpoint["unit"]) == ("dx_date", "last_contact", "years")


def test_an_encoding_is_passed_on(bench):
    (bench.folder / "a.csv").write_bytes("id,time,status,city\na,1,1,Köln\nb,2,0,Köln\n".encode("cp1252"))
    assert proposed(bench, ["a.csv"], encoding="cp1252")["samples"]["encoding"] == "cp1252"


@pytest.mark.parametrize("large", [False, True])
def test_a_biobanks_records_dates_and_long_assay_are_recognised(bench, monkeypatch, large):
    tables = simulate_biobank(300)
    tables["participants.tsv"]["linkage_ends"] = "2022-10-31"
    tables["proteins.tsv"] = tables["proteins.tsv"].sort_values("eid", kind="stable")
    del tables["withdrawn.txt"], tables["diseases.tsv"]
    for name, table in tables.items():
        table.to_csv(bench.folder / name, sep="\t", index=False)
    path = bench.folder / "diagnoses.tsv"
    whole = path.read_text()
    if large:  # what is not read cannot matter
        monkeypatch.setattr(glimpse, "LARGE_BYTES", 25_000)
        path.write_text(whole + '"broken\n')
    study = proposed(bench, list(tables)[:1], list(tables)[1:])
    assert study["records"]["diagnoses"]["join"] == [{"path": "admissions.tsv", "id": ["eid", "ins_index"]}]
    assert study["assays"]["proteins"]["where"] == "ins_index == 0"
    path.write_text(whole)
    file = bench.folder / "study.yaml"
    file.write_text(file.read_text().replace("codes: []", "codes: [I63]").replace("cause:  #", "cause: disease #"))
    assert "with I63 in diagnoses" in check_study(load_study(file))
